"""For adapters: a memory fault, or a store that hangs, must never break or hold up the bot."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

from memory_plugin import metrics


@contextmanager
def logging_faults(work: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        metrics.report_fault(work, error)


async def survive[T](work: str, call: Awaitable[T], *, patience: float | None = 3) -> T | None:
    """The call's result; None after a fault or `patience` seconds, either of which is logged as `work`'s."""
    with logging_faults(work):
        async with asyncio.timeout(patience):
            return await call
    return None
