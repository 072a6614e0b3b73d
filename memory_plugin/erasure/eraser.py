"""Forgetting. When a call returns, the text and all that came from it are gone from every file."""

from collections.abc import Awaitable, Callable
from datetime import timedelta

from memory_plugin.erasure.purge import purge
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import ALL_AGENTS
from memory_plugin.model.limits import checked_id
from memory_plugin.storage import chats, erasing
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store


class Eraser:
    """Each erasure returns how many items went. None checks who is asking.

    The `count_` calls erase nothing. They leave out what would go along, such as replies to other people.
    """

    def __init__(self, store: Store, agent: str, commit_queued: Callable[[], Awaitable[None]]) -> None:
        self._store, self._db, self._agent, self._commit_queued = store, store.db, agent, commit_queued
        self._with_linked = [agent, *store.settings.agents_linked_to(agent)]

    async def person(self, identity: PlatformIdentity) -> int:
        """What they said in this chat, what was learnt about them there, and the replies that were shown it."""
        await self._commit_queued()
        return await self._erase(
            lambda tx: erasing.erase_person(
                tx, chats.ensure(tx, self._agent, identity).id, identity.person, tx.now
            )
        )

    async def person_everywhere(self, person: str) -> int:
        """The same in every chat of this agent and of the agents that it is linked to."""
        await self._commit_queued()
        return await self._erase(
            lambda tx: sum(erasing.erase_everywhere(tx, each, person, tx.now) for each in self._with_linked)
        )

    async def message(self, identity: PlatformIdentity, message_id: str) -> int:
        """A message of the identity's chat. If it has not arrived yet, it never will."""
        key = checked_id(message_id, "message_id")
        return await self._erase(lambda tx: erasing.erase_message(tx, self._agent, identity, key))

    async def keep_out(self, identity: PlatformIdentity, message_id: str) -> None:
        """A message that was not stored never will be, nor will an answer to it. One that is stored stays."""
        await self._db.write(erasing.keep_out, self._agent, identity, checked_id(message_id, "message_id"))

    async def item(self, item_id: int, *, with_evidence_by: str | None = None) -> int:
        """One item, and the messages of `with_evidence_by` that it cites, or the bot would still know.

        It must be this agent's, a linked agent's, or knowledge for all agents.
        """
        agents = [*self._with_linked, ALL_AGENTS]
        return await self._erase(lambda tx: erasing.erase_item(tx, agents, item_id, with_evidence_by))

    async def chat(self, key: str) -> int:
        """All of a chat's items. Its settings, consents and blocks stay."""
        return await self._chats(key)

    async def agent(self) -> int:
        """Every chat of this agent, and its own knowledge."""
        return await self._chats(None)

    async def count_person(self, identity: PlatformIdentity) -> int:
        return await self._db.read(erasing.count, await self._chat_ids(identity.home), identity.person)

    async def count_person_everywhere(self, person: str) -> int:
        chat_ids = await self._db.read(erasing.chats_with, self._with_linked, person)
        return await self._db.read(erasing.count, chat_ids, person)

    async def count_chat(self, key: str, *, older_than: timedelta | None = None) -> int:
        """With `older_than`, what such a retention would erase now."""
        before = None if older_than is None else self._store.clock() - older_than.total_seconds()
        return await self._db.read(erasing.count, await self._chat_ids(key), before=before)

    async def count_agent(self) -> int:
        return await self._db.read(erasing.count, await self._chat_ids(None))

    async def erased_messages(self, platform: str, after: int) -> tuple[int, list[str]]:
        """For a platform that keeps copies: the ids of the messages erased since the position `after` (at first
        -1), and the position to ask from next time."""
        return await self._db.read(erasing.erased_messages, self._agent, platform, after)

    async def _chats(self, key: str | None) -> int:
        await self._commit_queued()
        now = self._store.clock()
        erased = [await self._db.write(erasing.erase_chat, each, now) for each in await self._chat_ids(key)]
        return sum(erased) + await purge(self._store)

    async def _chat_ids(self, key: str | None) -> list[int]:
        if key is None:
            return [chat.id for chat in await self._db.read(chats.of_agent, self._agent)]
        return [chat.id] if (chat := await self._db.read(chats.find, self._agent, key)) else []

    async def _erase(self, mark: Callable[[Transaction], int]) -> int:
        return await self._db.write(mark) + await purge(self._store)
