"""The parts of storage, wired together once for all agents."""

import asyncio
import time
from collections.abc import Callable

from memory_plugin.identity import PlatformIdentity
from memory_plugin.privacy import Reader
from memory_plugin.settings import Settings
from memory_plugin.storage import contents, removal
from memory_plugin.storage.search.library import Library
from memory_plugin.storage.search.working_memory import WorkingMemory
from memory_plugin.storage.semantic.archive import Archive
from memory_plugin.storage.semantic.embeddings import Embeddings
from memory_plugin.storage.semantic.indexer import Indexer
from memory_plugin.storage.sql import files, state
from memory_plugin.storage.sql.clock import WaryClock
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.leadership import Leadership
from memory_plugin.storage.sql.session import Transaction

_PURGING = "purging"  # the last write that deleted rows, until the log that still holds them is emptied


class Store:
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self.settings, self.clock = settings, clock
        self.wary_clock = WaryClock(clock) if clock is time.time else clock  # a replay's jumps are meant
        self.db = Database(settings, clock)
        self.embeddings = Embeddings(settings.embedder)
        self.leadership = Leadership(settings, self.db)
        self.working_memory = WorkingMemory(settings.working_memory_mb << 20)
        self.indexer = Indexer(self.db, self.embeddings, self.leadership)
        self.archive = Archive(settings, self.db, self.leadership)
        self.library = Library(self.db, self.working_memory, self.indexer, self.archive)
        self.on_purged: Callable[[], None] = lambda: None  # for whatever else keeps items in RAM
        self.written = asyncio.Event()  # wakes the background work sooner than its next look would

    def reader(self, agent: str, identity: PlatformIdentity) -> Reader:
        """This person, in this chat."""
        linked = self.settings.agents_linked_to(agent)
        return Reader(agent, identity.chat, identity.person, linked, self.settings.share_by_default)

    async def purge(self) -> None:
        """Finish every erasure that was begun: when this returns, no file holds a doomed item's bytes."""
        while await self.db.write(_purge_batch):
            pass
        purged_at = await self.db.read(state.get, _PURGING)
        await self.db.read(self.working_memory.drop_outdated)
        self.on_purged()
        if await self.db.read(state.get, contents.COMPACTING):
            await self.db.bare(contents.compact)
            await self.db.write(state.put, contents.COMPACTING, None)
        await self.db.empty_log()
        if purged_at:
            await self.db.write(_end_purge, purged_at)
        await self.archive.drop_stale()

    async def is_purge_due(self) -> bool:
        return await self.db.read(
            lambda tx: (
                removal.any_doomed(tx) or any(state.get(tx, key) for key in (_PURGING, contents.COMPACTING))
            )
        )

    async def compact(self) -> None:
        """Give back the space of erased items, once it is much."""
        has_room = self.settings.database_url or files.has_room_to_compact(self.settings.data_dir)
        if has_room and await self.db.read(contents.is_wasteful):
            await self.db.write(contents.drop_erased)
        await self.purge()

    async def close(self) -> None:
        """Runs to its end even if cancelled, or the lock would go while Chroma is still being written."""
        await asyncio.shield(self._close())

    async def _close(self) -> None:
        try:
            await self.archive.close()
            await self.embeddings.settle()
            await self.leadership.give_up()
        finally:
            await self.db.close()
            self.working_memory.clear()
            self.indexer.reset()
            self.written = asyncio.Event()


def _purge_batch(tx: Transaction) -> int:
    if purged := removal.purge(tx):
        state.put(tx, _PURGING, tx.tick)
    return purged


def _end_purge(tx: Transaction, purged_at: int) -> None:
    if state.get(tx, _PURGING) == purged_at:
        state.put(tx, _PURGING, None)
