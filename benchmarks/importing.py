"""Importing a large Telegram export: words, then vectors, and the memory that it takes.

    python -m benchmarks.importing DATA_FOLDER [--messages N] [--vectors N]
    python -m benchmarks.importing DATA_FOLDER --beside-live-chat

The export is built from the set `ubuntu-irc`. Each figure but the vectors' is of a whole command, start-up included.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from sqlalchemy import select

from benchmarks import data
from benchmarks.timing import milliseconds, percentile, print_table
from memory_plugin import Memory, Settings
from memory_plugin.intake import indexing
from memory_plugin.storage.sql.schema import items


def write_export(path, messages, kind="public_supergroup"):
    """In Telegram Desktop's layout."""
    numbers = {message.id: number for number, message in enumerate(messages, 1)}
    entries = [
        {
            "id": numbers[message.id],
            "type": "message",
            "date": f"{message.time:%Y-%m-%dT%H:%M:%S}",
            "date_unixtime": str(int(message.time.timestamp())),
            "from": message.author,
            "from_id": f"user{data.number_of(message.author)}",
            **({"reply_to_message_id": numbers[message.reply_to]} if message.reply_to in numbers else {}),
            "text": message.text,
            "text_entities": [{"type": "plain", "text": message.text}],
        }
        for message in messages
    ]
    document = {"name": "Ubuntu", "type": kind, "id": 1_234_567_890, "messages": entries}
    path.write_text(json.dumps(document, indent=1, ensure_ascii=False), encoding="utf-8")
    return path


# A child starts with its parent's peak, so the command runs under a small process that reports on it.
_MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "memory_plugin.cli", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def timed(work, count, store, *arguments):
    began = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, *map(str, arguments), "--data-dir", store]
    cpu, peak = map(float, subprocess.check_output(command, cwd=store.parent).split())
    seconds = time.perf_counter() - began
    return work, f"{count:,}", seconds, cpu, f"{count / seconds:,.0f}", f"{peak:.0f}"


def commands(folder, messages):
    count, store, words_only = len(messages), folder / "whole", "--no-vectors"
    quarter = write_export(folder / "quarter.json", messages[: count // 4])
    whole = write_export(folder / "whole.json", messages)
    basic = write_export(folder / "basic.json", messages, "private_group")
    yield timed("import of a quarter", count // 4, folder / "quarter", "import", quarter, words_only)
    yield timed("import", count, store, "import", whole, words_only)
    yield timed("the same again", count, store, "import", whole, words_only)
    yield timed("import as a basic group", count, folder / "basic", "import", basic, words_only)
    yield timed("export", count, store, "export", "own.json")
    yield timed("import of that export", count, folder / "own", "import", "own.json", words_only)
    yield timed("backup", count, store, "backup", "backup.db")
    yield timed("restore", count, store, "restore", "backup.db", "--yes")


async def vectors(folder, messages):
    """The embedder's own rate is taken before and after, on the same texts in batches of the same size."""
    async with Memory(Settings(data_dir=folder / "vectors"), background=False) as memory:
        await memory.history.import_file(write_export(folder / "vectors.json", messages))
        embeddings, sample = memory.store.embeddings, messages[:: max(len(messages) // 1000, 1)]

        async def embed_alone():
            for batch in batched(sample, 96, strict=False):
                await embeddings.embed([each.text for each in batch])

        await embeddings.model()
        before = await milliseconds(embed_alone)
        stored = await milliseconds(indexing.catch_up, memory.store)
        archived = stored + await milliseconds(memory.flush)
        alone = len(sample) * 2000 / (before + await milliseconds(embed_alone))
    rates = {
        "the embedder alone": alone,
        "vectors stored, and searchable": len(messages) * 1000 / stored,
        "and then indexed in Chroma": len(messages) * 1000 / archived,
    }
    return [(name, f"{rate:,.0f}", f"{rate / alone:.0%}") for name, rate in rates.items()]


async def beside_live_chat(folder, messages, live):
    """A chat of 500 messages goes on, five messages a second, each answered with a context."""
    export, said = write_export(folder / "export.json", messages), iter(live[500:])
    async with Memory(Settings(data_dir=folder / "live")) as memory:
        await data.record(memory, [replace(each, chat="live") for each in live[:500]])

        async def wait_for_vector(key):
            waiting = select(items.c.id).where(
                items.c.chat_id == 1, items.c.key == key, items.c.vector_id.is_(None)
            )
            while await memory.store.db.read(lambda tx: tx.execute(waiting).first()):
                await asyncio.sleep(0.05)

        async def talk(phase, until):
            contexts, vectors = [], []
            while not until.done():
                message, key = next(said), uuid4().hex
                who = data.identity("live", message.author)
                await memory.record(who, message.text, message_id=key, spam_exempt=True)
                vectors.append(asyncio.create_task(milliseconds(wait_for_vector, key)))
                contexts.append(
                    await milliseconds(partial(memory.context, message_id=key), who, message.text)
                )
                await asyncio.sleep(0.2)
            await until
            waits, left = await asyncio.gather(*vectors), (await memory.stats()).unembedded
            return (
                phase,
                percentile(contexts, 50),
                percentile(contexts, 95),
                percentile(waits, 95),
                f"{left:,}",
            )

        return [
            await talk("idle", asyncio.create_task(asyncio.sleep(20))),
            await talk("while the file is imported", asyncio.create_task(memory.history.import_file(export))),
            await talk("while its vectors are made", asyncio.create_task(asyncio.sleep(30))),
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--vectors", type=int, default=5000, help="how many messages to embed; 0 for none")
    parser.add_argument("--messages", type=int, help="how many to import; by default all")
    parser.add_argument(
        "--beside-live-chat", action="store_true", help="only how an import slows a live chat"
    )
    options = parser.parse_args()
    messages = data.load_messages(options.folder / "ubuntu-irc", options.messages)
    with TemporaryDirectory() as scratch:
        if options.beside_live_chat:
            heading = ["", "Context p50, ms", "p95, ms", "A live message's vector, p95, ms", "Left to embed"]
            live = data.load_messages(options.folder / "locomo")
            print_table(heading, asyncio.run(beside_live_chat(Path(scratch), messages, live)))
            return
        heading = ["Command", "Messages", "Seconds", "CPU seconds", "A second", "Peak MB"]
        print_table(heading, commands(Path(scratch), messages))
        if options.vectors:
            print()
            rows = asyncio.run(vectors(Path(scratch), messages[: options.vectors]))
            print_table([f"Of {options.vectors:,} messages", "A second", "Of the embedder's"], rows)


if __name__ == "__main__":
    main()
