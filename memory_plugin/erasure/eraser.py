"""Forgetting. When a call returns, the text and all that came from it are gone from every file."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import delete, select, true

from memory_plugin.erasure.purge import purge
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import BOT, Chat
from memory_plugin.model.limits import checked_id
from memory_plugin.storage import chats, moving, removal
from memory_plugin.storage.sql import schema, state
from memory_plugin.storage.sql.schema import items, members, sources, votes
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store


class Eraser:
    """Each method returns how many items went. None checks who is asking."""

    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent

    async def person(self, identity: PlatformIdentity) -> int:
        """What they said in this chat, what was learnt about them there, and the bot's answers to them."""
        return await self._erase(
            lambda tx: erase_person(tx, chats.ensure(tx, self._agent, identity).id, identity.person, tx.now)
        )

    async def person_everywhere(self, person: str) -> int:
        """The same in every chat of this agent and of the agents that it is linked to."""
        agents = self._agent, *self._store.settings.agents_linked_to(self._agent)
        return await self._erase(
            lambda tx: sum(erase_everywhere(tx, agent, person, tx.now) for agent in agents)
        )

    async def message(self, identity: PlatformIdentity, message_id: str) -> int:
        """A message of the identity's chat. If it has not arrived yet, it never will."""
        return await self._erase(_erase_message, self._agent, identity, checked_id(message_id, "message_id"))

    async def item(self, item_id: int, *, with_evidence_by: str | None = None) -> int:
        """One item, and the messages of `with_evidence_by` that it cites, or the bot would still know."""
        return await self._erase(_erase_item, item_id, with_evidence_by)

    async def chat(self, key: str) -> int:
        """All of a chat's items. Its settings, consents and blocks stay."""
        return await self._erase(
            lambda tx: erase_chat(tx, chat.id, tx.now) if (chat := chats.find(tx, self._agent, key)) else 0
        )

    async def agent(self) -> int:
        """Every chat of this agent, and its own knowledge."""
        known: list[Chat] = await self._store.db.read(chats.of_agent, self._agent)
        erased = [await self._store.db.write(erase_chat, chat.id, self._store.clock()) for chat in known]
        await purge(self._store)
        return sum(erased)

    async def _erase(self, mark_deleted: Callable[..., int], *arguments: Any) -> int:
        count = await self._store.db.write(mark_deleted, *arguments)
        await purge(self._store)
        return count


def erase_person(tx: Transaction, chat_id: int, person: str, until: float) -> int:
    chats.change_member(tx, chat_id, person, erased_until=until)
    is_here = select(items.c.id).where(items.c.id == votes.c.item_id, items.c.chat_id == chat_id).exists()
    tx.execute(delete(votes).where(votes.c.person == person, is_here))
    ways = (
        [items.c.author == person],
        [items.c.subject == person, items.c.key.is_(None)],
        [items.c.subject == person, items.c.author == BOT],
    )
    return sum(removal.erase(tx, items.c.chat_id == chat_id, *way) for way in ways)


def erase_everywhere(tx: Transaction, agent: str, person: str, until: float) -> int:
    state.put(tx, everywhere_key(agent, person), until)
    theirs = select(members.c.chat_id).where(members.c.person == person)
    about_them = select(items.c.chat_id).where(items.c.key.is_(None), items.c.subject == person)
    chosen = schema.chats.c.agent == agent, schema.chats.c.id.in_(theirs.union(about_them))
    chat_ids = tx.execute(select(schema.chats.c.id).where(*chosen)).scalars().all()
    return sum(erase_person(tx, chat_id, person, until) for chat_id in chat_ids)


def everywhere_key(agent: str, person: str) -> str:
    """In `state`: the time up to which no import, of any chat, brings back this person's words."""
    return f"erased {agent} {person}"


def erase_chat(tx: Transaction, chat_id: int, until: float) -> int:
    chats.change(tx, chat_id, erased_until=until, erase_at=None)
    return removal.erase(tx, items.c.chat_id == chat_id)


def _erase_message(tx: Transaction, agent: str, identity: PlatformIdentity, message_id: str) -> int:
    chat = chats.ensure(tx, agent, identity)
    key = moving.key_from(chat, identity.chat, message_id)
    removal.add_tombstones(tx, chat.id, {key})
    return removal.erase(tx, items.c.chat_id == chat.id, items.c.key == key)


def _erase_item(tx: Transaction, item_id: int, with_evidence_by: str | None) -> int:
    cited = select(sources.c.source_id).where(sources.c.item_id == item_id, sources.c.cited == true())
    evidence = items.c.id.in_(cited), items.c.author == with_evidence_by
    erased = removal.erase(tx, items.c.id == item_id)
    return erased + (removal.erase(tx, *evidence) if with_evidence_by else 0)
