"""The switches of people and admins. None checks who is asking."""

from datetime import timedelta
from typing import Any

from memory_plugin.erasure import expiry
from memory_plugin.erasure.purge import purge
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Item
from memory_plugin.model.limits import checked_id
from memory_plugin.model.settings import zone_named
from memory_plugin.storage import chats, personal
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store


class Controls:
    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent

    async def set_consent(self, identity: PlatformIdentity, agrees: bool) -> None:
        """Whether this person is remembered in this chat from now on."""

        def change(tx: Transaction) -> None:
            chat = chats.ensure(tx, self._agent, identity)
            was_refused = chats.refusal_for(tx, self._store.settings, chat, identity.person) is not None
            since = {"kept_since": tx.now} if was_refused else {}
            chats.change_member(tx, chat.id, identity.person, consent=agrees, **since)

        await self._store.db.write(change)

    async def set_sharing(self, identity: PlatformIdentity, shares: bool) -> None:
        """Whether this person's shareable DM items follow them into groups, wherever they say so."""
        await self._change(PlatformIdentity.in_dm(identity.platform, identity.user_id), sharing=shares)

    async def set_paused(self, identity: PlatformIdentity, paused: bool) -> None:
        def change(tx: Transaction) -> None:
            chat = chats.ensure(tx, self._agent, identity)
            chats.change(tx, chat.id, paused=paused, kept_since=tx.now if chat.paused else chat.kept_since)

        await self._store.db.write(change)

    async def set_history_open(self, identity: PlatformIdentity, is_open: bool | None) -> None:
        """Whether the bot may recall what was said before a current member joined. None follows the platform."""
        is_closed = chats.lists_members(identity.platform) if is_open is None else not is_open
        await self._change(identity, history_open=not is_closed, history_opened=bool(is_open))

    async def set_retention(self, identity: PlatformIdentity, keep_for: timedelta | None) -> None:
        await self._change(identity, retention=keep_for.total_seconds() if keep_for else None)
        await expiry.apply_retention(self._store)

    async def set_timezone(self, identity: PlatformIdentity, zone: str | None) -> None:
        """The chat's own time zone, such as Europe/Berlin. None goes back to the setting."""
        await self._change(identity, timezone=zone and zone_named(zone))

    async def set_language(self, identity: PlatformIdentity, language: str | None) -> None:
        """The language of commands and notices in this chat, such as "es". None follows each speaker."""
        await self._change(identity, language=language and checked_id(language, "language"))

    async def confirm(self, item: Item) -> None:
        """Its subject says that it is right, so it counts as their own word."""
        await self._store.db.write(personal.confirm, item)

    async def keep_private(self, item_id: int) -> None:
        """Take an item out of sharing for good, and erase the replies in groups that repeat it."""
        await self._store.db.write(personal.keep_private, item_id)
        await purge(self._store)

    async def _change(self, identity: PlatformIdentity, **columns: Any) -> None:
        await self._store.db.write(
            lambda tx: chats.change(tx, chats.ensure(tx, self._agent, identity).id, **columns)
        )
