"""Of the processes that share a store, one does the background work and writes to Chroma."""

import asyncio
import math
import os
import time
from contextlib import ExitStack, suppress
from contextvars import Context
from uuid import uuid4

from filelock import FileLock, Timeout

from memory_plugin.model.concurrency import LoopLock
from memory_plugin.model.errors import StoreError
from memory_plugin.model.settings import Settings
from memory_plugin.storage.sql import files, state
from memory_plugin.storage.sql.database import Database

_LEASE = "background"
_LEASE_SECONDS = 10
_ASK_EVERY = 0.5  # seconds
_MAKE_WAY_FOR = 3  # seconds, in which the process that waits will have asked again


class Leadership:
    """A file lock guards what lies in the data folder, and a lease what lies in PostgreSQL.

    A process with no background work leads too when a call needs Chroma, but makes way for any other.
    """

    working = LoopLock()  # whoever holds this is not stepped down
    _asking = LoopLock()

    def __init__(self, settings: Settings, db: Database) -> None:
        self.runs_background = False
        self.resources = ExitStack()  # what only the leader may have open; closed before the lead is given up
        self._db, self._folder = db, settings.data_dir
        self._wanted = self._folder / "background.wanted"
        self._needs_lock = not (settings.database_url and settings.chroma_url)
        self._lock: FileLock | None = (
            None  # made when it is taken, as one made before a fork is of no use after
        )
        self._needs_lease, self._name = bool(settings.database_url), uuid4().hex
        self._leased_at = self._ask_again_at = -math.inf
        self._keeper: asyncio.Task[None] | None = None

    @property
    def held(self) -> bool:
        has_lease = not self._needs_lease or time.monotonic() - self._leased_at < _LEASE_SECONDS
        return has_lease and (self._lock is not None or not self._needs_lock)

    @property
    def _holder(self) -> str:
        return f"{self._name}-{os.getpid()}"  # forked workers share the name

    async def take(self) -> bool:
        """Become the leader, or stay it, unless another process is."""
        await self._db.open()
        async with self._asking:
            if time.monotonic() >= self._ask_again_at and self._take_lock():
                if self._keeper is None or self._keeper.done():
                    self._keeper = asyncio.create_task(self._keep(), context=Context())
                await self._take_lease()
        return self.held

    async def give_up(self) -> None:
        if self._keeper and self._keeper.get_loop() is asyncio.get_running_loop() and self._keeper.cancel():
            await asyncio.wait([self._keeper])
        await self._release()
        self._keeper, self._ask_again_at = None, -math.inf

    def _take_lock(self) -> bool:
        if self._lock or not self._needs_lock:
            return True
        files.private_folder(self._folder)
        with files.faults_explained(self._folder):
            lock = FileLock(self._folder / "background.lock", mode=0o600, thread_local=False, blocking=False)
            try:
                lock.acquire()
            except Timeout:
                self._wanted.touch(mode=0o600)
                return False
            self._lock = lock
            self._wanted.unlink(missing_ok=True)
        return True

    async def _take_lease(self) -> None:
        asked_at = time.monotonic()
        if self._needs_lease and asked_at - self._leased_at > _LEASE_SECONDS / 3:
            if await self._db.write(state.take_lease, _LEASE, self._holder, _LEASE_SECONDS):
                self._leased_at = asked_at
            else:
                self._leased_at, self._ask_again_at = -math.inf, asked_at + _ASK_EVERY

    async def _keep(self) -> None:
        """Renew the lease through long work, or make way."""
        while True:
            await asyncio.sleep(_ASK_EVERY)
            if not self.runs_background and self._lock and self._wanted.exists():
                async with self.working:
                    self._ask_again_at = time.monotonic() + _MAKE_WAY_FOR
                    await self._release()
            elif self.held and (self.runs_background or self.working.locked()):
                with suppress(StoreError):
                    await self._take_lease()

    async def _release(self) -> None:
        await asyncio.to_thread(self.resources.close)
        had_lease, self._leased_at = self.held, -math.inf
        if self._lock:
            self._lock.release(force=True)
            self._lock = None
        if self._needs_lease and had_lease:
            with suppress(StoreError):  # it runs out by itself
                await self._db.write(state.release_lease, _LEASE, self._holder)
