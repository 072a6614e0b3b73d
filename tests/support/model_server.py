"""An OpenAI-style chat server on loopback that answers from a script, for tests through real litellm.

async with ModelServer() as server:
    settings = Settings(data_dir=folder, **server.settings)
    server.script += [Status(429), "not JSON"]  # used up first, one entry for each call
    server.answers["notes"] = lambda call: {"notes": []}  # then by the schema's name
"""

import asyncio
import inspect
import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web

_LINE = re.compile(r'^\[(\d+)\] ("(?:[^"\\]|\\.)*")[^"]*: (".*")$', re.MULTILINE)


class Line(NamedTuple):
    number: int
    name: str
    text: str


class Status(NamedTuple):
    code: int
    retry_after: int | None = None
    message: str | None = None


class Truncated(NamedTuple):
    text: str


@dataclass
class Call:
    body: dict

    @property
    def task(self):
        """The name of the schema that was asked for."""
        return self.body.get("response_format", {}).get("json_schema", {}).get("name")

    @property
    def prompt(self):
        """What the model was shown, without its instructions."""
        return self.body["messages"][-1]["content"]

    @property
    def lines(self):
        """The numbered lines of the prompt."""
        return [
            Line(int(n), json.loads(name), json.loads(text)) for n, name, text in _LINE.findall(self.prompt)
        ]


def note(line, text=None, **fields):
    """A well-formed note on one line; by default it repeats the line under its author's name."""
    return {
        "messages": [line.number],
        "quote": line.text[:200],
        "note": text or f"{line.name}: {line.text[:200]}",
        "type": "expertise",
        "basis": "stated",
        "privacy": "professional",
    } | fields


def _digest(call):
    return " ".join(line.text for line in call.lines)[:500]


def _profile(call):
    return {
        "summary": _digest(call),
        "topics": [line.text[:30] for line in call.lines[:2]],
        "tone": "friendly",
        "role": "helper",
        "style": "brief",
        "traits": ["curious"],
        "level": "advanced",
        "entities": [],
    }


def echoing_answers():
    """A model that makes a note of every line and repeats what it is shown everywhere else."""
    return {
        "notes": lambda call: {"notes": [note(line) for line in call.lines]},
        "summary": lambda call: {"summary": _digest(call)},
        "person_profile": _profile,
        "group_profile": _profile,
        "patterns": lambda call: {"patterns": []},
        "changes": lambda call: {"changes": []},
    }


class ModelServer:
    """An answer is JSON data, raw text, a `Status`, `Truncated`, or a function of the call, async or not."""

    def __init__(self):
        self.calls = []
        self.script = []
        self.answers = echoing_answers()

    @property
    def settings(self):
        return {"llm_model": "openai/scripted", "llm_api_base": self.url, "llm_api_key": "test-key"}

    def calls_for(self, task):
        return [call for call in self.calls if call.task == task]

    async def __aenter__(self):
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._complete)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _complete(self, request):
        call = Call(await request.json())
        self.calls.append(call)
        answer = self.script.pop(0) if self.script else self.answers.get(call.task, "Hello.")
        if callable(answer) and inspect.isawaitable(answer := answer(call)):
            answer = await answer
        if isinstance(answer, Status):
            # Real providers quote the request in their errors, which must not reach our logs.
            headers = {"Retry-After": str(answer.retry_after)} if answer.retry_after else {}
            return web.json_response(
                {"error": {"message": answer.message or call.prompt}}, status=answer.code, headers=headers
            )
        cut = isinstance(answer, Truncated)
        text = answer.text if cut else answer if isinstance(answer, str) else json.dumps(answer)
        sent, written = len(json.dumps(call.body["messages"], ensure_ascii=False)) // 4, len(text) // 4
        choice = {"role": "assistant", "content": text}
        return web.json_response(
            {
                "id": "scripted",
                "object": "chat.completion",
                "created": 0,
                "model": call.body["model"],
                "choices": [{"index": 0, "message": choice, "finish_reason": "length" if cut else "stop"}],
                "usage": {
                    "prompt_tokens": sent,
                    "completion_tokens": written,
                    "total_tokens": sent + written,
                },
            }
        )


async def hang(call):
    """An answer that never comes."""
    await asyncio.Event().wait()
