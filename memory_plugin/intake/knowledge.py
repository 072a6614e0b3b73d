"""What the bot's owner stores for an agent, or for all agents. It belongs to no chat, and every chat may see it."""

import asyncio
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import orjson

from memory_plugin.erasure.purge import purge
from memory_plugin.model import privacy
from memory_plugin.model.errors import InputError
from memory_plugin.model.items import ALL_AGENTS, KNOWLEDGE, Item, Kind
from memory_plugin.model.limits import checked_id, checked_text
from memory_plugin.model.privacy import Reader
from memory_plugin.storage import audiences, chats, lookup, reading, removal, writing
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content, NewItem
from memory_plugin.store import Store

CHUNK = 800  # characters; about as much as the default embedder reads


class Knowledge:
    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent
        self.reader = Reader(agent, None, None)  # with no chat, it is granted knowledge alone

    async def add(
        self,
        text: str,
        *,
        source: str | None = None,
        for_all_agents: bool = False,
        category: str | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> list[Item]:
        """Store a text in chunks, each once, and return them. It replaces the last text from that `source`."""
        if not checked_text(text).strip():
            raise InputError("the text to store is empty")
        source = None if source is None else checked_id(source, "source")
        category = None if category is None else checked_id(category, "category")
        chunks = await asyncio.to_thread(_chunks, checked_text(text), source, details or {})
        owner = ALL_AGENTS if for_all_agents else self._agent
        stored = await self._store.db.write(_store, owner, chunks, source, category)
        self._store.written.set()
        return stored

    async def items(self) -> list[Item]:
        """The agent's own chunks and those for all agents, oldest first."""
        return await self._store.db.read(lambda tx: reading.find(tx, audiences.of(tx, self.reader).grants))

    async def remove(self, source_or_id: str, *, for_all_agents: bool = False) -> int:
        """Erase all chunks from a source, or the one with that id, and the replies that repeat them."""
        owner = ALL_AGENTS if for_all_agents else self._agent
        count = await self._store.db.write(_remove, owner, str(source_or_id))
        await purge(self._store)
        return count


def _chunks(text: str, source: str | None, details: Mapping[str, Any]) -> dict[str, Content]:
    """By slot. A chunk that two sources share is kept for each, so that it outlives either."""
    from semantic_text_splitter import MarkdownSplitter

    details = {**details, **({"source": source} if source else {})}
    try:
        return {
            _slot_prefix(source) + sha256(chunk.encode()).hexdigest()[:32]: Content(chunk, details=details)
            for chunk in MarkdownSplitter(CHUNK).chunks(text.replace("\r\n", "\n"))
        }
    except orjson.JSONEncodeError:
        raise InputError("the details beside the text must be plain JSON") from None


def _store(
    tx: Transaction, owner: str, chunks: dict[str, Content], source: str | None, category: str | None
) -> list[Item]:
    home = chats.ensure_knowledge(tx, owner)
    held = lookup.by_slots(tx, home.id, chunks)
    if source:
        earlier = lookup.slots_under(tx, home.id, _slot_prefix(source))
        removal.delete_learnt_from(tx, outdated := [earlier[slot] for slot in earlier.keys() - chunks.keys()])
        removal.hide(tx, outdated)
    new = {
        slot: NewItem(content, Kind.KNOWLEDGE, tx.now, {"slot": slot, "category": category})
        for slot, content in chunks.items()
        if slot not in held
    }
    held |= zip(new, writing.add(tx, home.id, list(new.values())), strict=True)
    return reading.by_ids(tx, privacy.owners_view([home]), [held[slot] for slot in chunks])


def _remove(tx: Transaction, owner: str, source_or_id: str) -> int:
    if (home := chats.find(tx, owner, KNOWLEDGE)) is None:
        return 0
    ids: Sequence[int] = list(lookup.slots_under(tx, home.id, _slot_prefix(source_or_id)).values())
    if not ids and source_or_id.isdecimal() and len(source_or_id) < 16:
        ids = [int(source_or_id)]
    return removal.erase(tx, items.c.chat_id == home.id, one_of(items.c.id, ids))


def _slot_prefix(source: str | None) -> str:
    return sha256((source or "").encode(errors="replace")).hexdigest()[:16]
