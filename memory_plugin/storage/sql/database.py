"""The database for async code: a whole transaction is one function, and one trip to a thread.

A trip costs more than a small statement, and a transaction that never awaits cannot be cancelled
half-way, nor hold the write lock while the event loop is busy elsewhere.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, Concatenate, cast

import aiosqlite
from sqlalchemy import Connection

from memory_plugin.errors import StoreError
from memory_plugin.settings import Settings
from memory_plugin.storage.sql import engines, locks, migrations
from memory_plugin.storage.sql.session import PATIENCE, Session, Transaction

_READERS = 3
_CHECKPOINT_PATIENCE = 300  # seconds; a running backup holds the log


class Lane(aiosqlite.Connection):
    """An aiosqlite connection thread that takes functions."""

    def __init__(self, session: Session) -> None:
        super().__init__(cast(Any, lambda: session), iter_chunk_size=1)
        self._thread.daemon = True  # a program that never closes its memory must still exit
        self.session = session
        self.waiting = 0

    async def run[T](self, work: Callable[[], T]) -> T:
        self.waiting += 1
        try:
            # aiosqlite logs what it runs, and a lambda's repr hides the arguments.
            return cast(T, await cast(Any, self)._execute(lambda: work()))
        finally:
            self.waiting -= 1


class Database:
    """Opens at its first use, also after `close`."""

    def __init__(self, settings: Settings, clock: Callable[[], float]) -> None:
        self.on_open: Callable[[], None] = lambda: None
        self._settings, self._clock = settings, clock
        self._lanes: list[Lane] = []
        self._held = AsyncExitStack()
        self._opening: asyncio.Task[list[Lane]] | None = None

    async def read[**P, T](
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        lane = min((self._lanes or await self._open())[1:], key=lambda lane: lane.waiting)
        return await lane.run(partial(lane.session.read, lambda tx: work(tx, *args, **kwargs)))

    async def write[**P, T](
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        lane = (self._lanes or await self._open())[0]
        return await lane.run(partial(lane.session.write, lambda tx: work(tx, *args, **kwargs)))

    async def bare[T](self, work: Callable[[Connection], T]) -> T:
        """Run `work` on the writer's connection, outside any transaction."""
        lane = (self._lanes or await self._open())[0]
        return await lane.run(partial(lane.session.bare, work))

    async def empty_log(self) -> None:
        """Move SQLite's write-ahead log into the database and cut it to nothing, old pages and all."""
        deadline = time.monotonic() + _CHECKPOINT_PATIENCE
        while not self._settings.database_url and await self.bare(_checkpoint_was_blocked):
            if time.monotonic() > deadline:
                raise StoreError(
                    "A reader holds the write-ahead log, so erased text is still in it. Try again."
                )
            await asyncio.sleep(0.02)

    async def open(self) -> None:
        if not self._lanes:
            await self._open()

    async def settle(self) -> None:
        """Wait for an opening that is under way."""
        if self._opening:
            await asyncio.wait([self._opening])

    async def close(self) -> None:
        await self.settle()
        self._lanes = []
        await asyncio.shield(self._held.pop_all().aclose())

    def hurry(self) -> None:
        """For a shutdown: all that is queued shares one wait for a locked or absent database."""
        for lane in self._lanes:
            lane.session.patient_until = time.monotonic() + PATIENCE / 4

    async def _open(self) -> list[Lane]:
        self._opening = self._opening or asyncio.create_task(self._connect())
        return await asyncio.shield(self._opening)

    async def _connect(self) -> list[Lane]:
        try:
            async with AsyncExitStack() as held:
                engine = await asyncio.to_thread(engines.open_engine, self._settings)
                if not self._settings.database_url:
                    held.callback((await asyncio.to_thread(locks.shared_use, self._settings.data_dir)).close)
                    await asyncio.to_thread(engines.prepare_database, self._settings)
                sessions = [Session(engine, self._settings, self._clock) for _ in range(1 + _READERS)]
                lanes = [cast(Lane, await held.enter_async_context(Lane(each))) for each in sessions]
                await lanes[0].run(partial(migrations.upgrade, sessions[0]))
                self._lanes, self._held = lanes, held.pop_all()
        finally:
            self._opening = None
        self.on_open()
        return lanes


def _checkpoint_was_blocked(connection: Connection) -> bool:
    return bool(connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0])
