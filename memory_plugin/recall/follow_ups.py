"""Completes a question that leans on what was just said."""

from collections.abc import Sequence

from memory_plugin.model.items import BOT, Item, Kind
from memory_plugin.recall.query import Query
from memory_plugin.recall.results import Quote

_WITHIN = 30 * 60  # seconds
_MAX_CHARACTERS = 500
_MAX_STEPS = 3


def completed(query: Query, quoted: Quote | None, recent: Sequence[Item], speaker: str) -> str | None:
    """The query after the message that it replies to, or after the last thing said of substance."""
    if not query.is_follow_up:
        return None
    if quoted and quoted.text:
        return f"{quoted.text[:_MAX_CHARACTERS]} {query.text}"
    fresh = [
        item for item in recent if item.kind is Kind.MESSAGE and query.now - item.at.timestamp() < _WITHIN
    ]
    if recent and recent[0].author == BOT:  # the speaker's exchange with the bot goes on
        fresh = [item for item in fresh if item.author == speaker] or fresh
    said: list[str] = []
    for item in fresh[:_MAX_STEPS]:
        said.insert(0, item.text[:_MAX_CHARACTERS])
        if not Query.read(said[0], None, query.now).is_follow_up:
            break
    return " ".join([*said, query.text]) if said else None
