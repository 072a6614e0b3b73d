"""Several queries for one question, and their hits as one list."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import islice

from memory_plugin.model import metrics
from memory_plugin.model.errors import MemoryPluginError
from memory_plugin.recall.results import Hit

type Plan = Callable[[str], Awaitable[Sequence[str]]]
"""Asks a model for the searches that would answer a message."""

LOCK_TIMEOUT = 3  # seconds
_MAX_QUERIES = 3
_DEPTH = 50
_RANK_OFFSET = 2  # small, so that each query's best hit beats what all of them merely mention


async def sub_queries(plan: Plan, query: str) -> list[str]:
    """None, if the model is slow or fails: the plain query then stands alone."""
    try:
        async with asyncio.timeout(LOCK_TIMEOUT):
            planned = await plan(query)
    except TimeoutError as error:
        metrics.report_fault("The planner", error)
        return []
    except MemoryPluginError:  # the model's client has reported it
        return []
    return [each for each in dict.fromkeys(planned) if each.strip() and each != query][:_MAX_QUERIES]


def merged(lists: Sequence[Iterable[Hit]], depth: int = _DEPTH) -> Iterator[Hit]:
    """Scores of different queries do not compare, so several lists are reranked by reciprocal rank."""
    if len(lists) == 1:
        return iter(lists[0])
    parts: dict[int, dict[str, float]] = {}
    items = {}
    for number, hits in enumerate(lists, 1):
        for rank, hit in enumerate(islice(hits, depth)):
            items[hit.item.id] = hit.item
            parts.setdefault(hit.item.id, {})[f"query_{number}"] = 1 / (_RANK_OFFSET + rank)
    fused = (Hit(items[item_id], sum(each.values()), each.copy) for item_id, each in parts.items())
    return iter(sorted(fused, key=lambda hit: -hit.score))
