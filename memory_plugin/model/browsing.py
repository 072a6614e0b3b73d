"""What `Memory.browse` returns."""

from collections.abc import Mapping
from typing import NamedTuple

from memory_plugin.model.items import Chat, Item, Refusal


class ChatState(NamedTuple):
    """A chat's switches, and one person's standing in it."""

    chat: Chat | None = None  # None until something is stored or set there
    refusal: Refusal | None = None  # why the person is not remembered there
    blocked_at: float = 0.0
    blocked_until: float = 0.0


class Listing(NamedTuple):
    items: list[Item]
    chats: Mapping[int, Chat]  # their homes


class Speaker(NamedTuple):
    person: str
    name: str | None
    username: str | None


class ChatCounts(NamedTuple):
    messages: int
    learnt: int
    pending: int
    spam: int
