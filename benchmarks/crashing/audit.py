"""Holds a store against the ledger. Each audit returns counts of faults, which should all be 0."""

import asyncio
import time
from collections import Counter
from contextlib import closing

from sqlalchemy import select, true

from benchmarks.crashing.ledger import marks_in
from memory_plugin import Memory
from memory_plugin.erasure.purge import is_due
from memory_plugin.index.chroma.client import Chroma, _item_of
from memory_plugin.model.items import Kind
from memory_plugin.storage import chroma_queue
from memory_plugin.storage.maintenance import checking
from memory_plugin.storage.rows import ALIVE, SELECT_ITEMS, selected_item
from memory_plugin.storage.sql.files import CHROMA_FOLDER
from memory_plugin.storage.sql.schema import chats, items
from memory_plugin.testing import FakeEmbedder
from tests.support.model_server import note


def some_notes(call):
    """The scripted model's answer."""
    return {"notes": [note(line) for line in call.lines if any(n % 10 == 0 for n in marks_in(line.text))]}


async def after_kill(settings, ledger):
    async with Memory(settings, background=False, embedder=FakeEmbedder()) as memory:
        return _compare(await memory.store.db.read(_kept), ledger.read())


async def after_recovery(settings, ledger, ahead=0):
    """Start as a bot does, let the backlogs drain, and look at the files and Chroma too."""
    async with Memory(settings, clock=lambda: time.time() + ahead, embedder=FakeEmbedder()) as memory:
        store, events = memory.store, ledger.read()
        async with asyncio.timeout(120):
            while await store.db.read(is_due) or not store.leadership.held:
                await asyncio.sleep(0.05)
        kept = await store.db.read(_kept)
        gone = events["erasing"] - {int(item.message_ids[0]) for item in kept if item.kind == Kind.MESSAGE}
        # A shared-memory index holds no rows, and closing it would drop this process's locks.
        paths = (path for path in settings.data_dir.rglob("*") if path.is_file() and "-shm" not in path.name)
        in_files = set().union(*(marks_in(path.read_bytes().decode("latin-1")) for path in paths))

        await memory.learn()
        await memory.flush()
        stats = await memory.stats()
        facts = (item for item in await store.db.read(_kept) if item.kind == Kind.FACT)
        learnt = Counter(number for fact in facts for number in marks_in(fact.text))
        faults = _compare(kept, events) | {
            "erased, but still in a file": len(gone & in_files),
            "learnt twice": sum(count > 1 for count in learnt.values()),
            "never learnt from": stats.pending,
            "damaged databases": int(not await store.db.read(checking.is_intact)),
        }
    return faults | {"missing from Chroma, or left in it": await _chroma_differences(settings)}


def _kept(tx):
    return [selected_item(row) for row in tx.execute(SELECT_ITEMS.where(ALIVE))]


def _compare(kept, events):
    stored = Counter(number for item in kept if item.kind == Kind.MESSAGE for number in marks_in(item.text))
    anywhere = {number for item in kept for number in marks_in(f"{item.text} {item.details}")}
    return {
        "acknowledged, but lost": len(events["acknowledged"] - events["erasing"] - set(stored)),
        "stored twice": sum(count > 1 for count in stored.values()),
        "erased, but back": len(events["erased"] & anywhere),
        "erased by halves": len(anywhere - set(stored)),
    }


async def _chroma_differences(settings):
    archived = select(items.c.id).where(items.c.archived == true())
    largest = select(chats.c.id, chats.c.length).order_by(chats.c.length.desc()).limit(1)
    async with Memory(settings, background=False, embedder=FakeEmbedder()) as memory:
        expected = await memory.store.db.read(lambda tx: set(tx.execute(archived).scalars()))
        chat_id, length = await memory.store.db.read(lambda tx: tx.execute(largest).one())
        prefix = await memory.store.db.write(chroma_queue.prefix)
    if not expected:
        return int(length > 1500)
    with closing(Chroma(settings.chroma_url or settings.data_dir / CHROMA_FOLDER, prefix)) as chroma:
        held = chroma._collection(chat_id).get(include=[])["ids"]
    return len(expected ^ set(map(_item_of, held)))
