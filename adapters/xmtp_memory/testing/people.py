"""People with clients of their own. Each act returns once the running bot has dealt with it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from xmtp import Client, Conversation, Dm, Group
from xmtp.conversations import _default_dm_options
from xmtp_bindings import xmtpv3 as ffi
from xmtp_content_type_primitives import ContentTypeId
from xmtp_content_type_reaction import ContentTypeReaction, Reaction, ReactionAction, ReactionSchema
from xmtp_content_type_reply import ContentTypeReply, Reply
from xmtp_content_type_text import ContentTypeText

from xmtp_memory import native
from xmtp_memory.content import text_of
from xmtp_memory.native import Message


@dataclass(frozen=True)
class Exchange:
    message_id: bytes
    replies: list[Message]  # what the bot then said in the same chat

    @property
    def text(self) -> str:
        return "\n".join(map(text_of, self.replies))


class Person:
    """A `chat` argument may be anyone's handle of it; None is this person's DM with the bot."""

    def __init__(
        self, name: str, client: Client, bot_id: str, dealt_with: Callable[[bytes], Awaitable[None]]
    ) -> None:
        self.name, self.client, self.inbox_id = name, client, str(client.inbox_id)
        self._bot_id, self._dealt_with = bot_id, dealt_with

    async def say(
        self, text: str, chat: Conversation | None = None, *, reply_to: bytes | None = None
    ) -> Exchange:
        if reply_to is None:
            return await self.send(text, ContentTypeText, chat)
        return await self.send(Reply(reply_to.hex(), None, text, ContentTypeText), ContentTypeReply, chat)

    async def react(
        self, emoji: str, to: bytes, chat: Conversation | None = None, *, undo: bool = False
    ) -> Exchange:
        action = ReactionAction.REMOVED if undo else ReactionAction.ADDED
        reaction = Reaction(to.hex(), None, action, emoji, ReactionSchema.UNICODE)
        return await self.send(reaction, ContentTypeReaction, chat)

    async def send(
        self, content: object, content_type: ContentTypeId, chat: Conversation | None = None
    ) -> Exchange:
        chat = await self.open(chat)
        message_id = await chat.send(content, content_type)
        await self._dealt_with(message_id)
        sent = native.find(self.client, message_id)
        later = await self.read(chat, after_ns=sent.sent_at_ns if sent else 0)
        return Exchange(message_id, [message for message in later if message.sender_inbox_id == self._bot_id])

    async def delete(self, message_id: bytes, chat: Conversation | None = None) -> None:
        own = native.handle(await self.open(chat))
        deletion_id = own.delete_message(message_id)
        await own.publish_messages()
        await self._dealt_with(deletion_id)

    async def set_timer(self, seconds: float, chat: Conversation | None = None) -> None:
        """Make the chat's messages disappear from now on."""
        timer = ffi.FfiMessageDisappearingSettings(from_ns=time.time_ns(), in_ns=int(seconds * 1e9))
        await native.handle(await self.open(chat)).update_conversation_message_disappearing_settings(timer)

    async def read(self, chat: Conversation | None = None, *, after_ns: int = 0) -> list[Message]:
        """All that this person can decrypt of the chat."""
        return [
            native.decode(self.client, each) async for each in native.history(await self.open(chat), after_ns)
        ]

    async def open(self, chat: Conversation | None = None) -> Conversation:
        """This person's own handle of the chat, up to date."""
        conversations = self.client.conversations
        await conversations.sync()
        if chat is None:
            opened = (
                native.core(self.client)
                .conversations()
                .find_or_create_dm(self._bot_id, _default_dm_options())
            )
            own: Conversation | None = Dm(self.client, await opened)
        else:
            own = await conversations.get_conversation_by_id(chat.id)
        if own is None:
            raise ValueError(f"{self.name} was never added to this chat.")
        await native.sync(own)
        return own

    async def found(self, title: str, inbox_ids: list[str]) -> Group:
        options = native.struct(ffi.FfiCreateGroupOptions, group_name=title)
        return Group(
            self.client, await native.core(self.client).conversations().create_group(inbox_ids, options)
        )
