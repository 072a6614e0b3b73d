"""What the bot was shown, kept until its reply is recorded: the reply derives from all of it."""

import time
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Self

from cachetools import LRUCache

from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Item
from memory_plugin.model.unrecorded import is_off_the_record

_KEPT_PER_CHAT = 8
_KEPT_ITEMS = 20_000  # over all chats
_QUEUE_SECONDS = 600  # reads this long before a chat's latest may still be waiting for their reply


@dataclass(eq=False)
class Reads:
    """All that was read for one message or, outside a handler, by one call."""

    message_ids: list[str] = field(default_factory=list)  # what it was read for
    reader: PlatformIdentity | None = None  # whom it was first read for
    asked: str = ""  # the message's text, as it was then
    items: dict[int, Item] = field(default_factory=dict)
    matches: set[int] = field(default_factory=set)  # the items that a query found; the rest is background
    recalled: dict[int, None] = field(default_factory=dict)  # those that feedback on the reply adjusts
    at: float = field(default_factory=time.monotonic)
    is_open: bool = False  # its handler is running, and further reads join it
    awaits_reply: bool = True

    def add(self, items: Iterable[Item], matches: Iterable[int] = (), recalled: Iterable[int] = ()) -> Self:
        self.items.update((item.id, item) for item in items)
        self.matches.update(matches)
        self.recalled.update(dict.fromkeys(recalled))
        return self

    @classmethod
    def union(cls, parts: Iterable[Self]) -> Self:
        whole = cls()
        for part in parts:
            whole.add(part.items.values(), part.matches, part.recalled)
            whole.message_ids += part.message_ids
            whole.asked += f"\n{part.asked}"
        return whole


current_reads: ContextVar[Reads | None] = ContextVar("current_reads", default=None)


class RecentReads:
    """One process's latest reads in each chat, for replies that are sent outside a handler."""

    def __init__(self) -> None:
        self._by_chat = LRUCache[tuple[str, str | None], list[Reads]](_KEPT_ITEMS, getsizeof=_size)

    def note(self, agent: str, reader: PlatformIdentity, read: Reads) -> None:
        if (running := current_reads.get()) and running.is_open:
            read = running.add(read.items.values(), read.matches, read.recalled)
        elif is_off_the_record.get():  # as in a command, whose answer is not stored
            return
        read.reader, chat = read.reader or reader, reader.chat
        kept = [each for each in self._by_chat.get((agent, chat), ()) if each is not read]
        if read.awaits_reply and _size(kept := [*kept[1 - _KEPT_PER_CHAT :], read]) <= _KEPT_ITEMS:
            self._by_chat[agent, chat] = kept

    def awaiting_reply(self, agent: str, chat: str | None, answers: str | None) -> PlatformIdentity | None:
        """Whom a reply outside a handler most likely answers."""
        kept = self._by_chat.get((agent, chat), [])
        own = [each for each in kept if answers in each.message_ids]
        lately = [each for each in kept if each.at > time.monotonic() - _QUEUE_SECONDS]
        return next((each.reader for each in own or reversed(lately)), None)

    def behind_reply(self, agent: str, chat: str | None, answers: str | None, given: Reads | None) -> Reads:
        """All that a reply may have been written from."""
        running = current_reads.get()
        parts = [each for each in (given, running) if each]
        if not (given or (running and running.is_open)):
            parts += self._waiting(agent, chat, answers)
        elif given:
            self._waiting(agent, chat, answers)  # they have had their reply
        return Reads.union(parts)

    def _waiting(self, agent: str, chat: str | None, answers: str | None) -> list[Reads]:
        """The reads for the message that a reply answers. Without one it could answer any, so all count."""
        if not (kept := self._by_chat.get((agent, chat))):
            return []
        waiting = [each for each in kept if each.awaits_reply and each.at > kept[-1].at - _QUEUE_SECONDS]
        for_messages = [each for each in waiting if each.message_ids]
        loose = [each for each in waiting if not each.message_ids]
        own = [each for each in kept if answers in each.message_ids]
        for each in (*(own or for_messages[:1]), *loose):
            each.awaits_reply = False
        return [*own, *loose] if own else [*waiting, kept[-1]]


def _size(kept: list[Reads]) -> int:
    return sum(len(each.items) + 1 for each in kept)
