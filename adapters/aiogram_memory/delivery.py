"""The way back from the commands to Telegram: sending their replies, and looking up rights."""

import asyncio
from dataclasses import dataclass
from typing import Any

from aiogram import Bot
from aiogram.exceptions import (
    TelegramAPIError,
    TelegramBadRequest,
    TelegramForbiddenError,
    TelegramRetryAfter,
)
from aiogram.methods import EditMessageText, SendDocument, SendMessage, TelegramMethod
from aiogram.types import (
    BufferedInputFile,
    Chat,
    ChatMember,
    ChatMemberBanned,
    ChatMemberLeft,
    ChatMemberRestricted,
    Message,
    ReplyParameters,
    User,
)

from aiogram_memory.audience import is_ephemeral, topic_of
from aiogram_memory.rendering import render
from memory_plugin import PlatformIdentity
from memory_plugin.commands import CannotWriteFirst, Reply, Role
from memory_plugin.model.unrecorded import off_the_record

_ATTEMPTS = 4
_SUPERGROUP_OFFSET = 10**12
_LONGEST_WAIT_SECONDS = 120
_MODERATORS = ("creator", "administrator")
_NO_SUCH_DM = ("chat not found", "PEER_ID_INVALID")


def is_present(member: ChatMember) -> bool:
    if isinstance(member, ChatMemberRestricted):
        return member.is_member
    return not isinstance(member, ChatMemberLeft | ChatMemberBanned)


@dataclass(frozen=True)
class TelegramPlatform:
    """The commands' `Platform`, for one speaker in one chat."""

    bot: Bot
    chat: Chat
    speaker: User | Chat
    message: Message | None = None
    """What the speaker wrote, or the bot's message whose button they pressed."""
    press_id: str | None = None
    bot_username: str | None = None
    has_buttons: bool = True

    async def role(self, who: PlatformIdentity) -> Role:
        chat_id, user_id = int(str(who.chat_id)), int(who.user_id)
        is_here = (chat_id, user_id) == (self.chat.id, self.speaker.id)
        if isinstance(self.speaker, Chat) and is_here:
            return Role.MODERATOR if self.speaker.id == chat_id else Role.OUTSIDER
        try:
            member = await self.bot.get_chat_member(chat_id, user_id)
        except TelegramAPIError:
            # getChatMember is only guaranteed to a bot that is an admin.
            if any(admin.user.id == user_id for admin in await self.bot.get_chat_administrators(chat_id)):
                return Role.MODERATOR
            if not is_here:
                raise
            # People may write under a channel's posts without being members of its group.
            return Role.OUTSIDER if (await self.bot.get_chat(chat_id)).linked_chat_id else Role.MEMBER
        if member.status in _MODERATORS:
            return Role.MODERATOR
        return Role.MEMBER if is_present(member) else Role.OUTSIDER

    async def is_protected(self, who: PlatformIdentity) -> bool:
        if who.chat_id == str(self.chat.id) and self.message and self.message.has_protected_content:
            return True
        return bool((await self.bot.get_chat(int(str(who.chat_id)))).has_protected_content)

    def message_link(self, who: PlatformIdentity, message_id: str) -> str | None:
        """Only a supergroup's messages have links, which open for its members."""
        number = -int(who.chat_id or 0) - _SUPERGROUP_OFFSET
        return f"https://t.me/c/{number}/{message_id}" if number > 0 and message_id.isdecimal() else None

    async def sees_every_message(self) -> bool:
        if (await self.bot.me()).can_read_all_group_messages is not False:
            return True
        return (await self.bot.get_chat_member(self.chat.id, self.bot.id)).status in _MODERATORS

    def start_link(self, payload: str) -> str | None:
        return f"https://t.me/{self.bot_username}?start={payload}" if self.bot_username else None

    async def send(self, reply: Reply) -> str | None:
        return await self._send(reply, self._address())

    async def send_privately(self, reply: Reply) -> str | None:
        if self.chat.type == "private":
            return await self.send(reply)
        if isinstance(self.speaker, Chat):
            raise CannotWriteFirst
        try:
            return await self._send(reply, {"chat_id": self.speaker.id})
        except TelegramForbiddenError:
            raise CannotWriteFirst from None
        except TelegramBadRequest as error:
            if any(cause in error.message for cause in _NO_SUCH_DM):
                raise CannotWriteFirst from None
            raise

    async def replace(self, reply: Reply) -> None:
        parts = render(reply)
        if self.message and not is_ephemeral(self.message) and len(parts) == 1 and not reply.attachment:
            try:
                await self._call(
                    EditMessageText(chat_id=self.chat.id, message_id=self.message.message_id, **parts[0])
                )
                return
            except TelegramBadRequest as error:
                if "not modified" in error.message:
                    return
        await self.send(reply)

    def _address(self) -> dict[str, Any]:
        address: dict[str, Any] = {"chat_id": self.chat.id}
        if self.message is None:
            return address
        address["message_thread_id"] = topic_of(self.message)
        if is_ephemeral(self.message):
            recipient = {"receiver_user_id": self.speaker.id, "callback_query_id": self.press_id}
            address["ephemeral_message_parameters"] = recipient
            if not self.press_id:
                address["reply_parameters"] = {"ephemeral_message_id": self.message.ephemeral_message_id}
        elif self.chat.type != "private" and not self.press_id and self.message.message_id:
            address["reply_parameters"] = ReplyParameters(
                message_id=self.message.message_id, allow_sending_without_reply=True
            )
        return address

    async def _send(self, reply: Reply, address: dict[str, Any]) -> str | None:
        if reply.protected:
            address = {**address, "protect_content": True}
        for part in render(reply):
            await self._call(SendMessage(**address, **part))
        if file := reply.attachment:
            await self._call(SendDocument(**address, document=BufferedInputFile(file.content, file.filename)))
        return None

    async def _call[T](self, method: TelegramMethod[T]) -> T:
        with off_the_record():
            for _ in range(_ATTEMPTS - 1):
                try:
                    return await self.bot(method)
                except TelegramRetryAfter as flood:
                    if flood.retry_after > _LONGEST_WAIT_SECONDS:
                        raise
                    await asyncio.sleep(flood.retry_after)
            return await self.bot(method)
