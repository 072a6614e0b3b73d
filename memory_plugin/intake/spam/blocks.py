"""Looking at spam scores and lifting blocks. Nothing here checks who is asking."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, select, update

from memory_plugin.intake.spam.check import EXEMPT_UNTIL
from memory_plugin.intake.spam.score import BLOCK_THRESHOLD, SpamScore
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.storage import chats, marks
from memory_plugin.storage.chats import Member
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.schema import members
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

EXEMPTION_SECONDS = 3600


@dataclass(frozen=True)
class Block:
    person: str
    chat: str
    until: datetime
    spam_score: float


@dataclass(frozen=True)
class SpamStatus:
    spam_score: float
    is_blocked: bool
    total_spam_count: int
    block_threshold: float = BLOCK_THRESHOLD


class Blocks:
    """People and chats are named by their keys. Without a chat, a call covers all of the agent's."""

    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent

    async def status(self, person: str, chat: str | None = None) -> SpamStatus:
        rows = await self._store.db.read(self._standings, chat, members.c.person == person)
        standings, now = [standing for *_, standing in rows], self._store.clock()
        return SpamStatus(
            max((standing.score(now) for standing in standings), default=0.0),
            any(standing.is_blocked(now) for standing in standings),
            sum(standing.spam_count for standing in standings),
        )

    async def blocked(self, chat: str | None = None) -> list[Block]:
        rows = await self._store.db.read(self._standings, chat, members.c.blocked_until > self._store.clock())
        return [Block(person, key, moment(each.blocked_until), each.spam_score) for person, key, each in rows]

    async def unblock(self, person: str, chat: str | None = None) -> bool:
        """Clear the person's score, and return whether they were blocked."""
        return await self._store.db.write(self._unblock, person, chat)

    async def exempt(self, moderator: PlatformIdentity) -> None:
        """Lift any block, and allow none for a while."""

        def change(tx: Transaction) -> None:
            chat = chats.ensure(tx, self._agent, moderator)
            marks.put(tx, chat.id, moderator.person, EXEMPT_UNTIL, tx.now + EXEMPTION_SECONDS)
            self._unblock(tx, moderator.person, chat.key)

        await self._store.db.write(change)

    def _unblock(self, tx: Transaction, person: str, chat: str | None) -> bool:
        theirs = members.c.person == person
        was_blocked = bool(self._standings(tx, chat, theirs, members.c.blocked_until > tx.now))
        chosen = members.c.chat_id.in_(select(schema.chats.c.id).where(self._among(tx, chat)))
        tx.execute(update(members).where(theirs, chosen).values(spam_score=0, blocked_until=0, block_count=0))
        return was_blocked

    def _standings(
        self, tx: Transaction, chat: str | None, *conditions: ColumnElement[bool]
    ) -> list[tuple[str, str, SpamScore]]:
        query = (
            select(members.c.person, schema.chats.c.key, *members.c[Member._fields])
            .join_from(members, schema.chats, members.c.chat_id == schema.chats.c.id)
            .where(self._among(tx, chat), *conditions)
            .order_by(members.c.blocked_until)
        )
        return [(person, key, SpamScore.of(Member(*rest))) for person, key, *rest in tx.execute(query)]

    def _among(self, tx: Transaction, chat: str | None) -> ColumnElement[bool]:
        if chat is None:
            return schema.chats.c.agent == self._agent
        found = chats.find(tx, self._agent, chat)
        return schema.chats.c.id == (found.id if found else None)
