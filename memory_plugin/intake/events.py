"""What platforms tell of a chat besides its messages. Every call is safe to repeat."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from pydantic import JsonValue

from memory_plugin.erasure.purge import purge
from memory_plugin.model.identity import PlatformIdentity, identity_of_chat
from memory_plugin.model.limits import GRACE_AFTER_REMOVAL, checked_text
from memory_plugin.storage import chat_events, chats, erasing, moving
from memory_plugin.storage.chat_events import Stay
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store


class ChatEvents:
    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._db, self._agent = store, store.db, agent

    async def member_joined(self, member: PlatformIdentity, at: datetime) -> None:
        await self._db.write(chat_events.note_member, self._agent, member, "joined_at", at.timestamp())

    async def member_left(self, member: PlatformIdentity, at: datetime) -> None:
        await self._db.write(chat_events.note_member, self._agent, member, "left_at", at.timestamp())

    async def member_seen(self, member: PlatformIdentity) -> None:
        """For an update that is not recorded. Where no join is known, the first sight of a person counts."""

        def note(tx: Transaction) -> None:
            chat = chats.ensure(tx, self._agent, member)
            chats.note_seen(tx, chat, member, chats.ensure_member(tx, chat.id, member.person), tx.now)

        await self._db.write(note)

    async def stays(self, chat: PlatformIdentity) -> dict[str, Stay]:
        """For each person whose join is known: when it was, and whether they are still there."""
        return await self._db.read(chat_events.latest_stays, self._agent, chat.home)

    async def moved(self, old: PlatformIdentity, new: PlatformIdentity) -> None:
        """The group goes on under another id, with its memory, settings, consents and blocks."""
        await self._db.write(moving.move, self._agent, old.home, new.home)

    async def topic_named(self, topic: PlatformIdentity, name: str) -> None:
        """The name of the identity's thread, such as a forum topic."""
        thread_id, name = str(topic.thread_id), checked_text(name, "name")
        await self._db.write(
            lambda tx: chats.name_topic(tx, chats.ensure(tx, self._agent, topic), thread_id, name)
        )

    async def bot_removed(self, chat: PlatformIdentity) -> None:
        """Its memory is erased after `GRACE_AFTER_REMOVAL`, unless the bot is added again or gets a message."""
        when = self._store.clock() + GRACE_AFTER_REMOVAL.total_seconds()
        await self._db.write(chat_events.schedule_erasure, self._agent, chat, when)

    async def bot_added(self, chat: PlatformIdentity) -> None:
        await self._db.write(chat_events.schedule_erasure, self._agent, chat, None)

    async def set_auto_delete(self, chat: PlatformIdentity, after: timedelta | None, since: datetime) -> None:
        """Messages sent from `since` on are erased when the platform's own timer deletes them."""
        await self._db.write(
            lambda tx: chat_events.set_timer(
                tx, chats.ensure(tx, self._agent, chat), _seconds(after), since.timestamp()
            )
        )

    async def set_hides_history(self, chat: PlatformIdentity, hides: bool | None) -> None:
        """Whether the platform keeps this group's past from people who join later.

        With None, for a platform that has yet to be asked, what was last known stays, and otherwise it does.
        """

        def note(tx: Transaction) -> None:
            known = chats.ensure(tx, self._agent, chat)
            chats.change(tx, known.id, hides_history=known.hides_history != 0 if hides is None else hides)

        await self._db.write(note)

    async def to_ask_about(self, platform: str) -> list[PlatformIdentity]:
        """For an adapter: chats whose erasure waits until it has asked the platform, and called one of the next two."""
        found = await self._db.read(chat_events.to_ask_about, self._agent, self._store.erasure_clock())
        return [each for chat in found if (each := identity_of_chat(chat.key)).platform == platform]

    async def found_present(
        self, chat: PlatformIdentity, timer: timedelta | None, since: datetime | None = None
    ) -> None:
        """The bot is in the chat, whose timer is this now. A timer that is new to us counts from `since`."""

        def note(tx: Transaction) -> None:
            known = chats.ensure(tx, self._agent, chat)
            # It changed at some time since we last knew. Of the messages between, the fewer are erased.
            is_longer = known.auto_delete and (_seconds(timer) or float("inf")) > known.auto_delete
            began = (is_longer and known.timer_checked_at) or (since.timestamp() if since else tx.now)
            chat_events.set_timer(tx, known, _seconds(timer), began)
            checked_at = int(tx.now) - 0.5  # messages are dated in whole seconds
            chats.change(tx, known.id, timer_checked_at=checked_at)
            if known.erase_at and known.erase_at <= tx.now:
                chats.keep(tx, known.id)

        await self._db.write(note)

    async def found_absent(self, chat: PlatformIdentity) -> None:
        """The bot is not in the chat. Its timer runs on as last known, and an erasure that is due is carried out."""

        def note(tx: Transaction) -> None:
            known = chats.ensure(tx, self._agent, chat)
            chats.change(tx, known.id, timer_checked_at=None)
            erasing.erase_abandoned(tx, known.id, now)

        now = self._store.erasure_clock()
        await self._db.write(note)
        await purge(self._store)

    async def load(self, key: str) -> JsonValue:
        """What `save` kept under this key, or None."""
        value: JsonValue = await self._db.read(state.get, key)
        return value

    async def save(self, values: Mapping[str, JsonValue]) -> None:
        """Keep an adapter's own positions, all or none. Begin each key with the platform, and never save text."""

        def put_all(tx: Transaction) -> None:
            for key, value in values.items():
                state.put(tx, key, value)

        await self._db.write(put_all)


def _seconds(span: timedelta | None) -> float | None:
    return span.total_seconds() if span else None
