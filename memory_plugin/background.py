"""The work that goes on beside the bot. Of the processes that share a store, the leader does it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from typing import NamedTuple

from memory_plugin.model import metrics
from memory_plugin.store import Store

_LONGEST_PAUSE = 60  # seconds between tries at a periodic that keeps failing
_LET_THE_HANDLER_GO_FIRST = 0.05


class PeriodicTask(NamedTuple):
    name: str
    run: Callable[[], Awaitable[object]]  # is called again at once while it returns something true
    every: float  # seconds
    after_writes: bool = False  # also soon after this process records something
    leader_only: bool = True


class Background:
    def __init__(self, store: Store, periodic_tasks: list[PeriodicTask]) -> None:
        self._store, self._periodic_tasks = store, periodic_tasks
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        if self._tasks:
            return
        self._store.leadership.runs_background = True
        self._store.embeddings.start_loading()
        # An empty context, or the tasks would keep alive whichever update happened to open the store.
        self._tasks = [
            asyncio.create_task(self._repeat(periodic), context=Context())
            for periodic in self._periodic_tasks
        ]

    async def stop(self) -> None:
        tasks, self._tasks = self._tasks, []
        await asyncio.gather(*(task for task in tasks if task.cancel()), return_exceptions=True)

    async def _repeat(self, periodic: PeriodicTask) -> None:
        failures = 0
        while True:
            try:
                leads = not periodic.leader_only or await self._store.leadership.take()
                if leads and await periodic.run():
                    failures = 0
                    continue
            except Exception as error:
                metrics.report_fault(periodic.name, error)
                failures += 1
                await asyncio.sleep(min(2**failures, _LONGEST_PAUSE))
            else:
                failures = 0
                await self._rest(periodic, periodic.every if leads else 1)

    async def _rest(self, periodic: PeriodicTask, seconds: float) -> None:
        if not periodic.after_writes:
            await asyncio.sleep(seconds)
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._store.written.wait()
        await asyncio.sleep(_LET_THE_HANDLER_GO_FIRST)
        self._store.written.clear()
