"""Recall through `Memory.search` and `Memory.context`, with no language model.

python -m benchmarks.recall DATA_FOLDER [SET ...]

A set written as `locomo+ubuntu-irc` has each chat buried under messages of the second.
"""

import asyncio
import sys
from dataclasses import replace
from datetime import timedelta
from math import nan
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from benchmarks.data import Chat, Message, load_chats, load_messages
from benchmarks.questions import LABELLED, ask_in_turn, evidence_recall, fresh_memory
from benchmarks.timing import print_table
from memory_plugin import MemoryContext
from memory_plugin.index.working_memory import WORKING_SIZE
from memory_plugin.recall.weights import WEIGHTS


def holds_all(context: MemoryContext, strings: tuple[str, ...]) -> bool:
    return all(each.casefold() in context.formatted.casefold() for each in strings)


async def measure(label: str, chats: list[Chat]) -> list[tuple[object, ...]]:
    results: dict[str, list[tuple[float, bool]]] = {}
    async with fresh_memory() as memory:
        async for question, asker, held_out in ask_in_turn(memory, chats):
            hits = await memory.search(asker, question.text)
            context = await memory.context(asker, question.text)
            shown = (item.message_ids for item in context.items)
            scores = {
                "evidence recall@10": evidence_recall(question, (hit.message_ids for hit in hits)),
                "evidence in the default context": evidence_recall(question, shown, k=1000),
            }
            if question.strings:
                scores["all strings in the default context"] = holds_all(context, question.strings)
                with patch.dict(WEIGHTS, {"words": 1, "meaning": 1}, clear=True):
                    plain = await memory.context(asker, question.text)
                scores["the same, ranked by words and meaning only"] = holds_all(plain, question.strings)
            for name, score in scores.items():
                results.setdefault(name, []).append((score, held_out))
    return [
        (
            label,
            name,
            len(scores),
            f"{fmean(score for score, _ in scores):.3f}",
            f"{fmean([score for score, held_out in scores if held_out] or [nan]):.3f}",
        )
        for name, scores in results.items()
    ]


def buried(chat: Chat, noise: list[Message]) -> Chat:
    """With so much other talk after it that all of the chat lies in long-term memory."""
    end = chat.messages[-1].time
    later = [
        replace(each, chat=chat.name, time=end + timedelta(minutes=n)) for n, each in enumerate(noise, 60)
    ]
    return Chat(chat.name, chat.messages + later, chat.questions)


async def main(data: Path, sets: list[str]) -> None:
    rows = []
    for label in sets or (*LABELLED, "locomo+ubuntu-irc"):
        name, _, noise = label.partition("+")
        chats = load_chats(data / name)
        if noise:
            chats = [buried(chat, load_messages(data / noise, WORKING_SIZE + 100)) for chat in chats]
        rows += await measure(label, chats)
    print_table(("Set", "Measure", "Questions", "All chats", "Held-out chats"), rows)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
