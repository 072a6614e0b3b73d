"""What platforms tell of a chat besides its messages. Every call is safe to repeat."""

from datetime import datetime, timedelta

from sqlalchemy import func, or_, select, update

from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.storage import chats, moving
from memory_plugin.storage.sql.schema import items, members
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

GRACE_AFTER_REMOVAL = timedelta(days=7)  # admins remove and re-add a bot just to change its privacy mode


class ChatEvents:
    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent

    async def member_joined(self, member: PlatformIdentity, at: datetime) -> None:
        await self._store.db.write(self._note_member, member, "joined_at", at.timestamp())

    async def member_left(self, member: PlatformIdentity, at: datetime) -> None:
        await self._store.db.write(self._note_member, member, "left_at", at.timestamp())

    async def moved(self, old: PlatformIdentity, new: PlatformIdentity) -> None:
        """The group goes on under another id, with its memory, settings, consents and blocks."""
        await self._store.db.write(moving.move, self._agent, old.home, new.home)

    async def bot_removed(self, chat: PlatformIdentity) -> None:
        """Its memory is erased after `GRACE_AFTER_REMOVAL`, unless the bot is added again."""
        await self._store.db.write(
            self._erase_at, chat, self._store.clock() + GRACE_AFTER_REMOVAL.total_seconds()
        )

    async def bot_added(self, chat: PlatformIdentity) -> None:
        await self._store.db.write(self._erase_at, chat, None)

    async def set_auto_delete(self, chat: PlatformIdentity, after: timedelta | None, since: datetime) -> None:
        """Messages sent from `since` on are erased when the platform's own timer deletes them."""
        await self._store.db.write(
            self._set_timer, chat, after.total_seconds() if after else None, since.timestamp()
        )

    def _note_member(self, tx: Transaction, member: PlatformIdentity, column: str, at: float) -> None:
        chat = chats.ensure(tx, self._agent, member)
        chats.ensure_member(tx, chat.id, member.person)
        here, noted = members.c.chat_id == chat.id, members.c[column]
        is_news = members.c.person == member.person, or_(noted.is_(None), noted < at)
        tx.execute(update(members).where(here, *is_news).values({column: at}))
        present = or_(members.c.left_at.is_(None), members.c.left_at <= members.c.joined_at)
        latest = tx.execute(select(func.max(members.c.joined_at)).where(here, present)).scalar()
        chats.change(tx, chat.id, joined_at=latest or 0)

    def _erase_at(self, tx: Transaction, identity: PlatformIdentity, when: float | None) -> None:
        if (chat := chats.find(tx, self._agent, identity.home)) and chat.key == identity.home:
            chats.change(tx, chat.id, erase_at=when)

    def _set_timer(
        self, tx: Transaction, identity: PlatformIdentity, seconds: float | None, since: float
    ) -> None:
        chat = chats.ensure(tx, self._agent, identity)
        chats.change(tx, chat.id, auto_delete=seconds)
        if seconds and seconds != chat.auto_delete:
            untimed = items.c.chat_id == chat.id, items.c.at >= since, items.c.expires_at.is_(None)
            tx.execute(update(items).where(*untimed).values(expires_at=items.c.at + seconds))
            chats.mark_changed(tx, [chat.id], shrunk=True)
