"""How far memory has read in each chat. It lasts, so that a message is taken in once, under the rules of its day."""

import asyncio
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from cachetools import LRUCache
from xmtp import Conversation

from memory_plugin import StoreError
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.session import Transaction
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
            if await (await self._db()).read(state.get, self._began_key):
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
        saved = await (await self._db()).read(state.get, key, {})
        return self._loaded.setdefault(key, Bookmark(**saved))

    async def add(self, chat: Conversation, stored: Stored) -> None:
        """Nothing waits for the write: after a crash a few messages are recorded again, to no effect."""
        bookmark = self._unsaved[self._key(chat)] = await self.of(chat)
        bookmark.add(stored)
        if self._saving is None or self._saving.done():
            self._saving = self._account.tasks.start("Noting how far a chat was read", self._save())

    async def _save(self) -> None:
        db = await self._db()
        while self._unsaved:
            saving = {key: asdict(bookmark) for key, bookmark in self._unsaved.items()}
            await db.write(_put_all, saving)
            self._unsaved = {
                key: each for key, each in self._unsaved.items() if vars(each) != saving.get(key)
            }

    async def _pass_what_was_held(self) -> None:
        if self._held is not None:
            await (await self._db()).write(_put_once, self._began_key, self._held)
            self._held = None

    async def _db(self) -> Database:
        return (await self._account.memory()).store.db

    def _key(self, chat: Conversation) -> str:
        return f"xmtp bookmark {self._account.inbox_id} {key_of(chat)}"


def _put_once(tx: Transaction, flag: str, values: dict[str, Any]) -> None:
    if not state.get(tx, flag):
        _put_all(tx, {flag: True, **values})


def _put_all(tx: Transaction, values: dict[str, Any]) -> None:
    for key, value in values.items():
        state.put(tx, key, value)
