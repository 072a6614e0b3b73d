"""Remembers what the bot itself says, and holds back what a newcomer may not hear."""

import logging
from weakref import WeakValueDictionary

from xmtp import Conversation, Group
from xmtp_content_type_primitives import ContentTypeId

from memory_plugin import MemoryPluginError
from memory_plugin.model.faults import log_and_continue, logging_faults
from memory_plugin.model.unrecorded import is_off_the_record
from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import person_in
from xmtp_memory.content import replied_to, text_of
from xmtp_memory.native import Stored
from xmtp_memory.roster import Roster
from xmtp_memory.turn import XmtpTurn, running_turn


class AudienceChanged(MemoryPluginError):
    """A reply was not sent: someone joined while it was written, and may not hear what its context held."""


class ReplyRecorder:
    def __init__(self, account: Account, roster: Roster) -> None:
        self._account, self._roster = account, roster
        _recorders[id(account.client)] = self

    async def send(
        self, chat: Conversation, content: object, content_type: ContentTypeId | str | None
    ) -> bytes:
        turn = running_turn()
        if turn and turn.account_id != self._account.inbox_id:
            turn = None
        if turn and isinstance(chat, Group) and chat.id == turn.chat.id:
            await self._refuse_if_overtaken(chat, turn)
        message_id = await _send_unrecorded(chat, content, content_type)
        if not is_off_the_record.get() and (stored := native.find(self._account.client, message_id)):
            with logging_faults("Recording the bot's reply"):
                await self.record(chat, stored)
        return message_id

    async def record(self, chat: Conversation, stored: Stored) -> None:
        message, bot_id = native.decode(self._account.client, stored), self._account.inbox_id
        if text := text_of(message):
            await self._account.adapter.record_reply(
                bot_id,
                person_in(chat, bot_id),
                text,
                message_id=message.id.hex(),
                reply_to=replied_to(message),
                sent_at=message.sent_at,
                expires_at=await native.expiry(chat, stored),
            )

    async def _refuse_if_overtaken(self, group: Group, turn: XmtpTurn) -> None:
        """No sync is needed: a member whom the SDK has not heard of cannot decrypt what it sends."""
        if turn.recalled_in_epoch is None or turn.recalled_in_epoch == await native.epoch(group):
            return
        if await log_and_continue("Checking a reply's audience", self._is_still_readable(group, turn)):
            return
        error = AudienceChanged(
            "A reply was held back: someone joined the group after its context was recalled."
        )
        logging.getLogger("xmtp_memory").warning("%s", error)
        raise error

    async def _is_still_readable(self, group: Group, turn: XmtpTurn) -> bool:
        await self._roster.note(group)
        readable = await (await self._account.memory()).browse.still_readable(
            turn.who, list(turn.reads.items)
        )
        return readable is not None


async def _send(
    chat: Conversation, content: object, content_type: ContentTypeId | str | None = None
) -> bytes:
    if recorder := _recorders.get(id(chat._client)):
        return await recorder.send(chat, content, content_type)
    return await _send_unrecorded(chat, content, content_type)


# Every way to send ends in this method, and the SDK has no hook for it.
_recorders: WeakValueDictionary[int, ReplyRecorder] = WeakValueDictionary()
_send_unrecorded = Conversation.send
Conversation.send = _send  # type: ignore[method-assign,assignment]
