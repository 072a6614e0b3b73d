"""Of the processes that share a store, one does the background work and writes to Chroma."""

import time
from uuid import uuid4

from filelock import FileLock, Timeout

from memory_plugin.settings import Settings
from memory_plugin.storage import state
from memory_plugin.storage.database import Database

LOCK_FILE = "background.lock"
_LEASE = "background"
_LEASE_SECONDS = 10


def folder_lock(settings: Settings) -> FileLock:
    """Held by the leader on this machine. The system frees it when its process dies."""
    return FileLock(settings.data_dir / LOCK_FILE, mode=0o600, thread_local=False, blocking=False)


class Leadership:
    """A file lock guards what lies in the data folder, and a lease what lies in PostgreSQL."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self._db = db
        self._lock = None if settings.database_url and settings.chroma_url else folder_lock(settings)
        self._holder = uuid4().hex if settings.database_url else None
        self._leased_at = -float("inf")

    @property
    def held(self) -> bool:
        has_lease = self._holder is None or time.monotonic() - self._leased_at < _LEASE_SECONDS
        return has_lease and (self._lock is None or self._lock.is_locked)

    async def take(self) -> bool:
        """Become the leader, or stay it, unless another process is."""
        await self._db.open()
        if self._lock and not self._lock.is_locked:
            try:
                self._lock.acquire()
            except Timeout:
                return False
        asked_at = time.monotonic()
        due = asked_at - self._leased_at > _LEASE_SECONDS / 3
        if (
            self._holder
            and due
            and await self._db.write(state.take_lease, _LEASE, self._holder, _LEASE_SECONDS)
        ):
            self._leased_at = asked_at
        return self.held

    async def give_up(self) -> None:
        had_lease = self._holder and self.held
        self._leased_at = -float("inf")
        if self._lock:
            self._lock.release(force=True)
        if self._holder and had_lease:
            await self._db.write(state.release_lease, _LEASE, self._holder)
