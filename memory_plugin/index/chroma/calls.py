"""Runs Chroma's blocking calls in threads, and knows when none is running."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from memory_plugin.model.errors import StoreError, describe

_THREADS = ThreadPoolExecutor(4, "memory-chroma")


class ChromaError(StoreError):
    """Chroma failed. Reads use the database's own vectors until it is back."""


class Calls:
    def __init__(self) -> None:
        self._running: set[asyncio.Future[Any]] = set()
        self._alone: asyncio.Event | None = None

    async def __call__[T](self, work: Callable[..., T], *arguments: Any) -> T:
        await self.turn()
        return await self._start(work, *arguments)

    async def turn(self) -> None:
        """Wait out a call that runs alone."""
        while self._alone:
            await self._alone.wait()

    async def alone[T](self, work: Callable[[], T]) -> T:
        """After the calls that are running, and before any that come."""
        self._alone = alone = asyncio.Event()
        try:
            while self._running:
                await asyncio.wait(self._running)
            return await self._start(work)
        finally:
            self._alone = None
            alone.set()

    async def _start[T](self, work: Callable[..., T], *arguments: Any) -> T:
        call = asyncio.get_running_loop().run_in_executor(_THREADS, _guarded, work, *arguments)
        self._running.add(call)
        call.add_done_callback(self._running.discard)
        outcome = await asyncio.shield(call)
        if isinstance(outcome, ChromaError):
            raise outcome
        return outcome


def _guarded[T](work: Callable[..., T], *arguments: Any) -> T | ChromaError:
    """Returns its fault, as the caller may have stopped waiting."""
    try:
        return work(*arguments)
    except Exception as error:
        return ChromaError(f"Chroma failed ({describe(error)}); recall goes on without it.")
