"""The time of a context in small and large chats: warm and cold, idle and while indexing, alone and in a crowd.

    python -m benchmarks.latency DATA/ubuntu-irc [--store FOLDER]

With --store, the stores are kept for the next run.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks import data, footprint
from benchmarks.stores import Builder
from benchmarks.timing import milliseconds, percentile, print_table
from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.intake import admission
from memory_plugin.intake.message import Message
from memory_plugin.storage import chats, writing

LARGE, SMALL, TINY = 100_000, 500, 20
BACKLOG = 60_000  # enough to outlast the reads on a fast machine
DM = PlatformIdentity.in_dm("telegram", "1", "Reader")
SEATS = {
    "20-message DM": DM,
    "500-message group": data.identity("small"),
    "100,000-message group": data.identity("large"),
}


async def build(builder, folder, total, chat_count):
    if folder.exists():
        return
    messages = builder.messages
    async with Memory(Settings(data_dir=folder), background=False) as memory:
        await builder.add(memory, "small", messages[:SMALL])
        if chat_count > 1:
            await builder.add(memory, "dm", messages[:TINY], seat=lambda chat, author: DM)
            await builder.add(memory, "large", messages[:LARGE])
            size = (total - LARGE) // chat_count
            for number in range(chat_count):
                start = number * size % LARGE
                await builder.add(memory, f"other-{number}", messages[start : start + size])
        await memory.flush()


async def time_reads(readers, queries, *, cold=False, pause=0.0):
    """Each reader is asked every query in turn, so that all meet the same noise."""
    times = {name: [] for name in readers}
    for query in queries:
        for name, (memory, seat) in readers.items():
            if cold:
                memory.store.working_memory.clear()
            times[name].append(await milliseconds(memory.context, seat, query))
            await asyncio.sleep(pause)
    return times


async def add_backlog(memory, messages):
    """Messages that wait for the embedder, as an import leaves them."""

    def add(tx):
        home = chats.ensure(tx, memory.agent_id, data.identity("imported"))
        said = (
            Message(identity=data.identity("imported", m.author), text=m.text, sent_at=m.time)
            for m in messages
        )
        writing.add(
            tx, home.id, [admission.new_item(home, each, None, tx.now, imported=True) for each in said]
        )

    await memory.store.db.write(add)


def rows_of(condition, times):
    return [[name, condition, percentile(each, 50), percentile(each, 95)] for name, each in times.items()]


async def measure_reads(crowded, alone, messages, queries):
    readers = {name: (crowded, seat) for name, seat in SEATS.items()}
    both = readers | {"500-message group, alone in its store": (alone, SEATS["500-message group"])}
    await time_reads(both, queries[:5])
    rows = rows_of("warm", await time_reads(both, queries))
    rows += rows_of("cold", await time_reads(readers, queries[:100], cold=True))
    rows += rows_of("idle, a read every 20 ms", await time_reads(readers, queries[:200], pause=0.02))
    await add_backlog(crowded, messages[:BACKLOG])
    await asyncio.sleep(2)
    rows += rows_of("indexing, a read every 20 ms", await time_reads(readers, queries[:200], pause=0.02))
    assert (await crowded.stats()).unembedded, "the backlog ran out before the reads did"
    await crowded.erase.chat(data.identity("imported").home)
    print_table(["chat", "condition", "p50, ms", "p95, ms"], rows)


async def measure_footprint(memory, folder, queries, chat_count):
    for number in range(chat_count):
        await memory.context(data.identity(f"other-{number}"), queries[number % len(queries)])
    stats = await memory.stats()
    disk = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    cap = memory.settings.working_memory_mb
    return [
        ["messages, chats", f"{stats.messages:,}, {stats.chats:,}"],
        ["disk a message, bytes", disk // stats.messages],
        [
            f"working memory after reading every chat, MB (cap {cap})",
            memory.store.working_memory.bytes_held >> 20,
        ],
        ["resident memory then, MB: the bot's, Chroma's", footprint.resident_megabytes()],
        ["open files of both", sum(process.num_fds() for process in footprint.processes())],
    ]


async def measure_erasure(memory, messages, queries):
    """Forget the busiest person of the large group who is still there, while another chat is in use."""
    for author, count in Counter(message.author for message in messages[:LARGE]).most_common():
        began, turns = time.perf_counter(), []
        forgetting = asyncio.ensure_future(memory.forget(data.identity("large", author)))
        while not forgetting.done():
            query = queries[len(turns) % len(queries)]
            stored = await milliseconds(memory.record, data.identity("beside"), query)
            turns.append(stored + await milliseconds(memory.context, data.identity("beside"), query))
            await asyncio.sleep(0.02)
        if forgetting.result():
            return [
                [f"forgetting a person with {count:,} messages, s", time.perf_counter() - began],
                ["record and context in another chat meanwhile, p50, ms", percentile(turns * 2, 50)],
                ["the slowest of those, ms", max(turns)],
            ]
    return []


def start_up_seconds(folder):
    script = (
        "import asyncio, sys; from benchmarks import data; from memory_plugin import Memory, Settings\n"
        "asyncio.run(Memory(Settings(data_dir=sys.argv[1])).context(data.identity('small'), 'hello'))"
    )
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    return time.perf_counter() - began


async def run(options, root):
    messages = data.load_messages(options.folder, LARGE + 400)
    queries, builder = [message.text for message in messages[LARGE:]], Builder(messages)
    await build(builder, root / "alone", SMALL, 1)
    await build(builder, root / "crowded", options.messages, options.chats)
    rows = [["from a new process to its first context, s", start_up_seconds(root / "crowded")]]
    async with (
        Memory(Settings(data_dir=root / "crowded")) as crowded,
        Memory(Settings(data_dir=root / "alone")) as alone,
    ):
        await crowded.flush()
        rows += await measure_footprint(crowded, root / "crowded", queries, options.chats)
        await measure_reads(crowded, alone, messages, queries)
        rows += await measure_erasure(crowded, messages, queries)
    print()
    print_table(["the crowded store", ""], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--chats", type=int, default=10_000)
    parser.add_argument("--store", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(options, options.store or Path(scratch)))


if __name__ == "__main__":
    main()
