"""Hands memory each message, reaction, deletion and change of members."""

from xmtp import Conversation, Group
from xmtp_content_type_reaction import Reaction

from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import person_in
from xmtp_memory.content import deleted_by, is_file, replied_to, standing_reactions
from xmtp_memory.delivery import XmtpPlatform
from xmtp_memory.native import Stored
from xmtp_memory.replies import ReplyRecorder
from xmtp_memory.roster import Roster
from xmtp_memory.turn import Turn


class Recorder:
    """Every step is safe to repeat."""

    def __init__(self, account: Account, roster: Roster, replies: ReplyRecorder) -> None:
        self._account, self._roster, self._replies = account, roster, replies
        self._client = account.client

    async def take_in(self, turn: Turn) -> None:
        stored = turn.stored
        if native.is_update(stored):
            await self._note_update(turn)
        elif target := deleted_by(self._client, stored, turn.message):
            await self._erase(target)
        elif native.is_denied(turn.chat):
            return
        elif stored.sender_inbox_id == self._account.inbox_id:
            # What this installation says is recorded as it is sent, or is meant to be off the record.
            if turn.text and not native.is_from_this_installation(self._client, stored):
                await self._replies.record(turn.chat, stored, None)
        elif isinstance(reaction := turn.message.content, Reaction):
            await self._note_reaction(turn, reaction)
        elif turn.is_command:
            if not turn.is_live:
                platform = XmtpPlatform(turn.chat, turn.identity.user_id, self._roster)
                await (await self._account.commands()).run_missed(turn.incoming, platform)
        elif turn.text:
            await self._record(turn)

    async def erase_deleted(self, chat: Conversation, after_ns: int) -> None:
        """Carry out the deletions that have arrived, ahead of their turn."""
        async for stored in native.untyped_history(chat, after_ns):
            if target := deleted_by(self._client, stored, native.decode(self._client, stored)):
                await self._erase(target)

    async def _record(self, turn: Turn) -> None:
        if isinstance(turn.chat, Group):
            await self._roster.note_arrival(turn.chat)
        turn.receipt = await (await self._account.memory()).record(
            turn.identity,
            turn.text,
            message_id=turn.message_id,
            sent_at=turn.message.sent_at,
            reply_to=replied_to(turn.message),
            expires_at=await native.expiry(turn.chat, turn.stored),
            spam_exempt=not turn.is_live or is_file(turn.message),
        )

    async def _erase(self, target: Stored) -> None:
        if chat := await self._client.conversations.get_conversation_by_id(target.conversation_id):
            memory = await self._account.memory()
            await memory.erase.message(person_in(chat, target.sender_inbox_id), target.id.hex())

    async def _note_reaction(self, turn: Turn, reaction: Reaction) -> None:
        emojis = standing_reactions(self._client, turn.identity.user_id, reaction.reference)
        if emojis is not None:
            await (await self._account.memory()).react(turn.identity, reaction.reference, emojis)

    async def _note_update(self, turn: Turn) -> None:
        if not isinstance(turn.chat, Group):
            return
        await self._roster.note(turn.chat)
        gone = turn.message.content.removed_inboxes + turn.message.content.left_inboxes
        if self._account.inbox_id in {each.inbox_id for each in gone} and not native.is_active(turn.chat):
            await (await self._account.memory()).events.bot_removed(turn.identity)
