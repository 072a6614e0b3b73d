"""For adapters: a memory fault, or a store that hangs, must never break or hold up the bot."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

from memory_plugin.model import metrics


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
