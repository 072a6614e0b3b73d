"""What the jobs cost when 10 chats of many have changed: python -m benchmarks.learning_jobs [--chats N]

Each chat is a DM with one message that has been learnt from, and one fact. Times are CPU time.
"""

import argparse
import asyncio
import time
from tempfile import TemporaryDirectory

from benchmarks.timing import print_table
from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.learning.jobs.steps import JOBS
from memory_plugin.model.items import Kind
from memory_plugin.storage import backlog, chats, writing
from memory_plugin.storage.sql import state
from memory_plugin.storage.writing import Content, NewItem
from memory_plugin.testing import FakeEmbedder, ScriptedModel

CHANGED, TICKS = 10, 200
SCHEDULED = [name for name, job in JOBS.items() if job.every]


def person(number):
    return PlatformIdentity.in_dm("telegram", str(number), "Ann")


def fill(tx, count):
    """Written straight into the store, as it would be once every job had been over it."""
    message, fact = Content("I keep bees", name="Ann"), Content("Ann keeps bees", name="Ann")
    for who in map(person, range(count)):
        theirs = {"author": who.person, "sole_author": who.person, "vector_id": 0}
        new = [
            NewItem(message, Kind.MESSAGE, tx.now, theirs | {"key": "1"}),
            NewItem(fact, Kind.FACT, tx.now, theirs | {"subject": who.person}),
        ]
        writing.add(tx, chats.ensure(tx, "default", who).id, new)
    for name in JOBS:
        state.put(tx, f"job:default:{name}", {"done_until": backlog.last_write(tx), "timed_from": tx.now})


async def milliseconds(work):
    began = time.process_time()
    await work()
    return 1000 * (time.process_time() - began)


async def measure(count):
    with TemporaryDirectory() as folder:
        settings = Settings(data_dir=folder)
        async with Memory(
            settings, embedder=FakeEmbedder(), model=ScriptedModel(), background=False
        ) as memory:

            async def jobs():
                for name in SCHEDULED:
                    await memory.learning.run_job(name)

            async def ticks():
                for _ in range(TICKS):
                    await memory.learning.tick()

            await memory.store.db.write(fill, count)
            for hobby in ("sail", "knit"):  # the first round warms the caches
                for who in map(person, range(CHANGED)):
                    for text in (f"I {hobby}", "I teach physics", "My sister is in Lyon"):
                        await memory.record(who, text, spam_exempt=True)
                await memory.learn()
                changed = await milliseconds(jobs)
            await jobs()  # over what the jobs themselves wrote
            await memory.learning.tick()
            return f"{count:,}", changed, await milliseconds(jobs), await milliseconds(ticks) / TICKS


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=int, default=50_000)
    rows = [await measure(count) for count in (CHANGED, parser.parse_args().chats)]
    print_table(["Chats", "All jobs, 10 changed (ms)", "All jobs, none changed (ms)", "Idle tick (ms)"], rows)


if __name__ == "__main__":
    asyncio.run(main())
