"""The database for async code: a whole transaction is one function, and one trip to a thread.

A trip costs more than a small statement, and a transaction that never awaits cannot be cancelled
half-way, nor hold the write lock while the event loop is busy elsewhere.
"""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing
from typing import Concatenate

from sqlalchemy import Connection

from memory_plugin.model.errors import SettingsError, StoreError
from memory_plugin.model.settings import Settings
from memory_plugin.storage.sql import engines, locks, migrations
from memory_plugin.storage.sql.session import LOCK_TIMEOUT, Session, Transaction

_READERS = 3
_CHECKPOINT_TIMEOUT = 300  # seconds; a running backup holds the log


class ConnectionThread:
    """One connection, and the one thread that may use it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.waiting = 0
        self._thread = ThreadPoolExecutor(1, "memory-database")

    async def run[T](self, work: Callable[..., T], *arguments: object) -> T:
        """A cancelled caller's work is still done, in its turn."""
        self.waiting += 1
        try:
            return await asyncio.shield(asyncio.wrap_future(self._thread.submit(work, *arguments)))
        finally:
            self.waiting -= 1

    async def aclose(self) -> None:
        await self.run(self.session.close)
        self._thread.shutdown(wait=False)


class Database:
    """Opens at its first use, also after `close`."""

    def __init__(self, settings: Settings, clock: Callable[[], float]) -> None:
        self._settings, self._clock = settings, clock
        self._threads: list[ConnectionThread] = []
        self._held = AsyncExitStack()
        self._opened_in = 0  # a process id
        self._opening: asyncio.Task[list[ConnectionThread]] | None = None

    async def read[**P, T](
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        thread = min((await self._open())[1:], key=lambda thread: thread.waiting)
        return await thread.run(thread.session.read, lambda tx: work(tx, *args, **kwargs))

    async def write[**P, T](
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        thread = (await self._open())[0]
        return await thread.run(thread.session.write, lambda tx: work(tx, *args, **kwargs))

    async def bare[T](self, work: Callable[[Connection], T]) -> T:
        """Run `work` on the writer's connection, outside any transaction."""
        thread = (await self._open())[0]
        return await thread.run(thread.session.bare, work)

    async def empty_log(self) -> None:
        """Move SQLite's write-ahead log into the database and cut it to nothing, old pages and all."""
        deadline = time.monotonic() + _CHECKPOINT_TIMEOUT
        while not self._settings.database_url and await self.bare(_checkpoint_was_blocked):
            if time.monotonic() > deadline:
                raise StoreError(
                    "A reader holds the write-ahead log, so erased text is still in it. Try again."
                )
            await asyncio.sleep(0.02)

    async def open(self) -> None:
        await self._open()

    def refuse_if_forked(self) -> None:
        if self._threads and self._opened_in != os.getpid():
            raise SettingsError(
                "This Memory was open when its process forked, as under gunicorn --preload, and its connections "
                "stayed behind. Call `await memory.close()` before the fork: it opens again at its next use."
            )

    async def settle(self) -> None:
        """Wait for an opening that is under way."""
        if self._opening:
            await asyncio.wait([self._opening])

    async def close(self) -> None:
        await self.settle()
        self._threads = []
        await asyncio.shield(self._held.pop_all().aclose())

    def hurry(self) -> None:
        """For a shutdown: all that is queued shares one wait for a locked or absent database."""
        for thread in self._threads:
            thread.session.deadline = time.monotonic() + LOCK_TIMEOUT / 4

    async def _open(self) -> list[ConnectionThread]:
        if self._threads and self._opened_in == os.getpid():
            return self._threads
        self.refuse_if_forked()
        self._opening = self._opening or asyncio.create_task(self._connect())
        return await asyncio.shield(self._opening)

    async def _connect(self) -> list[ConnectionThread]:
        try:
            async with AsyncExitStack() as held:
                engine = await asyncio.to_thread(engines.open_engine, self._settings)
                if not self._settings.database_url:
                    held.callback((await asyncio.to_thread(locks.shared_use, self._settings.data_dir)).close)
                    await asyncio.to_thread(engines.prepare_database, self._settings)
                sessions = [Session(engine, self._settings, self._clock) for _ in range(1 + _READERS)]
                threads = [
                    await held.enter_async_context(aclosing(ConnectionThread(each))) for each in sessions
                ]
                await threads[0].run(migrations.upgrade, sessions[0])
                self._threads, self._held = threads, held.pop_all()
                self._opened_in = os.getpid()
        finally:
            self._opening = None
        return threads


def _checkpoint_was_blocked(connection: Connection) -> bool:
    return bool(connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0])
