"""The outer middleware: sees every update, and remembers it before any handler runs."""

import asyncio
from collections.abc import Set
from typing import Any
from weakref import WeakValueDictionary

from aiogram.methods import TelegramMethod
from aiogram.types import ChatMemberUpdated, Message, TelegramObject, Update

from aiogram_memory.accounts import Accounts
from aiogram_memory.audience import Venue, is_ephemeral
from aiogram_memory.auto_delete import AutoDeleteTimers
from aiogram_memory.background import Background, logging_faults
from aiogram_memory.chat_events import ChatEvents, is_chat_event
from aiogram_memory.commands import CommandMiddleware
from aiogram_memory.content import edited_at, replied_to, text_of
from aiogram_memory.lifecycle import Lifecycle
from aiogram_memory.notices import give_notices
from aiogram_memory.replies import ReplyRecorder
from aiogram_memory.turn import TURN_KEY, Handler, Turn, current_turn

_COMMAND_PATIENCE_SECONDS = 10


class RecordingMiddleware:
    def __init__(
        self,
        accounts: Accounts,
        background: Background,
        venues: Set[Venue],
        commands: CommandMiddleware,
        replies: ReplyRecorder,
        lifecycle: Lifecycle,
    ) -> None:
        self._accounts = accounts
        self._background = background
        self._venues = venues
        self._commands = commands
        self._replies = replies
        self._lifecycle = lifecycle
        self._chat_events = ChatEvents(accounts)
        self._timers = AutoDeleteTimers(accounts, background)
        self._commands_under_way: WeakValueDictionary[tuple[int, str], asyncio.Future[None]] = (
            WeakValueDictionary()
        )

    async def __call__(self, handler: Handler, update: TelegramObject, data: dict[str, Any]) -> Any:
        turn = None
        with self._lifecycle.handling_update() as handled:
            with logging_faults("Reading an update"):
                assert isinstance(update, Update)
                self._replies.watch(data["bot"])
                turn = data[TURN_KEY] = Turn.of(data["bot"], update)
                await self._take_in(turn, handled)
            if turn is None:
                return await handler(update, data)
            token = current_turn.set(turn)
            try:
                result = await handler(update, data)
            finally:
                current_turn.reset(token)
                self._follow_up(turn)
            if isinstance(result, TelegramMethod):
                with logging_faults("Recording the bot's reply"):
                    await self._replies.note_returned(turn, result, is_polling="bots" in data)
            return result

    async def _take_in(self, turn: Turn, handled: asyncio.Future[None]) -> None:
        turn.is_command = await self._commands.claims(turn)
        speaker = turn.bot.id, turn.identity.person
        earlier_command = self._commands_under_way.get(speaker)
        if turn.is_command:
            self._commands_under_way[speaker] = handled
        if is_chat_event(turn.event):
            await self._background.finish("Noting a change in a chat", self._chat_events.note(turn))
        elif turn.message and turn.venue in self._venues and _is_kept(turn, turn.message):
            await self._background.finish(
                "Recording a message", self._record(turn, turn.message, earlier_command)
            )

    async def _record(
        self, turn: Turn, message: Message, earlier_command: asyncio.Future[None] | None
    ) -> None:
        if earlier_command and not earlier_command.done():
            # After downtime updates run at once, yet `/memory off` must hold for the message after it.
            await asyncio.wait([earlier_command], timeout=_COMMAND_PATIENCE_SECONDS)
        memory = (await self._accounts.of(turn.bot)).memory
        parent = replied_to(message)
        turn.receipt = await memory.record(
            turn.identity,
            # A message that was edited into a command loses its old words.
            "" if turn.is_command else text_of(message),
            message_id=turn.message_id,
            sent_at=message.date,
            reply_to=str(parent.message_id) if parent else None,
            edited_at=(edited_at(message) or message.date) if turn.is_edit else None,
            secondhand=bool(message.via_bot or message.sender_chat),
            confined=bool(message.has_protected_content) or not turn.is_everyday,
            spam_exempt=bool(message.media_group_id),
        )

    def _follow_up(self, turn: Turn) -> None:
        """Our own calls to Telegram wait until the handler is done, and nothing waits for them."""
        start = self._background.start
        if isinstance(turn.event, ChatMemberUpdated):
            start("Greeting a group", self._chat_events.greet(turn.bot, turn.event))
        if not turn.is_everyday or not (turn.receipt or turn.context is not None):
            return
        start("Giving a notice", give_notices(self._accounts, turn))
        if turn.message and turn.receipt and turn.receipt.stored and not turn.is_edit:
            self._timers.cover(turn.bot, turn.message)


def _is_kept(turn: Turn, message: Message) -> bool:
    # A forward is someone else's words, unless it is a channel's own post arriving in its discussion group.
    is_borrowed = message.forward_origin and not message.is_automatic_forward
    if is_borrowed or is_ephemeral(message):
        return False
    return turn.is_edit or (not turn.is_command and bool(text_of(message)))
