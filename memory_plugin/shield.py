"""For adapters: a memory fault, or a store that hangs, must never break or hold up the bot."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from memory_plugin import metrics

T = TypeVar("T")


async def survive(work: str, call: Awaitable[T], *, patience: float | None = 3) -> T | None:
    """The call's result; None after a fault or `patience` seconds, either of which is logged as `work`'s."""
    try:
        async with asyncio.timeout(patience):
            return await call
    except Exception as error:
        metrics.report_fault(work, error)
        return None
