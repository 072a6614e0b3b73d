"""Running work so that its faults, or a store that hangs, neither break nor hold up the bot."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any

from memory_plugin.model import metrics

logger = logging.getLogger("memory_plugin")

TASK_TIMEOUT = 3.0
_TIMEOUT_WHILE_STUCK = 0.05


@contextmanager
def logging_faults(work: str, besides: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    try:
        yield
    except besides:
        raise
    except Exception as error:
        metrics.report_fault(work, error)


async def log_and_continue[T](work: str, call: Awaitable[T], *, timeout: float | None = 3) -> T | None:
    """The call's result; None after a fault or `timeout` seconds, either of which is logged as `work`'s."""
    with logging_faults(work):
        async with asyncio.timeout(timeout):
            return await call
    return None


class TaskRunner:
    """Runs jobs as tasks of their own, whose faults are logged and go no further."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._overdue: set[asyncio.Task[Any]] = set()
        self._repeating: dict[str, asyncio.Task[None]] = {}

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

    def repeat(
        self, work: str, job: Callable[[], Coroutine[Any, Any, object]], every: float
    ) -> asyncio.Task[None]:
        """Run a job now and then every so many seconds until `close`, unless one of that name runs already."""

        async def loop() -> None:
            while True:
                await asyncio.wait([self.start(work, job())])
                await asyncio.sleep(every)

        if work not in self._repeating or self._repeating[work].done():
            self._repeating[work] = asyncio.create_task(loop(), context=Context())
        return self._repeating[work]

    async def close(self) -> None:
        for task in self._repeating.values():
            task.cancel()
        self._repeating.clear()
        await self.wind_down(TASK_TIMEOUT)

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
