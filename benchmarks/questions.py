"""Puts a labelled set's questions to a memory, each at its moment, and scores the answers."""

import time
from collections.abc import AsyncIterator, Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.data import DM, Chat, Question, identity, load_chats, record
from memory_plugin import Memory, PlatformIdentity, Settings

LABELLED = ("locomo", "friendsqa", "gatemem", "prefeval", "everyday", "xquad")


class Asked(NamedTuple):
    memory: Memory
    question: Question
    asker: PlatformIdentity
    held_out: bool  # the ranker is fitted on every second chat, and not on this one


def load_set(data: Path, name: str) -> list[Chat]:
    """Of gatemem, which is large and repetitive, every third chat."""
    return load_chats(data / name)[:: 3 if name == "gatemem" else 1]


async def ask_in_turn(chats: list[Chat]) -> AsyncIterator[Asked]:
    """Yields each question when a memory holds its chat up to that point, and no further.

    In a DM the clock stands a day after the last message.
    """
    for number, chat in enumerate(chats):
        next_day = chat.messages[-1].time.timestamp() + 86_400
        clock = (lambda now=next_day: now) if chat.name.startswith(DM) else time.time
        ends = {message.id: end for end, message in enumerate(chat.messages, 1)} | {None: len(chat.messages)}
        with TemporaryDirectory() as folder:
            async with Memory(Settings(data_dir=Path(folder), llm_model=None), clock=clock) as memory:
                recorded = 0
                for question in sorted(chat.questions, key=lambda question: ends[question.as_of]):
                    if recorded < (end := ends[question.as_of]):
                        await record(memory, chat.messages[recorded:end])
                        recorded = end
                    yield Asked(memory, question, identity(chat.name, question.asker), number % 2 == 1)


def evidence_recall(question: Question, ids_of_hits: Iterable[Iterable[str]], k: int = 10) -> float:
    """The share of the question's evidence among the first `k` distinct message ids of the hits."""
    first = list(dict.fromkeys(chain.from_iterable(ids_of_hits)))[:k]
    return len(set(question.evidence).intersection(first)) / len(set(question.evidence))
