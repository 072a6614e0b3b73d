"""Several queries for one question, and their hits as one list."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import islice

from memory_plugin.model import metrics
from memory_plugin.model.errors import MemoryPluginError
from memory_plugin.recall.results import Hit

type Plan = Callable[[str], Awaitable[Sequence[str]]]
"""Asks a model for the searches that would answer a message."""

TIMEOUT = 3  # seconds
_MAX_QUERIES = 3
_DEPTH = 50
_RANK_OFFSET = 2  # small, so that each query's best hit beats what all of them merely mention


async def sub_queries(plan: Plan, query: str) -> list[str]:
    """None, if the model is slow or fails: the plain query then stands alone."""
    try:
        async with asyncio.timeout(TIMEOUT):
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
    scores, best = defaultdict[int, float](float), dict[int, tuple[int, Hit]]()
    for hits in lists:
        for rank, hit in enumerate(islice(hits, depth)):
            scores[hit.item.id] += 1 / (_RANK_OFFSET + rank)
            if hit.item.id not in best or rank < best[hit.item.id][0]:
                best[hit.item.id] = rank, hit
    # Each keeps the score and the parts that it had where it did best.
    return (best[item_id][1] for item_id in sorted(scores, key=lambda item_id: -scores[item_id]))
