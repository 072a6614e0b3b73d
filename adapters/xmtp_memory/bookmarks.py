"""How far memory has read in each chat. It is saved, so that a message from an opted-out time is not read again."""

import asyncio
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, cast

from cachetools import LRUCache
from xmtp import Conversation

from memory_plugin import ChatEvents, StoreError
from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import key_of
from xmtp_memory.native import Stored

_RECENT = 32  # how far out of order a message may arrive


@dataclass
class Bookmark:
    floor_ns: int = 0  # all that was sent up to this time has been read
    recent: dict[str, int] = field(default_factory=dict)  # and these: the start of an id, and its time

    @property
    def newest_ns(self) -> int:
        return max(self.recent.values(), default=self.floor_ns)

    def has_passed(self, stored: Stored) -> bool:
        return stored.sent_at_ns <= self.floor_ns or stored.id[:8].hex() in self.recent

    def add(self, stored: Stored) -> None:
        self.recent[stored.id[:8].hex()] = stored.sent_at_ns
        if len(self.recent) > _RECENT:
            oldest = min(self.recent, key=self.recent.__getitem__)
            self.floor_ns = max(self.floor_ns, self.recent.pop(oldest))


class Bookmarks:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._loaded: LRUCache[str, Bookmark] = LRUCache(2000)
        self._unsaved: dict[str, Bookmark] = {}
        self._saving: asyncio.Task[Any] | None = None
        self._began_key = f"xmtp began {account.inbox_id}"
        self._held: dict[str, Any] | None = None  # first bookmarks that the store has yet to take

    async def begin(self) -> None:
        """Call before any sync. What the SDK held before memory was added, nobody was told it would keep."""
        with suppress(StoreError):
            if await (await self._events()).load(self._began_key):
                return
        if self._held is None:
            chats = await self._account.client.conversations.list()
            self._held = {self._key(chat): asdict(Bookmark(await native.newest_ns(chat))) for chat in chats}
        await self._pass_what_was_held()

    async def of(self, chat: Conversation) -> Bookmark:
        await self._pass_what_was_held()
        key = self._key(chat)
        if bookmark := self._unsaved.get(key) or self._loaded.get(key):
            return bookmark
        saved = cast(dict[str, Any], await (await self._events()).load(key) or {})
        return self._loaded.setdefault(key, Bookmark(**saved))

    async def add(self, chat: Conversation, stored: Stored) -> None:
        """Nothing waits for the write: after a crash a few messages are recorded again, to no effect."""
        bookmark = self._unsaved[self._key(chat)] = await self.of(chat)
        bookmark.add(stored)
        if self._saving is None or self._saving.done():
            self._saving = self._account.tasks.start("Noting how far a chat was read", self._save())

    async def _save(self) -> None:
        events = await self._events()
        while self._unsaved:
            saving = {key: asdict(bookmark) for key, bookmark in self._unsaved.items()}
            await events.save(saving)
            self._unsaved = {
                key: each for key, each in self._unsaved.items() if vars(each) != saving.get(key)
            }

    async def _pass_what_was_held(self) -> None:
        if self._held is not None:
            if not await (events := await self._events()).load(self._began_key):
                await events.save({self._began_key: True, **self._held})
            self._held = None

    async def _events(self) -> ChatEvents:
        return (await self._account.memory()).events

    def _key(self, chat: Conversation) -> str:
        return f"xmtp bookmark {self._account.inbox_id} {key_of(chat)}"
