"""How much of the true top five Chroma and the scan find in one large chat, and what Chroma's process takes.

python -m benchmarks.vector_indexes DATA_FOLDER [--messages 100000] [--repeats]

The chat is `ubuntu-irc`, with blended vectors. Among it lie the facts of `everyday` and `prefeval`, each on a
subject of its own, which a graph reaches least easily. With --repeats, the chat is a few short replies
and numbered reports instead, with their real vectors.
"""

import argparse
import asyncio
from itertools import batched
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import data
from benchmarks.footprint import resident_megabytes
from benchmarks.stores import Builder
from benchmarks.timing import milliseconds, print_table
from memory_plugin import Memory, Settings
from memory_plugin.index.vector_index import Scan, VectorSearch
from memory_plugin.model.limits import WORKING_SIZE
from memory_plugin.model.privacy import Grant
from memory_plugin.providers.vectors import Packed
from memory_plugin.storage import stored_vectors

CHAT = Grant((1,))
REPEATS = "ok", "thanks!", "lol", "good morning", "Build {} has finished", "Remark {} about the weather"


def lone_facts(folder):
    """Pairs of a fact and the request that needs it."""
    chats = [*data.load_chats(folder / "everyday"), *data.load_chats(folder / "prefeval")[:2]]
    texts = {(chat.name, message.id): message.text for chat in chats for message in chat.messages}
    return [(texts[chat.name, each.evidence[0]], each.text) for chat in chats for each in chat.questions]


async def add_repeats(memory, chat, messages):
    for message in messages:
        text = REPEATS[(number := data.number_of(message.id)) % len(REPEATS)].format(number % 10_000)
        await memory.record(data.identity(chat, message.author), text, sent_at=message.time, spam_exempt=True)


async def measure(memory, folder, size, of_repeats):
    loaded, facts = data.load_messages(folder / "ubuntu-irc", size + 100), lone_facts(folder)
    add, old = add_repeats if of_repeats else Builder(loaded).add, loaded[: size - WORKING_SIZE]
    stretches = batched(old, len(old) // len(facts) + 1, strict=False)
    for stretch, (fact, _) in zip(stretches, facts, strict=False):
        await add(memory, "large", stretch)
        await memory.record(data.identity("large"), fact, sent_at=stretch[0].time, spam_exempt=True)
    await add(memory, "large", loaded[len(old) : size])
    await memory.flush()

    store = memory.store
    rows = await store.db.read(
        lambda tx: [row for page in stored_vectors.pages(tx, CHAT, None) for row in page]
    )
    ids, packed = np.array([row[0] for row in rows]), Packed.of([row[1] for row in rows])
    beyond = np.argsort([row[2] for row in rows], kind="stable")[:-WORKING_SIZE]
    asked = {
        "requests": [request for _, request in facts],
        "next messages": [each.text for each in loaded[size:]],
    }
    for kind, texts in asked.items():
        queries = [row for row in await store.embeddings.embed(texts) if row.any()]
        scan = Scan(store.db, store.working_memory)
        indexes = {"Chroma alone": VectorSearch(store.chroma), "the scan alone": VectorSearch(scan)}
        for name, index in (indexes | {"as recall uses them": store.vectors}).items():
            shares, firsts, times = [], [], []
            for query in queries:
                cosines = packed.cosines(query)
                found = np.isin(ids, await index.nearest(CHAT, query, 16))
                fifth, *_, best = np.sort(cosines[beyond])[-5:]  # any of equal vectors will do
                shares.append(min(np.count_nonzero(cosines[found] >= fifth) / 5, 1))
                firsts.append((cosines[found] >= best).any())
                times.append(await milliseconds(index.nearest, CHAT, query, 16))
            yield (
                name,
                f"{len(queries)} {kind}",
                f"{fmean(shares):.1%}",
                f"{fmean(firsts):.1%}",
                median(times),
            )


async def run(options):
    with TemporaryDirectory() as scratch:
        async with Memory(Settings(data_dir=scratch), background=False) as memory:
            rows = [row async for row in measure(memory, options.folder, options.messages, options.repeats)]
            print_table(("Index", "Queries", "Of the true top five", "The nearest", "p50, ms"), rows)
            print(f"Chroma's process: {resident_megabytes()[1]} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--repeats", action="store_true")
    asyncio.run(run(parser.parse_args()))
