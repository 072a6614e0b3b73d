"""Several queries for one question, and their hits as one list."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import islice

from memory_plugin.index.candidates import Query
from memory_plugin.language.terms import words_of
from memory_plugin.model import metrics
from memory_plugin.model.errors import MemoryPluginError
from memory_plugin.model.items import BOT, Item
from memory_plugin.recall.results import Hit, Quote

type Plan = Callable[[str], Awaitable[Sequence[str]]]
"""Asks a model for the searches that would answer a message."""

TIMEOUT = 3  # seconds
_MAX_QUERIES = 3
_DEPTH = 50
_FEW_WORDS = 6  # a follow-up has no more, stop words aside
_FOLLOW_UP_WITHIN = 30 * 60  # seconds
_FOLLOWED_CHARACTERS, _FOLLOWED_MESSAGES = 500, 3
_RANK_OFFSET = 2  # small, so that each query's best hit beats what all of them merely mention


def is_follow_up(query: Query) -> bool:
    """Whether it leans on what was just said: "and where?", "how much is it?"."""
    return (query.intents.follow_up > 0.4 and len(query.words) <= _FEW_WORDS) or (
        not query.words and query.text.rstrip().endswith("?") and query.intents.small_talk < 1
    )


def completed(query: Query, quoted: Quote | None, recent: list[Item], speaker: str) -> str | None:
    """A follow-up after the message that it replies to, or after the last thing said of substance."""
    if quoted and quoted.text:
        return f"{quoted.text[:_FOLLOWED_CHARACTERS]} {query.text}"
    fresh = [
        item
        for item in recent
        if item.author != BOT and (query.now - item.at).total_seconds() < _FOLLOW_UP_WITHIN
    ]
    if recent and recent[0].author == BOT:  # the speaker's exchange with the bot goes on
        fresh = [item for item in fresh if item.author == speaker] or fresh
    said = [query.text]
    for item in fresh[:_FOLLOWED_MESSAGES]:
        said.insert(0, item.text[:_FOLLOWED_CHARACTERS])
        if len(words_of(said[0])) > 1:
            break
    return " ".join(said) if fresh else None


async def sub_queries(plan: Plan, query: str) -> list[str]:
    """None, if the model is slow or fails: the plain query then stands alone."""
    if not query.strip():
        return []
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
