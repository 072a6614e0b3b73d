"""Each page of the inspector over loopback HTTP, in a small store and in one of a million messages.

    python -m benchmarks.inspector DATA_FOLDER [--keep FOLDER]

The unit is a warm `Memory.context` in the chat of 500 messages. Client and server share a process.
"""

import argparse
import asyncio
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks import data
from benchmarks.owner_store import SMALL, built, speaker
from benchmarks.timing import print_table
from memory_plugin import Memory, inspector
from memory_plugin.admin import Admin
from memory_plugin.inspector.rendering import link

STORES = {
    "small": {"large": 1000, "other_chats": 100, "other_messages": 9000},
    "large": {"large": 100_000, "other_chats": 10_000, "other_messages": 900_000},
}
ROUNDS, WARM_UP = 15, 2


async def median(clock, call, arguments):
    times = []
    for argument in arguments:
        began = clock()
        await call(argument)
        times.append((clock() - began) * 1000)
    return statistics.median(times[WARM_UP:])


async def measure(settings, messages, large, clock):
    who, in_large = speaker(SMALL, messages[0].author), speaker(large, messages[0].author)
    queries = [each.text for each in messages[-2 * ROUNDS :]]
    async with (
        Memory(settings, background=False) as memory,
        inspector.serve(memory) as sign_in,
        httpx.AsyncClient(follow_redirects=True, trust_env=False, timeout=600) as client,
    ):
        root, admin = str((await client.get(sign_in)).url), Admin(memory)
        pages = {
            "Overview": "",
            "Chats": "chats",
            "Chats, searched": link("chats", q="group 7"),
            "A chat of 500": link("chat", id=who.chat),
            "The largest chat": link("chat", id=in_large.chat),
            "The largest chat, searched": link("chat", id=in_large.chat, q="install driver"),
            "People": "people",
            "People, searched": link("people", q="person7_0"),
            "A person": link("person", id=who.person),
            "An answer": link("item", id=(await admin.overview()).latest_answers[0].id),
            "Knowledge": "knowledge",
        }

        async def get(page):
            (await client.get(root + page)).raise_for_status()

        times = {"A context": await median(clock, lambda query: memory.context(who, query), queries[:ROUNDS])}
        for name, page in pages.items():
            times[name] = await median(clock, get, [page] * ROUNDS)
        tried = [link("try", q=query, person=who.person, chat=who.chat) for query in queries[ROUNDS:]]
        return times | {"Try a question": await median(clock, get, tried)}


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keep", type=Path, help="build the stores here, or use those that are there")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    arguments = parser.parse_args()
    messages, results = data.load_messages(arguments.folder / "ubuntu-irc", 100_000), []
    with TemporaryDirectory() as scratch:
        for name, sizes in STORES.items():
            settings = await built((arguments.keep or Path(scratch)) / name, messages, **sizes)
            clock = time.process_time if arguments.cpu else time.perf_counter
            results.append(await measure(settings, messages, sizes["large"], clock))
    small, large = results
    rows = ((name, small[name], large[name], large[name] / large["A context"]) for name in large)
    print_table(["Page", "10,500 messages, ms", "1,000,500 messages, ms", "Times a context"], rows)


if __name__ == "__main__":
    asyncio.run(main())
