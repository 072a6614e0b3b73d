"""A language model that answers from a script."""

import inspect
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from memory_plugin.providers.models import ChatMessages

_LINE = re.compile(r'^\[(\d+)\] ("(?:[^"\\]|\\.)*")[^"]*: (".*")$', re.MULTILINE)
_KNOWN = re.compile(r'^K(\d+) [^"]*(".*")$', re.MULTILINE)


class Line(NamedTuple):
    number: int
    name: str
    text: str

    def note(self, text: str | None = None, **fields: object) -> dict[str, object]:
        """A well-formed note on this line. By default it repeats the line under its author's name."""
        return {
            "messages": [self.number],
            "quote": self.text[:200],
            "note": text or f"{self.name}: {self.text[:200]}",
            "type": "expertise",
            "basis": "stated",
            "privacy": "professional",
        } | fields


@dataclass(frozen=True)
class Call:
    task: str | None  # the name of its prompt file: "notes", "summary" and so on
    messages: ChatMessages

    @property
    def prompt(self) -> str:
        """What the model was shown, without its instructions."""
        return str(self.messages[-1]["content"])

    @property
    def lines(self) -> list[Line]:
        """The numbered messages."""
        return [
            Line(int(n), json.loads(name), json.loads(text)) for n, name, text in _LINE.findall(self.prompt)
        ]

    @property
    def known(self) -> dict[str, int]:
        """The number of each known note, by its text."""
        return {json.loads(text): int(number) for number, text in _KNOWN.findall(self.prompt)}


class ScriptedModel:
    """For `Memory(model=...)`. It gives the answers of `script` in turn, and then those of `answers`, by task.

    An answer is JSON data, raw text, an exception to raise, or a function (async or not) from the `Call` to
    one of those. Unless told otherwise, it makes a note of every message and repeats what it is shown.
    """

    def __init__(self, *script: object, **answers: object) -> None:
        self.script = list(script)
        self.answers = echoing_answers() | answers
        self.calls: list[Call] = []

    def calls_for(self, task: str) -> list[Call]:
        return [call for call in self.calls if call.task == task]

    async def complete(self, messages: ChatMessages, schema: Mapping[str, Any]) -> str:
        answer = await self.answer(Call(schema["title"], messages))
        return answer if isinstance(answer, str) else json.dumps(answer)

    async def answer(self, call: Call) -> object:
        self.calls.append(call)
        answer = self.script.pop(0) if self.script else self.answers.get(str(call.task), "Hello.")
        if callable(answer) and inspect.isawaitable(answer := answer(call)):
            answer = await answer
        if isinstance(answer, Exception):
            raise answer
        return answer


def echoing_answers() -> dict[str, object]:
    return {
        "notes": lambda call: {"notes": [line.note() for line in call.lines]},
        "summary": lambda call: {"summary": _joined(call)},
        "person_profile": _profile,
        "group_profile": _profile,
        "patterns": {"patterns": []},
        "changes": {"changes": []},
        "plan": {"queries": []},
        "digest": lambda call: {
            "points": [{"messages": [n], "point": text} for n, _, text in call.lines[:5]]
        },
        "media": {"text": "A file."},
    }


def _joined(call: Call) -> str:
    return " ".join(line.text for line in call.lines)[:500]


def _profile(call: Call) -> dict[str, object]:
    return {
        "summary": _joined(call),
        "topics": [line.text[:30] for line in call.lines[:2]],
        "tone": "friendly",
        "role": "helper",
        "style": "brief",
        "traits": ["curious"],
        "level": "advanced",
        "entities": [],
    }
