"""A Telegram update as the `Turn` that memory's flow takes."""

from collections.abc import Set
from dataclasses import replace

from aiogram import Bot
from aiogram.types import CallbackQuery, Message, MessageOriginChannel, TelegramObject, Update
from aiogram.types.update import UpdateTypeLookupError

import memory_plugin
from aiogram_memory import content
from aiogram_memory.audience import (
    ORDINARY_CHAT_TYPES,
    ChatType,
    author_of,
    chat_type_of,
    identify,
    is_ephemeral,
    speaker_and_message,
    speaker_at,
    stranger,
)
from aiogram_memory.delivery import TelegramPlatform
from aiogram_memory.files import NO_ATTACHMENT, attachment_of
from memory_plugin import PlatformIdentity
from memory_plugin.adapter import Turn
from memory_plugin.commands import Incoming
from memory_plugin.model.faults import log_and_continue

ORDINARY_UPDATES = ("message", "edited_message", "callback_query")
_TYPES_WITH_SETTINGS = ChatType.DM, ChatType.GROUP, ChatType.CHANNEL  # which `getChat` can be asked about


class TelegramTurn(Turn):
    def __init__(
        self,
        bot: Bot,
        event: TelegramObject,
        kept_types: Set[ChatType],
        usernames: dict[int, str | None],
        *,
        reads_media: bool = False,
    ) -> None:
        self._usernames, bot_username = usernames, usernames.get(bot.id)
        kind, self.event = _unwrapped(event)
        self.bot, self.is_edit = bot, kind.startswith("edited_")
        speaker, shown = speaker_and_message(self.event)
        chat_type = chat_type_of(shown) if shown else None
        # However much another kind of update looks like a DM, it is none.
        if chat_type in ORDINARY_CHAT_TYPES and kind not in ORDINARY_UPDATES:
            shown = None
        who = speaker_at(shown, speaker) if shown and speaker else stranger(speaker)
        self.speaker, self.shown_message = speaker, shown
        self.chat_type = chat_type if who.chat else None
        self.is_kept_type = self.chat_type in kept_types
        has_settings = self.is_kept_type and self.chat_type in _TYPES_WITH_SETTINGS
        self.bot_chat = (bot.id, shown.chat.id) if shown and has_settings else None
        super().__init__(str(bot.id), _incoming(self.event, who, self.is_edit, bot_username))
        if shown and speaker and self.chat_type in ORDINARY_CHAT_TYPES:
            press_id = self.event.id if isinstance(self.event, CallbackQuery) else None
            self.platform = TelegramPlatform(bot, shown.chat, speaker, shown, press_id, bot_username)
        if isinstance(self.event, Message) and self.is_kept_type:
            self._read(self.event, reads_media)
        self.may_be_remembered = self.is_remembered  # what no handler's flag can undo

    @property
    def reader(self) -> PlatformIdentity:
        return identify(self.event) if self.is_kept_type else stranger(self.speaker)

    async def before_notices(self) -> None:
        if self.platform and self.who.is_group and self.bot.id not in self._usernames:
            await self.look_up_username()

    async def look_up_username(self) -> None:
        """The bot's own, which is asked for once."""
        if not (bot_username := self._usernames.get(self.bot.id)):
            me = await log_and_continue("Looking up the bot's username", self.bot.me())
            bot_username = self._usernames[self.bot.id] = me.username if me else None
        self.incoming = replace(self.incoming, bot_username=bot_username)
        if isinstance(self.platform, TelegramPlatform):
            self.platform = replace(self.platform, bot_username=bot_username)

    def _read(self, message: Message, reads_media: bool) -> None:
        origin = None if message.is_automatic_forward else message.forward_origin
        channel = (
            origin.chat.title if isinstance(origin, MessageOriginChannel) and origin.chat.username else None
        )
        if is_ephemeral(message):
            self.is_remembered = False
            return
        # Any other forward is the words of someone who was not asked.
        self.is_remembered = bool(channel or not origin)
        file = NO_ATTACHMENT if message.text else attachment_of(message, to_read=reads_media)
        text = self.incoming.text or file.label
        if not (text or self.is_edit):
            return
        parent = content.replied_to(message)
        parents_author = str(author_of(parent).id) if parent else None
        quoted_user_id = "unknown" if message.external_reply and message.quote else None
        if parent and parents_author != self.account_id and content.text_of(parent):
            quoted_user_id = parents_author
        opening = message.reply_to_message and message.reply_to_message.forum_topic_created
        self.message = memory_plugin.Message(
            identity=self.who,
            text=text,
            message_id=str(message.message_id) if message.message_id else None,
            sent_at=message.date,
            reply_to=str(parent.message_id) if parent and parent.message_id else None,
            quoted_user_id=quoted_user_id,
            edited_at=(content.edited_at(message) or message.date) if self.is_edit else None,
            secondhand=bool(message.via_bot or message.sender_chat),
            spam_exempt=bool(message.media_group_id or file.handle) or parents_author == self.account_id,
            channel=channel,
            topic_name=opening.name if opening else None,
            file_id=file.id,
            file_handle=file.handle,
        )


def _unwrapped(event: TelegramObject) -> tuple[str, TelegramObject]:
    try:
        return (event.event_type, event.event) if isinstance(event, Update) else ("message", event)
    except UpdateTypeLookupError:
        return "", event


def _incoming(
    event: TelegramObject, who: PlatformIdentity, is_edit: bool, bot_username: str | None
) -> Incoming:
    user = getattr(event, "from_user", None)
    language = user.language_code if user else None
    if not isinstance(event, Message):
        return Incoming(who, language=language, bot_username=bot_username)
    parent = content.replied_to(event)
    # A member without a username can only be named by a mention that carries their id.
    named = [entity.user for entity in event.entities or () if entity.user]
    target = named[0] if named else author_of(parent) if parent else None
    return Incoming(
        who,
        content.text_of(event),
        language=language,
        reply_to=str(parent.message_id) if parent else None,
        reply_to_user_id=str(target.id) if target else None,
        bot_username=bot_username,
        is_anonymous=event.sender_chat is not None,
        is_original=not (is_edit or event.forward_origin or event.via_bot),
    )
