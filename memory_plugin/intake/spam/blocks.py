"""Looking at spam scores and lifting blocks. Nothing here checks who is asking."""

from dataclasses import dataclass
from datetime import datetime

from memory_plugin.intake.spam.check import EXEMPT_UNTIL
from memory_plugin.intake.spam.score import BLOCK_THRESHOLD, SpamScore
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.storage import chats, marks, spam
from memory_plugin.storage.rows import moment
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
        found = await self._store.db.read(spam.scores, self._agent, chat, person)
        scores, now = [SpamScore.of(each.member) for each in found], self._store.clock()
        return SpamStatus(
            max((score.score(now) for score in scores), default=0.0),
            any(score.is_blocked(now) for score in scores),
            sum(score.spam_count for score in scores),
        )

    async def blocked(self, chat: str | None = None) -> list[Block]:
        return [
            Block(person, key, moment(member.blocked_until), member.spam_score)
            for person, _, key, member in await self._store.db.read(spam.scores, self._agent, chat, None)
        ]

    async def unblock(self, person: str, chat: str | None = None) -> bool:
        """Clear the person's score, and bring back what their last block hid, even if it has run out.

        Returns whether they were still blocked.
        """
        return await self._store.db.write(self._unblock, person, chat)

    async def exempt(self, moderator: PlatformIdentity) -> None:
        """Lift any block, and allow none for a while."""

        def change(tx: Transaction) -> None:
            chat = chats.ensure(tx, self._agent, moderator)
            marks.put(tx, chat.id, moderator.person, EXEMPT_UNTIL, tx.now + EXEMPTION_SECONDS)
            self._unblock(tx, moderator.person, chat.key)

        await self._store.db.write(change)

    def _unblock(self, tx: Transaction, person: str, chat: str | None) -> bool:
        found = spam.scores(tx, self._agent, chat, person)
        for each in found:
            spam.show_blocked(tx, each.chat_id, person, each.member.blocked_until)
            chats.change_member(tx, each.chat_id, person, spam_score=0, blocked_until=0, block_count=0)
        return any(each.member.blocked_until > tx.now for each in found)
