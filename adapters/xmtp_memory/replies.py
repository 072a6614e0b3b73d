"""Remembers what the bot itself says, with the context that it was said from."""

import logging
from weakref import WeakValueDictionary

from xmtp import Conversation, Group
from xmtp_content_type_primitives import ContentTypeId

from memory_plugin import MemoryPluginError
from memory_plugin.model.faults import log_and_continue
from memory_plugin.storage import quoting
from memory_plugin.unrecorded import is_off_the_record
from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import key_of, person_in
from xmtp_memory.content import replied_to, text_of
from xmtp_memory.native import Stored
from xmtp_memory.roster import Roster
from xmtp_memory.turn import Turn, current_turn


class AudienceChanged(MemoryPluginError):
    """A reply was not sent: someone joined while it was written, and may not hear what its context held."""


class ReplyRecorder:
    def __init__(self, account: Account, roster: Roster) -> None:
        self._account, self._roster = account, roster
        _recorders[id(account.client)] = self

    async def send(
        self, chat: Conversation, content: object, content_type: ContentTypeId | str | None
    ) -> bytes:
        turn = current_turn.get()
        if turn and turn.bot_id != self._account.inbox_id:
            turn = None
        if turn and isinstance(chat, Group) and chat.id == turn.chat.id:
            await self._refuse_if_overtaken(chat, turn)
        message_id = await _send_unrecorded(chat, content, content_type)
        if not is_off_the_record.get() and (stored := native.find(self._account.client, message_id)):
            await self._account.tasks.finish("Recording the bot's reply", self.record(chat, stored, turn))
        return message_id

    async def record(self, chat: Conversation, stored: Stored, turn: Turn | None) -> None:
        message = native.decode(self._account.client, stored)
        if not (text := text_of(message)):
            return
        answers: str | None
        if turn and key_of(turn.chat) == key_of(chat):
            listener, answers = turn.identity, turn.message_id
        else:
            listener, answers = person_in(chat, self._account.inbox_id), replied_to(message)
        await (await self._account.memory()).record_reply(
            listener,
            text,
            message_id=message.id.hex(),
            answers=answers,
            context=turn.context if turn else None,
            sent_at=message.sent_at,
            expires_at=await native.expiry(chat, stored),
        )

    async def _refuse_if_overtaken(self, group: Group, turn: Turn) -> None:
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

    async def _is_still_readable(self, group: Group, turn: Turn) -> bool:
        await self._roster.note(group)
        memory, shown = await self._account.memory(), turn.context.item_ids if turn.context else ()
        readable = await memory.store.db.read(quoting.still_readable, memory.reader(turn.identity), shown)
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
