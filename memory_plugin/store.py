"""The database, the embedder and the indexes, wired together once for all agents."""

import asyncio
import time
from collections.abc import Callable

from memory_plugin.index.chroma.index import ChromaIndex
from memory_plugin.index.indexer import Indexer
from memory_plugin.index.retriever import Retriever
from memory_plugin.index.vector_index import Scan, VectorSearch
from memory_plugin.index.working_memory import WorkingMemory
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.privacy import Reader
from memory_plugin.model.settings import Settings
from memory_plugin.providers.embedders import Embedder
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.storage.sql.clock import JumpSafeClock
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.leadership import Leadership


class Store:
    def __init__(
        self, settings: Settings, clock: Callable[[], float] = time.time, embedder: Embedder | None = None
    ) -> None:
        self.settings, self.clock = settings, clock
        # A test or a replay that passes a clock of its own means its jumps.
        self.erasure_clock = JumpSafeClock(clock) if clock is time.time else clock
        self.db = Database(settings, clock)
        self.embeddings = Embeddings(settings.embedder, embedder)
        self.leadership = Leadership(settings, self.db)
        self.working_memory = WorkingMemory(settings.working_memory_mb << 20)
        self.indexer = Indexer(self.db, self.embeddings, self.leadership)
        self.chroma = ChromaIndex(settings, self.db, self.leadership)
        self.vectors = VectorSearch(self.chroma, Scan(self.db, self.working_memory))
        self.retriever = Retriever(
            self.db, self.working_memory, self.vectors, self.embeddings, settings.timezone
        )
        self.written = asyncio.Event()  # wakes the background work sooner than its next look would

    def reader(self, agent: str, identity: PlatformIdentity) -> Reader:
        """This person, in this chat."""
        linked = self.settings.agents_linked_to(agent)
        return Reader(agent, identity.chat, identity.person, linked, self.settings.share_by_default)

    async def close(self) -> None:
        """Runs to its end even if cancelled, or the lock would go while Chroma is still being written."""
        await asyncio.shield(self._close())

    async def _close(self) -> None:
        try:
            await self.chroma.close()
            await self.embeddings.settle()
            await self.leadership.give_up()
        finally:
            await self.db.close()
            self.working_memory.clear()
            self.written = asyncio.Event()
