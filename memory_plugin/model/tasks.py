"""Work that must neither break nor hold up the bot's handlers."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from memory_plugin.model.faults import log_and_continue

logger = logging.getLogger("memory_plugin")

TASK_TIMEOUT = 3.0
_TIMEOUT_WHILE_STUCK = 0.05


class TaskRunner:
    """Runs jobs as tasks of their own, whose faults are logged and go no further."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._overdue: set[asyncio.Task[Any]] = set()

    def start[T](self, work: str, job: Coroutine[Any, Any, T]) -> asyncio.Task[T | None]:
        task = asyncio.create_task(log_and_continue(work, job, timeout=None), name=work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: job.close())  # in case it is cancelled before it starts
        return task

    async def finish[T](self, work: str, job: Coroutine[Any, Any, T]) -> T | None:
        return await self.wait_briefly(self.start(work, job))

    async def wait_briefly[T](self, task: asyncio.Task[T | None]) -> T | None:
        """The job's result, or None if it fails or is slow.

        A slow job goes on alone, as does one whose caller is cancelled. While one is stuck, callers
        hardly wait for the next.
        """
        timeout = _TIMEOUT_WHILE_STUCK if self._overdue else TASK_TIMEOUT
        await asyncio.wait([task], timeout=timeout)
        if task.done():
            return None if task.cancelled() else task.result()
        if not self._overdue:
            logger.warning("%s is slow; handlers go on without waiting for it.", task.get_name())
        self._overdue.add(task)
        task.add_done_callback(self._overdue.discard)
        return None

    async def idle(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def wind_down(self, seconds: float) -> None:
        """Let the jobs go on for that long, and cancel the rest."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.idle()
        await self.cancel()

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await self.idle()
