"""Puts a labelled set's questions to a memory, each at its moment, and scores the answers."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.data import Chat, Question, identity, record
from memory_plugin import Memory, PlatformIdentity, Settings

LABELLED = ("locomo", "friendsqa", "gatemem")


class Asked(NamedTuple):
    question: Question
    asker: PlatformIdentity
    held_out: bool  # the ranker's weights are fitted on every second chat, and not on this one


@asynccontextmanager
async def fresh_memory() -> AsyncIterator[Memory]:
    with TemporaryDirectory() as folder:
        async with Memory(Settings(data_dir=Path(folder), llm_model=None)) as memory:
            yield memory


async def ask_in_turn(memory: Memory, chats: list[Chat]) -> AsyncIterator[Asked]:
    """Yields each question when the memory holds its chat up to that point, and no further."""
    for number, chat in enumerate(chats):
        ends = {message.id: end for end, message in enumerate(chat.messages, 1)} | {None: len(chat.messages)}
        recorded = 0
        for question in sorted(chat.questions, key=lambda question: ends[question.as_of]):
            if recorded < (end := ends[question.as_of]):
                await record(memory, chat.messages[recorded:end])
                recorded = end
            yield Asked(question, identity(chat.name, question.asker), held_out=number % 2 == 1)


def evidence_recall(question: Question, ids_of_hits: Iterable[Iterable[str]], k: int = 10) -> float:
    """The share of the question's evidence among the first `k` distinct message ids of the hits."""
    first = list(dict.fromkeys(chain.from_iterable(ids_of_hits)))[:k]
    return len(set(question.evidence).intersection(first)) / len(set(question.evidence))
