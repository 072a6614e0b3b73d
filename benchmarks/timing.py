"""Timing calls, and printing what was measured."""

import statistics
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence


async def milliseconds(call: Callable[..., Awaitable[object]], *arguments: object) -> float:
    began = time.perf_counter()
    await call(*arguments)
    return (time.perf_counter() - began) * 1000


def percentile(values: Sequence[float], rank: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    for row in (heading, ["---"] * len(heading), *rows):
        cells = (f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
