"""Hands memory each message, reaction, deletion and change of members."""

import asyncio

from xmtp import Conversation, Group
from xmtp_content_type_reaction import Reaction

from memory_plugin import Message
from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import PLATFORM, person_in
from xmtp_memory.content import deleted_by, has_inline_file, is_file, standing_reactions
from xmtp_memory.native import Stored
from xmtp_memory.replies import ReplyRecorder
from xmtp_memory.roster import Roster
from xmtp_memory.turn import XmtpTurn


class Recorder:
    """Every step is safe to repeat."""

    def __init__(self, account: Account, roster: Roster, replies: ReplyRecorder) -> None:
        self._account, self._roster, self._replies = account, roster, replies
        self._client = account.client

    async def take_in(self, turn: XmtpTurn) -> None:
        stored = turn.stored
        if native.is_update(stored):
            await self._note_update(turn)
        elif target := deleted_by(self._client, stored, turn.decoded):
            await self._erase(target)
        elif native.is_denied(turn.chat):
            return
        elif stored.sender_inbox_id == self._account.inbox_id:
            # What this installation says is recorded as it is sent, or is meant to be off the record.
            if turn.incoming.text and not native.is_from_this_installation(self._client, stored):
                await self._replies.record(turn.chat, stored)
        elif isinstance(reaction := turn.decoded.content, Reaction):
            await self._note_reaction(turn, reaction)
        elif turn.is_command:
            if not turn.is_live and turn.platform:
                await (await self._account.commands()).run_missed(turn.incoming, turn.platform)
        elif turn.incoming.text:
            await self._record(turn)

    async def erase_deleted(self, chat: Conversation, after_ns: int) -> None:
        """Carry out the deletions that have arrived, ahead of their turn."""
        async for stored in native.untyped_history(chat, after_ns):
            if target := deleted_by(self._client, stored, native.decode(self._client, stored)):
                await self._erase(target)

    async def erase_local_copies(self) -> None:
        """The SDK's database holds every message too. What memory has erased, in any process, goes from there."""
        memory, key = await self._account.memory(), f"xmtp erased {self._account.inbox_id}"
        done = await memory.events.load(key)
        position, message_ids = await memory.erase.erased_messages(
            PLATFORM, done if isinstance(done, int) else -1
        )
        if message_ids:
            await asyncio.to_thread(native.delete_local, self._client, message_ids)
        if position != done:
            await memory.events.save({key: position})

    async def ask_before_erasing(self) -> None:
        """The update that brought the bot back into a group may have been missed."""
        memory, conversations = await self._account.memory(), self._client.conversations
        if due := await memory.events.to_ask_about(PLATFORM):
            await conversations.sync_all_conversations()
        for chat in due:
            group = await conversations.get_conversation_by_id(bytes.fromhex(chat.chat_id or ""))
            is_present = group is not None and native.is_active(group)
            await (memory.events.bot_added if is_present else memory.events.found_absent)(chat)

    async def _record(self, turn: XmtpTurn) -> None:
        if isinstance(turn.chat, Group):
            await self._roster.note_arrival(turn.chat)
        adapter = self._account.adapter
        file_id = turn.message_id if adapter.media and has_inline_file(turn.decoded) else None
        answers_bot = turn.incoming.reply_to_user_id == self._account.inbox_id
        turn.message = Message(
            identity=turn.who,
            text=turn.incoming.text,
            message_id=turn.message_id,
            sent_at=turn.decoded.sent_at,
            reply_to=turn.incoming.reply_to,
            expires_at=await native.expiry(turn.chat, turn.stored),
            spam_exempt=not turn.is_live or answers_bot or is_file(turn.decoded),
            file_id=file_id,
            file_handle=file_id,
        )
        await adapter.store(turn)

    async def _erase(self, target: Stored) -> None:
        if chat := await self._client.conversations.get_conversation_by_id(target.conversation_id):
            memory = await self._account.memory()
            await memory.erase.message(person_in(chat, target.sender_inbox_id), target.id.hex())

    async def _note_reaction(self, turn: XmtpTurn, reaction: Reaction) -> None:
        emojis = standing_reactions(self._client, turn.who.user_id, reaction.reference)
        if emojis is not None:
            await (await self._account.memory()).react(turn.who, reaction.reference, emojis)

    async def _note_update(self, turn: XmtpTurn) -> None:
        if not isinstance(turn.chat, Group):
            return
        await self._roster.note(turn.chat)
        gone = turn.decoded.content.removed_inboxes + turn.decoded.content.left_inboxes
        if self._account.inbox_id in {each.inbox_id for each in gone} and not native.is_active(turn.chat):
            await (await self._account.memory()).events.bot_removed(turn.who)
