"""Runs a dispatcher against the loopback Bot API, one update at a time."""

import asyncio
import itertools
import time
from collections.abc import Coroutine, Iterable
from contextlib import AsyncExitStack
from typing import Any, Self

from aiogram import Dispatcher
from aiogram.types import Message

from aiogram_memory.lifecycle import TASKS_KEY
from aiogram_memory.testing.people import Exchange, Person
from aiogram_memory.testing.server import LoopbackBotAPI
from aiogram_memory.testing.world import Json, Room

_SUPERGROUP_OFFSET = 10**12


class LoopbackTelegram:
    """Polls with `dispatcher` while it is open. `bot_options` go to `aiogram.Bot`."""

    def __init__(self, dispatcher: Dispatcher, api: LoopbackBotAPI | None = None, **bot_options: Any) -> None:
        self.api = api or LoopbackBotAPI()
        self.world = self.api.world
        self._dispatcher = dispatcher
        self._bot_options = bot_options
        self._person_ids = itertools.count(1001)
        self._group_ids = itertools.count(1)
        self._cleanup = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as cleanup:
            await cleanup.enter_async_context(self.api)
            self.bot = self.api.bot(**self._bot_options)
            # Without tasks, aiogram confirms an update only once it is handled: that is our signal.
            self._polling = asyncio.create_task(
                self._dispatcher.start_polling(self.bot, handle_as_tasks=False, handle_signals=False)
            )
            cleanup.push_async_callback(self._stop_polling)
            await self._unless_polling_ends(self.api.polled.wait())
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    def person(self, name: str, **fields: Any) -> Person:
        """Someone new. `fields` are those of a Bot API `User`, such as `language_code`."""
        user = {"id": next(self._person_ids), "is_bot": False, "first_name": name}
        return Person(self, {**user, "username": name.lower(), "language_code": "en", **fields})

    def group(
        self, title: str, *, admins: Iterable[Person] = (), bot_is_admin: bool = False, basic: bool = False
    ) -> Room:
        """A supergroup that the bot is in, or with `basic` a group that can still be upgraded."""
        number = next(self._group_ids) + (0 if basic else _SUPERGROUP_OFFSET)
        room = Room({"id": -number, "type": "group" if basic else "supergroup", "title": title})
        in_charge = [admin.user for admin in admins] + ([self.world.bot] if bot_is_admin else [])
        room.members = {user["id"]: user for user in [*in_charge, self.world.bot]}
        room.admin_ids = {user["id"] for user in in_charge}
        self.world.rooms[room.id] = room
        return room

    async def upgrade(self, group: Room, by: Person) -> Room:
        """Turn a basic group into a supergroup, which has a new id and numbers its messages anew."""
        supergroup = self.group(group.chat["title"])
        supergroup.members, supergroup.admin_ids = group.members, group.admin_ids
        group.moved_to = supergroup.id
        await self.deliver(
            {"message": group.post(by.user, {"migrate_to_chat_id": supergroup.id})},
            {"message": supergroup.post(by.user, {"migrate_from_chat_id": group.id})},
        )
        return supergroup

    async def add_bot(self, group: Room, by: Person) -> Exchange:
        return await self._move_bot(group, by, present=True)

    async def remove_bot(self, group: Room, by: Person) -> Exchange:
        return await self._move_bot(group, by, present=False)

    async def deliver(self, *updates: Json, about: Json | None = None) -> Exchange:
        """Hand raw updates to the bot, and return what it did by the time it had dealt with them."""
        sent_before, alerts_before = len(self.world.output), len(self.world.alerts)
        for update in updates:
            await self.api.push(**update)
        await self._unless_polling_ends(self.api.confirmed())
        if tasks := self._dispatcher.get(TASKS_KEY):
            await tasks.idle()
        latest = {(sent["chat"]["id"], sent["message_id"]): sent for sent in self.world.output[sent_before:]}
        return Exchange(
            message=Message.model_validate(about) if about else None,
            replies=[Message.model_validate(sent) for sent in latest.values()],
            alerts=[alert for alert in self.world.alerts[alerts_before:] if alert],
        )

    def upload(self, data: bytes, **fields: Any) -> Json:
        """A file for a person to send, as in `ann.send(voice=telegram.upload(data, duration=3))`."""
        return self.world.keep_file(data) | fields

    def download(self, message: Message) -> bytes:
        """The bytes of a document that the bot sent."""
        if message.document is None:
            raise ValueError("This message holds no document.")
        return self.world.files[message.document.file_id]

    async def _move_bot(self, group: Room, by: Person, *, present: bool) -> Exchange:
        bot = self.world.bot
        before = group.membership(bot)
        if present:
            group.members[bot["id"]] = bot
        else:
            del group.members[bot["id"]]
        change = {"old_chat_member": before, "new_chat_member": group.membership(bot)}
        return await self.deliver(
            {"my_chat_member": {"chat": group.chat, "from": by.user, "date": int(time.time()), **change}}
        )

    async def _unless_polling_ends(self, event: Coroutine[Any, Any, object]) -> None:
        waiting = asyncio.create_task(event)
        try:
            await asyncio.wait([waiting, self._polling], return_when=asyncio.FIRST_COMPLETED)
        finally:
            waiting.cancel()
        if self._polling.done():
            self._polling.result()
            raise RuntimeError("The dispatcher has stopped polling.")

    async def _stop_polling(self) -> None:
        if not self._polling.done():
            await self._dispatcher.stop_polling()
            await self._polling
