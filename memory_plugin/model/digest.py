"""What happened in a chat while someone was away."""

from dataclasses import dataclass
from datetime import datetime

from memory_plugin.model.items import Item


@dataclass(frozen=True, slots=True)
class DigestPoint:
    text: str
    thread_id: str | None  # the forum topic
    sources: list[Item]  # at least one message, oldest first


@dataclass(frozen=True, slots=True)
class Digest:
    points: list[DigestPoint]  # those of one forum topic stand together
    since: datetime | None
    messages: int  # how many there were in that time
    read: list[Item]  # all that went into the points
    by_model: bool
