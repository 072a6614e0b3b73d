"""The model's part in recall's optional planner."""

import asyncio

from memory_plugin.learning.model import LanguageModel, ModelUnavailable
from memory_plugin.learning.schemas import Searches

_MAX_CHARACTERS = 2000
_FIRST_PAUSE = 60  # seconds


async def plan_searches(model: LanguageModel, message: str) -> list[str]:
    """The caller cancels a slow call. From the second in a row the planner rests, twice as long each time."""
    breaker, clock = model.provider.planner_breaker, model.provider.store.clock
    if breaker.is_open(clock()):
        raise ModelUnavailable("The model is too slow for the planner, which rests for a while.")
    try:
        searches = await model.ask(Searches, message[:_MAX_CHARACTERS])
    except asyncio.CancelledError:
        breaker.failed(clock(), breaker.failures and _FIRST_PAUSE * 2 ** min(breaker.failures - 1, 10))
        raise
    breaker.failures = 0
    return searches.queries
