"""The outer middleware: sees every update, and remembers it before any handler runs."""

import asyncio
from collections.abc import Set
from typing import Any

from aiogram.methods import TelegramMethod
from aiogram.types import ChatMemberUpdated, Message, TelegramObject, Update

from aiogram_memory.accounts import Accounts
from aiogram_memory.audience import ChatType, is_ephemeral
from aiogram_memory.auto_delete import AutoDeleteTimers
from aiogram_memory.chat_events import ChatEvents, is_chat_event
from aiogram_memory.commands import CommandMiddleware
from aiogram_memory.content import text_of
from aiogram_memory.lifecycle import Lifecycle
from aiogram_memory.notices import Notices
from aiogram_memory.ordering import SpeakerOrder, wait_for
from aiogram_memory.replies import ReplyRecorder
from aiogram_memory.turn import TURN_KEY, Handler, Turn, current_turn
from memory_plugin.model.faults import logging_faults
from memory_plugin.model.tasks import TaskRunner


class RecordingMiddleware:
    def __init__(
        self,
        accounts: Accounts,
        tasks: TaskRunner,
        chat_types: Set[ChatType],
        commands: CommandMiddleware,
        replies: ReplyRecorder,
        notices: Notices,
        lifecycle: Lifecycle,
    ) -> None:
        self._accounts = accounts
        self._tasks = tasks
        self._chat_types = chat_types
        self._commands = commands
        self._replies = replies
        self._notices = notices
        self._lifecycle = lifecycle
        self._chat_events = ChatEvents(accounts)
        self._timers = AutoDeleteTimers(accounts, tasks)
        self._order = SpeakerOrder()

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
        self._timers.note(turn)
        ahead = self._order.ahead_of(turn)
        if is_chat_event(turn.event):
            await self._tasks.finish("Noting a change in a chat", self._chat_events.note(turn))
        elif turn.message and turn.chat_type in self._chat_types and _is_kept(turn, turn.message):
            recording = self._tasks.start("Recording a message", self._record(turn, ahead))
            self._order.add(turn, recording)
            await self._tasks.wait_briefly(recording)
        elif turn.is_command:
            self._order.add(turn, handled)
            await wait_for(ahead)

    async def _record(self, turn: Turn, ahead: list[asyncio.Future[Any]]) -> None:
        await wait_for(ahead)
        turn.receipt = await turn.record_in((await self._accounts.of(turn.bot)).memory)

    def _follow_up(self, turn: Turn) -> None:
        """Our own calls to Telegram wait until the handler is done, and nothing waits for them."""
        start = self._tasks.start
        if isinstance(turn.event, ChatMemberUpdated):
            start("Greeting a group", self._chat_events.greet(turn.bot, turn.event))
        if turn.receipt and turn.receipt.stored:
            self._timers.look_up(turn)
        if not turn.is_everyday or not (turn.receipt or turn.context is not None):
            return
        if turn.identity.is_group and turn.bot.id not in self._accounts.usernames:
            start("Looking up the bot's username", self._accounts.look_up_username(turn.bot))
        if self._notices.may_be_due(turn):
            start("Giving a notice", self._notices.give(turn))


def _is_kept(turn: Turn, message: Message) -> bool:
    # A forward is someone else's words, unless it is a channel's own post arriving in its discussion group.
    is_borrowed = message.forward_origin and not message.is_automatic_forward
    if is_borrowed or is_ephemeral(message):
        return False
    return turn.is_edit or (not turn.is_command and bool(text_of(message)))
