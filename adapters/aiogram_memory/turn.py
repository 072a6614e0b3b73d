"""One update on its way through the bot, and what memory has made of it so far."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

from aiogram import Bot
from aiogram.types import CallbackQuery, Message, TelegramObject, Update
from aiogram.types.update import UpdateTypeLookupError

from aiogram_memory.audience import (
    ORDINARY_CHAT_TYPES,
    author_of,
    chat_type_of,
    is_ephemeral,
    shown_message,
    speaker_at,
    speaker_of,
    stranger,
)
from aiogram_memory.content import edited_at, replied_to, text_of
from aiogram_memory.delivery import TelegramPlatform
from memory_plugin import Memory, MemoryContext
from memory_plugin.commands import Incoming
from memory_plugin.model.items import Receipt

type Handler = Callable[[TelegramObject, dict[str, Any]], Awaitable[Any]]

TURN_KEY = "memory_turn"
EVERYDAY_UPDATES = ("message", "edited_message", "callback_query")


@dataclass
class Turn:
    bot: Bot
    event: TelegramObject
    is_edit: bool = False
    is_command: bool = False
    receipt: Receipt | None = None
    notices_given: bool = False
    context: MemoryContext | None = None

    def __post_init__(self) -> None:
        self.speaker = speaker_of(self.event)
        self.shown_message = message = shown_message(self.event)
        self.identity = (
            speaker_at(message, self.speaker) if message and self.speaker else stranger(self.speaker)
        )
        self.chat_type = chat_type_of(message) if message and self.identity.chat else None

    @classmethod
    def of(cls, bot: Bot, update: Update) -> Self:
        try:
            kind = update.event_type
        except UpdateTypeLookupError:
            return cls(bot, update)
        turn = cls(bot, update.event, is_edit=kind.startswith("edited_"))
        # However much another kind of update looks like a DM, it is none.
        return cls(bot, update) if turn.is_everyday and kind not in EVERYDAY_UPDATES else turn

    @property
    def speaker_key(self) -> tuple[int, str]:
        return self.bot.id, self.identity.person

    @property
    def is_everyday(self) -> bool:
        """In a real DM or a group: only there are commands answered and notices given."""
        return self.chat_type in ORDINARY_CHAT_TYPES

    @property
    def message(self) -> Message | None:
        return self.event if isinstance(self.event, Message) else None

    @property
    def message_id(self) -> str | None:
        message = self.message
        return (
            str(message.message_id) if message and message.message_id and not is_ephemeral(message) else None
        )

    async def record_in(self, memory: Memory) -> Receipt:
        if (message := self.message) is None:
            raise TypeError(f"{type(self.event).__name__} is no message")
        parent = replied_to(message)
        quoted = author_of(parent) if parent and text_of(parent) else None
        return await memory.record(
            self.identity,
            "" if self.is_command else text_of(message),  # what is edited into a command loses its old words
            message_id=self.message_id,
            sent_at=message.date,
            reply_to=str(parent.message_id) if parent and parent.message_id else None,
            quoted_user_id=str(quoted.id) if quoted and quoted.id != self.bot.id else None,
            edited_at=(edited_at(message) or message.date) if self.is_edit else None,
            secondhand=bool(message.via_bot or message.sender_chat),
            confined=bool(message.has_protected_content) or not self.is_everyday,
            spam_exempt=bool(message.media_group_id),
        )

    def incoming(self, bot_username: str | None = None) -> Incoming:
        """The event as the commands take it."""
        user = getattr(self.event, "from_user", None)
        language = user.language_code if user else None
        if (message := self.message) is None:
            return Incoming(self.identity, language=language, bot_username=bot_username)
        parent = replied_to(message)
        # A member without a username can only be named by a mention that carries their id.
        named = [entity.user for entity in message.entities or () if entity.user]
        target = named[0] if named else author_of(parent) if parent else None
        return Incoming(
            self.identity,
            text_of(message),
            language=language,
            reply_to=str(parent.message_id) if parent else None,
            reply_to_user_id=str(target.id) if target else None,
            bot_username=bot_username,
            is_anonymous=message.sender_chat is not None,
            is_original=not (self.is_edit or message.forward_origin or message.via_bot),
        )

    def platform(self, bot_username: str | None = None) -> TelegramPlatform:
        if self.shown_message is None or self.speaker is None:
            raise TypeError(f"{type(self.event).__name__} is in no chat")
        press_id = self.event.id if isinstance(self.event, CallbackQuery) else None
        message = self.shown_message
        return TelegramPlatform(self.bot, message.chat, self.speaker, message, press_id, bot_username)


current_turn: ContextVar[Turn | None] = ContextVar("current_turn", default=None)
