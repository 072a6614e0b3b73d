"""Takes in each message once and in order, and decides which are answered.

The stream both repeats and skips messages, so it only says when to look. They are read from the SDK's database.
"""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from cachetools import LRUCache
from xmtp import Conversation

from memory_plugin.model.errors import StoreError
from memory_plugin.model.faults import logging_faults
from memory_plugin.model.metrics import report_fault
from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import person_in
from xmtp_memory.bookmarks import Bookmarks
from xmtp_memory.delivery import XmtpPlatform
from xmtp_memory.native import Message, Stored
from xmtp_memory.recording import Recorder
from xmtp_memory.roster import Roster
from xmtp_memory.turn import XmtpTurn

_STILL_FRESH = timedelta(minutes=1)  # a message that the stream missed is answered up to this age
_CLOCKS_MAY_DIFFER = timedelta(minutes=5)
_NEVER = datetime.max.replace(tzinfo=UTC)


class Inbox:
    def __init__(
        self,
        account: Account,
        roster: Roster,
        recorder: Recorder,
        dispatch: Callable[[Message], Awaitable[None]],
    ) -> None:
        self._account, self._recorder, self._dispatch = account, recorder, dispatch
        self._client, self._roster = account.client, roster
        self._bookmarks = Bookmarks(account)
        self._answered: LRUCache[bytes, bool] = LRUCache(10_000)
        self._caught_up_at = datetime.now(UTC)

    async def catch_up(self, *, was_only_disconnected: bool) -> None:
        """Take in what was missed. Raises if the node cannot be reached."""
        self._caught_up_at = datetime.now(UTC)
        answer_from = self._caught_up_at - _STILL_FRESH if was_only_disconnected else _NEVER
        with logging_faults("Opening memory"):
            await self._bookmarks.begin()
        for chat in await self._sync_all():
            try:
                await self._catch_up_on(chat, answer_from)
            except Exception as error:
                report_fault("Catching up on a chat", error)
                if isinstance(error, StoreError):
                    return  # each chat is read at its next message instead

    async def on_streamed(self, message: Message) -> None:
        chat = await self._client.conversations.get_conversation_by_id(message.conversation_id)
        if chat is None or (stored := native.find(self._client, message.id)) is None:
            return  # it has expired already
        answer_from = max(message.sent_at - _STILL_FRESH, self._caught_up_at - _CLOCKS_MAY_DIFFER)
        unread = await self._account.tasks.finish("Reading a chat", self._unread(chat, stored))
        for each in [stored] if unread is None else unread:
            turn = await self._turn(chat, each, answer_from, message if each.id == message.id else None)
            # Once the store fails, the rest stays unread for the next look, and is answered without memory.
            if unread and not await self._account.tasks.finish("Recording", self._take_in(turn)):
                unread = None
            await self._answer(turn)

    async def _sync_all(self) -> list[Conversation]:
        conversations, count = self._client.conversations, -1
        chats: list[Conversation] = []
        while len(chats) != count:  # welcomes come a page at a time too
            await conversations.sync_all_conversations()
            count, chats = len(chats), await conversations.list()
        return chats

    async def _catch_up_on(self, chat: Conversation, answer_from: datetime) -> None:
        bookmark = await self._bookmarks.of(chat)
        if await native.newest_ns(chat) > bookmark.newest_ns:
            for each in (chat, *await native.twins(chat)):
                await native.sync(each)
        looks_again = True
        while looks_again:  # sending an answer fetches messages, which the stream then skips
            looks_again = False
            async for stored in native.history(chat, bookmark.floor_ns):
                if not bookmark.has_passed(stored):
                    turn = await self._turn(chat, stored, answer_from)
                    await self._take_in(turn)
                    looks_again |= await self._answer(turn)
            if looks_again:
                await self._account.tasks.idle()

    async def _unread(self, chat: Conversation, streamed: Stored) -> list[Stored]:
        bookmark = await self._bookmarks.of(chat)
        if bookmark.has_passed(streamed):
            return []
        after_ns = min(bookmark.newest_ns, streamed.sent_at_ns) - 1
        return [stored async for stored in native.history(chat, after_ns) if not bookmark.has_passed(stored)]

    async def _turn(
        self, chat: Conversation, stored: Stored, answer_from: datetime, decoded: Message | None = None
    ) -> XmtpTurn:
        message, sender = decoded or native.decode(self._client, stored), stored.sender_inbox_id
        is_own = sender == self._account.inbox_id
        who = person_in(chat, sender)
        who = who if is_own else await self._account.names.named(who)
        platform = XmtpPlatform(chat, who.user_id, self._roster) if who.chat and not is_own else None
        is_live = message.sent_at >= answer_from
        turn = XmtpTurn(self._account.inbox_id, chat, stored, message, who, platform, is_live=is_live)
        turn.is_command = self._account.adapter.claims(turn)
        return turn

    async def _take_in(self, turn: XmtpTurn) -> bool:
        try:
            await self._recorder.take_in(turn)
        except StoreError:
            raise
        except Exception as error:  # it would fail again, and hold up the whole chat
            report_fault("Recording", error)
        await self._bookmarks.add(turn.chat, turn.stored)
        return True

    async def _answer(self, turn: XmtpTurn) -> bool:
        if not turn.is_live or turn.decoded.id in self._answered:
            return False
        self._answered[turn.decoded.id] = True
        async with self._account.adapter.handling(turn):
            await self._dispatch(turn.decoded)
        return True
