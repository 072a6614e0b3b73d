"""Recall through `Memory.search` and `Memory.context`, with no language model, on the held-out chats.

    python -m benchmarks.recall DATA_FOLDER [SET ...] [--cache FILE] [--all]

A set written as `locomo+ubuntu-irc` has each chat buried under messages of the second.
"""

import asyncio
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import fmean

from benchmarks.data import DM, Chat, Message, load_messages
from benchmarks.fitting import parser
from benchmarks.questions import LABELLED, ask_in_turn, evidence_recall, load_set
from benchmarks.timing import print_table
from benchmarks.vector_cache import cached_vectors
from memory_plugin.model.limits import WORKING_SIZE

HEADINGS = ("Set", "Questions", "Recall@10", "In the default context", "In 4,000 characters", "Mean length")


async def measure(label: str, chats: list[Chat]) -> list[tuple[object, ...]]:
    results: dict[str, list[tuple[float, ...]]] = {}
    async for memory, question, asker, _ in ask_in_turn(chats):
        hits = await memory.search(asker, question.text)
        contexts = [await memory.context(asker, question.text, budget=budget) for budget in (6000, 4000)]
        found = [hits, *(context.items for context in contexts)]
        scores = (
            evidence_recall(question, (each.message_ids for each in items), k)
            for items, k in zip(found, (10, 1000, 1000), strict=True)
        )
        part = {"xquad": question.category, "everyday": question.chat}.get(label, "").removeprefix(DM)
        results.setdefault(f"{label} {part}".strip(), []).append((*scores, len(contexts[0].formatted)))
    means = {name: list(map(fmean, zip(*rows, strict=True))) for name, rows in results.items()}
    return [
        (name, len(results[name]), *(f"{score:.3f}" for score in scores), round(length))
        for name, (*scores, length) in means.items()
    ]


def buried(chat: Chat, noise: list[Message]) -> Chat:
    """With so much other talk after it that all of the chat lies beyond working memory."""
    end, author = chat.messages[-1].time, chat.messages[-1].author if chat.name.startswith(DM) else None
    later = [
        replace(each, chat=chat.name, author=author or each.author, time=end + timedelta(minutes=minutes))
        for minutes, each in enumerate(noise, 60)
    ]
    return Chat(chat.name, chat.messages + later, chat.questions)


async def main(data: Path, sets: list[str], *, every_chat: bool) -> None:
    rows = []
    for label in sets or (*LABELLED, "locomo+ubuntu-irc", "everyday+ubuntu-irc"):
        name, _, noise = label.partition("+")
        chats = load_set(data, name)[slice(None) if every_chat else slice(1, None, 2)]
        if noise:
            chats = [buried(chat, load_messages(data / noise, WORKING_SIZE + 100)) for chat in chats]
        rows += await measure(label, chats)
    print_table(HEADINGS, rows)


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("sets", nargs="*")
    options.add_argument("--all", action="store_true", help="also the chats that the ranker was fitted on")
    arguments = options.parse_args()
    with cached_vectors(arguments.cache):
        asyncio.run(main(arguments.data, arguments.sets, every_chat=arguments.all))
