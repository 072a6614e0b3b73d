"""What the bot's owner stores for an agent, or for all agents. It belongs to no chat, and every chat may see it."""

import asyncio
from collections.abc import Mapping
from typing import Any

import orjson

from memory_plugin.erasure.purge import purge
from memory_plugin.model.errors import InputError
from memory_plugin.model.items import ALL_AGENTS, Item
from memory_plugin.model.limits import checked_id, checked_text
from memory_plugin.model.privacy import Reader
from memory_plugin.storage import knowledge
from memory_plugin.storage.writing import Content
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
        stored = await self._store.db.write(knowledge.add, owner, chunks, source, category)
        self._store.written.set()
        return stored

    async def items(self) -> list[Item]:
        """The agent's own chunks and those for all agents, oldest first."""
        return await self._store.db.read(knowledge.readable, self.reader)

    async def count(self, source_or_id: str, *, for_all_agents: bool = False) -> int:
        """How many chunks `remove` would erase."""
        owner = ALL_AGENTS if for_all_agents else self._agent
        return len(await self._store.db.read(knowledge.named, owner, str(source_or_id)))

    async def remove(self, source_or_id: str, *, for_all_agents: bool = False) -> int:
        """Erase all chunks from a source, or the one with that id, and the replies that repeat them."""
        owner = ALL_AGENTS if for_all_agents else self._agent
        count = await self._store.db.write(knowledge.remove, owner, str(source_or_id))
        await purge(self._store)
        return count


def _chunks(text: str, source: str | None, details: Mapping[str, Any]) -> dict[str, Content]:
    from semantic_text_splitter import MarkdownSplitter

    details = {**details, **({"source": source} if source else {})}
    try:
        return {
            knowledge.slot(source, chunk): Content(chunk, details=details)
            for chunk in MarkdownSplitter(CHUNK).chunks(text.replace("\r\n", "\n").replace("\r", "\n"))
        }
    except orjson.JSONEncodeError:
        raise InputError("the details beside the text must be plain JSON") from None
