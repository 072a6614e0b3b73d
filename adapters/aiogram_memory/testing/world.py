"""What the stand-in for Telegram knows: one bot, and the chats around it."""

import time
from dataclasses import dataclass, field
from typing import Any

from aiogram.types import ChatMemberAdministrator, TelegramObject

type Json = dict[str, Any]


def flags_off(kind: type[TelegramObject]) -> Json:
    """False for each flag that `kind` requires. They are read from aiogram, as new releases add more."""
    return {name: False for name, spec in kind.model_fields.items() if spec.annotation is bool}


class Refusal(Exception):
    """An error answer of the Bot API."""

    def __init__(self, status: int, description: str, **parameters: int) -> None:
        super().__init__(description)
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description, "parameters": parameters}


def bad_request(cause: str, **parameters: int) -> Refusal:
    return Refusal(400, f"Bad Request: {cause}", **parameters)


@dataclass(eq=False)
class Room:
    """A group, or a person's private chat with the bot."""

    chat: Json
    members: dict[int, Json] = field(default_factory=dict)
    admin_ids: set[int] = field(default_factory=set)
    messages: dict[int, Json] = field(default_factory=dict)
    auto_delete_seconds: int | None = None
    has_visible_history: bool = True  # to people who join later
    has_protected_content: bool = False
    moved_to: int | None = None
    _last_message_id: int = 0

    @property
    def id(self) -> int:
        return int(self.chat["id"])

    @property
    def is_private(self) -> bool:
        return bool(self.chat["type"] == "private")

    def post(self, author: Json, content: Json) -> Json:
        self._last_message_id += 1
        envelope = {"message_id": self._last_message_id, "date": int(time.time()), "chat": self.chat}
        if self.has_protected_content:
            envelope["has_protected_content"] = True
        message = self.messages[self._last_message_id] = {**envelope, "from": author, **content}
        return message

    def membership(self, user: Json) -> Json:
        if user["id"] not in self.members:
            return {"status": "left", "user": user}
        if user["id"] in self.admin_ids:
            return {"status": "administrator", "user": user, **flags_off(ChatMemberAdministrator)}
        return {"status": "member", "user": user}


@dataclass
class World:
    bot: Json
    rooms: dict[int, Room] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    menus: dict[str, list[Json]] = field(default_factory=dict)
    # Every message that the bot sent or edited, and every answer to a button press, oldest first.
    output: list[Json] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)

    def keep_file(self, data: bytes) -> Json:
        """The ids under which a message can carry it."""
        self.files[file_id := f"file{len(self.files)}"] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data)}

    def room_open_to_bot(self, chat_id: str) -> Room:
        room = self.rooms.get(int(chat_id)) if chat_id.removeprefix("-").isdecimal() else None
        if room is None:
            raise bad_request("chat not found")
        if room.moved_to:
            raise bad_request(
                "group chat was upgraded to a supergroup chat", migrate_to_chat_id=room.moved_to
            )
        if self.bot["id"] in room.members:
            return room
        if room.is_private:
            raise Refusal(403, "Forbidden: bot can't initiate conversation with a user")
        raise Refusal(403, "Forbidden: bot was kicked from the supergroup chat")
