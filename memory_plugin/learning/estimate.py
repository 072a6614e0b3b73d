"""What learning from held history would cost, before any of it is sent."""

from dataclasses import dataclass
from math import ceil

from memory_plugin.learning.batches import MAX_BATCH
from memory_plugin.learning.jobs.summaries import micro_size
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import Notes, Summary
from memory_plugin.learning.transcript import BUDGET
from memory_plugin.storage import backlog
from memory_plugin.store import Store

_BYTES_PER_TOKEN = 3.5
_TIMES_SHOWN = 3  # in its batch, in a summary, and about once more as context or in a profile
_LADDER = 1.25  # summaries of all levels, for each micro
_MESSAGES_PER_OTHER_CALL = 70  # profiles, patterns and revisions
_NOTES_TOKENS, _DIGEST_TOKENS = 350, 150  # in a usual reply


@dataclass(frozen=True, slots=True)
class Estimate:
    messages: int
    calls: int
    tokens: int
    cost: float | None  # US dollars; None where litellm knows no price for the model
    days: int | None  # that llm_daily_calls spreads it over; None if that is 0


async def estimate(store: Store, model: LanguageModel, agent: str, chat_key: str | None) -> Estimate:
    held = await store.db.read(backlog.held, agent, chat_key)
    messages = sum(count for _, count, _ in held)
    batches = sum(ceil(max(count / MAX_BATCH, size / BUDGET)) for _, count, size in held)
    others = (
        int(sum(count // micro_size(place) * _LADDER for place, count, _ in held))
        + messages // _MESSAGES_PER_OTHER_CALL
    )
    prompts = batches * len(model.prompt(Notes.task)) + others * len(model.prompt(Summary.task))
    sent = round((prompts + _TIMES_SHOWN * sum(size for *_, size in held)) / _BYTES_PER_TOKEN)
    written = batches * _NOTES_TOKENS + others * _DIGEST_TOKENS
    cost = (
        await model.provider.litellm.price(sent, written)
        if model.provider.model is model.provider.litellm and messages
        else None
    )
    calls, cap = batches + others, store.settings.llm_daily_calls
    return Estimate(messages, calls, sent + written, cost, ceil(calls / cap) if cap else None)
