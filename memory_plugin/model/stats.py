"""An agent's totals, backlog, spend and faults."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Stats:
    agent: str
    messages: int  # the whole log, the bot's replies and spam included
    chats: int
    by_kind: dict[str, int]
    spam: int
    pending: int  # messages not yet learnt from
    held: int  # imported messages, which go to the model only once released
    unembedded: int  # items that are found by their words alone so far
    archived: int  # items whose vectors are in Chroma
    embedder_fault: str | None
    llm_calls: int
    llm_tokens: int
    llm_cost: float  # US dollars, by litellm's price list
    llm_faults: int
    llm_dropped_notes: int = 0  # what the model wrote and the local checks refused
    last_llm_fault: str | None
    jobs: dict[str, Any]
