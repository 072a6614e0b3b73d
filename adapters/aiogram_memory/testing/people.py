"""People on the loopback Telegram, and what they can do."""

import re
import time
import uuid
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from aiogram.types import InlineKeyboardButton, Message

from aiogram_memory.testing.world import Json, Room

if TYPE_CHECKING:
    from aiogram_memory.testing.client import LoopbackTelegram

_ANONYMOUS_ADMIN = {"id": 1087968824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}
_ENTITY = re.compile(r"(?<!\S)(?:(?P<bot_command>/\w+(?:@\w+)?)|(?P<mention>@\w+))", re.ASCII)
_START_PAYLOAD = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True)
class Exchange:
    """What a person sent, and all that the bot sent or edited in return, in any chat."""

    message: Message | None
    replies: list[Message]
    alerts: list[str]

    @property
    def text(self) -> str:
        return "\n".join(reply.text or reply.caption or "" for reply in self.replies)

    @property
    def buttons(self) -> list[tuple[Message, InlineKeyboardButton]]:
        keyboards = [(reply, reply.reply_markup) for reply in self.replies if reply.reply_markup]
        return [
            (reply, button) for reply, keys in keyboards for row in keys.inline_keyboard for button in row
        ]

    def within(self, room: Room) -> Exchange:
        """Only the replies that landed in one chat."""
        return Exchange(self.message, [r for r in self.replies if r.chat.id == room.id], self.alerts)


class Person:
    def __init__(self, telegram: LoopbackTelegram, user: Json) -> None:
        self.user = user
        self.id: int = user["id"]
        self.dm = Room({"id": self.id, "type": "private", "first_name": user["first_name"]}, {self.id: user})
        self._telegram = telegram
        self._world = telegram.world
        self._world.rooms[self.id] = self.dm

    async def say(
        self,
        text: str,
        room: Room | None = None,
        *,
        reply_to: Message | None = None,
        topic: int | None = None,
        anonymously: bool = False,
        **fields: Any,
    ) -> Exchange:
        """Write in a group, or by default to the bot. `fields` are those of a Bot API `Message`."""
        content: Json = {"text": text, "entities": _entities(text)}
        if reply_to:
            original = self._world.rooms[reply_to.chat.id].messages[reply_to.message_id]
            content["reply_to_message"] = {**original, "reply_to_message": None}
        if topic:
            content |= {"message_thread_id": topic, "is_topic_message": True}
        if anonymously and room:
            content |= {"from": _ANONYMOUS_ADMIN, "sender_chat": room.chat}
        return await self.send(room, **content | fields)

    async def send(self, room: Room | None = None, **content: Any) -> Exchange:
        """Send a message of any kind, as in `send(group, poll={...})`."""
        room = room or self.dm
        room.members[self.id] = self.user
        if room.is_private:
            room.members[self._world.bot["id"]] = self._world.bot
        if timer := content.get("message_auto_delete_timer_changed"):
            room.auto_delete_seconds = timer["message_auto_delete_time"] or None
        message = room.post(self.user, content)
        updates = [{"message": message}] if self._reaches_bot(room, message) else []
        return await self._telegram.deliver(*updates, about=message)

    async def edit(self, message: Message, text: str) -> Exchange:
        messages = self._world.rooms[message.chat.id].messages
        change = {"text": text, "entities": _entities(text), "edit_date": int(time.time())}
        edited = messages[message.message_id] = messages[message.message_id] | change
        return await self._telegram.deliver({"edited_message": edited}, about=edited)

    async def press(self, exchange: Exchange, label: str) -> Exchange:
        """Press the first button whose label contains `label`. A link to the bot's DM is followed."""
        for message, button in exchange.buttons:
            if label.casefold() in button.text.casefold():
                return await self.press_button(message, button)
        raise LookupError(f"No button {label!r} among {[button.text for _, button in exchange.buttons]}.")

    async def press_button(self, message: Message, button: InlineKeyboardButton) -> Exchange:
        if button.url:
            payload = parse_qs(urlsplit(button.url).query).get("start", [""])[0]
            if not _START_PAYLOAD.fullmatch(payload):
                raise ValueError(f"{button.url} is not a valid deep link to a bot.")
            return await self.say(f"/start {payload}")
        press = {
            "id": uuid.uuid4().hex,
            "from": self.user,
            "chat_instance": str(message.chat.id),
            "message": self._world.rooms[message.chat.id].messages[message.message_id],
            "data": button.callback_data,
        }
        return await self._telegram.deliver({"callback_query": press})

    async def react(self, message: Message, emoji: str) -> Exchange:
        """In a group, only a bot that is an admin hears of a reaction."""
        room = self._world.rooms[message.chat.id]
        reaction = {
            "chat": room.chat,
            "message_id": message.message_id,
            "user": self.user,
            "date": int(time.time()),
            "old_reaction": [],
            "new_reaction": [{"type": "emoji", "emoji": emoji}],
        }
        heard = room.is_private or self._world.bot["id"] in room.admin_ids
        return await self._telegram.deliver(*([{"message_reaction": reaction}] if heard else []))

    async def join(self, group: Room) -> Exchange:
        return await self.send(group, new_chat_members=[self.user])

    async def leave(self, group: Room) -> Exchange:
        group.members.pop(self.id, None)
        group.admin_ids.discard(self.id)
        return await self._telegram.deliver(
            {"message": group.post(self.user, {"left_chat_member": self.user})}
        )

    def _reaches_bot(self, room: Room, message: Json) -> bool:
        bot = self._world.bot
        if bot["id"] not in room.members:
            return False
        if room.is_private or bot["can_read_all_group_messages"] or bot["id"] in room.admin_ids:
            return True
        answers_bot = message.get("reply_to_message", {}).get("from") == bot
        return answers_bot or message.get("text", "").startswith("/") or "new_chat_members" in message


def _entities(text: str) -> list[Json]:
    return [
        {"type": found.lastgroup, "offset": _utf16_length(text[: found.start()]), "length": len(found[0])}
        for found in _ENTITY.finditer(text)
    ]


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
