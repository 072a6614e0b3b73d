"""Wrote the archives beside this file. It runs on commit 28cf579, which released format 0001:

git worktree add ../released 28cf579 && cd ../released
PYTHONPATH=.:adapters python PATH/TO/write_0001.py PATH/TO/tests/released
"""

import asyncio
import sys
import tarfile
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from memory_plugin.storage.upkeep import backups
from tests.learning.model_server import ModelServer

from memory_plugin import Memory, PlatformIdentity, Settings

START = datetime(2026, 3, 1, tzinfo=UTC)
ADVERT = "Buy cheap followers now at example.com, best price guaranteed"


def member(name, group="-100"):
    return PlatformIdentity.in_group("telegram", name.lower(), group, name)


async def live(memory, folder, clock):
    ids = count(1)

    async def say(who, text, agent=memory, **options):
        clock[0] += 5
        await agent.record(who, text, message_id=(message_id := str(next(ids))), **options)
        return message_id

    ann, bob, ann_dm = member("Ann"), member("Bob"), PlatformIdentity.in_dm("telegram", "ann", "Ann")
    await memory.for_account("telegram", "1001")
    second = await memory.for_account("telegram", "1002")
    await say(ann, "The rope is in locker 47")
    await say(bob, "Я переехал в Лиссабон ради сёрфинга")
    await say(ann_dm, "I am allergic to peanuts")
    await say(ann_dm, "My order number is QX48213", second)
    await memory.learn()
    await memory.learning.run_job("profiles")
    asked = await say(bob, "Where is the rope?")
    context = await memory.context(bob, "Where is the rope?", message_id=asked)
    await memory.record_reply(bob, "Ann said locker 47", message_id="r", answers=asked, context=context)
    await memory.remember(ann_dm, "I audit Solidity contracts", category="expertise", shareable=True)
    await memory.set_sharing(ann_dm, True)
    await memory.knowledge.add("Our refund policy lasts thirty days", source="policy")
    await memory.controls.set_consent(ann, True)
    await memory.controls.set_consent(member("Dee"), False)
    await say(member("Cy"), "My passport number is quetzal")
    for _ in range(5):
        await say(member("Eve"), ADVERT)
    await memory.flush()
    await backups.back_up(memory.store, str(folder / "backup.db"))

    await memory.forget(member("Cy"), everywhere=True)
    await say(member("Ann", "-200"), "My greyhound is called Biscuit", sent_at=START - timedelta(days=30))
    things = ["lunch", "weather", "football", "traffic", "coffee", "music", "weekend"]
    for number in range(1010):
        at = START - timedelta(days=29, minutes=-number)
        await say(member("Bob", "-200"), f"{things[number % 7]} {number}", sent_at=at, spam_exempt=True)
        clock[0] -= 5
    await memory.flush()
    assert (await memory.stats()).archived
    for agent, name in ((memory, "export.json"), (second, "export-second.json")):
        with (folder / name).open("wb") as file:
            await agent.history.export(file)


async def write(archive, key):
    clock = [START.timestamp()]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        async with ModelServer() as model:
            settings = Settings(data_dir=folder / "data", encryption_key=key, **model.settings)
            async with Memory(settings, background=False, clock=lambda: clock[0]) as memory:
                if key:  # an encrypted store keeps Chroma in RAM, which only a running bot fills
                    memory.store.leadership.does_chores = True
                await live(memory, folder, clock)
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(folder, ".", filter=lambda entry: entry.replace(uname="", gname="", deep=False))


if __name__ == "__main__":
    asyncio.run(write(Path(sys.argv[1], "0001-plain.tar.xz"), None))
    asyncio.run(write(Path(sys.argv[1], "0001-encrypted.tar.xz"), "the released key"))
