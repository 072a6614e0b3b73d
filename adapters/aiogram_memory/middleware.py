"""Where aiogram calls memory: before any handler, before the commands' turn, and around the chosen handler."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from aiogram import Bot, Dispatcher
from aiogram.dispatcher.event.bases import CancelHandler, SkipHandler
from aiogram.dispatcher.event.handler import FilterObject
from aiogram.exceptions import TelegramAPIError
from aiogram.methods import TelegramMethod
from aiogram.types import CallbackQuery, ChatMemberUpdated, ErrorEvent, Message, TelegramObject, Update

from aiogram_memory import chat_events, content, files, handler_flags
from aiogram_memory.audience import ChatType
from aiogram_memory.chat_settings import ChatSettings
from aiogram_memory.handler_flags import CONTEXT_KEY, TOOLS_KEY
from aiogram_memory.replies import ReplyRecorder
from aiogram_memory.turn import TelegramTurn
from memory_plugin import MemoryContext
from memory_plugin.adapter import Adapter, RecallOptions
from memory_plugin.model.faults import logging_faults

type Handler = Callable[[TelegramObject, dict[str, Any]], Awaitable[Any]]

_TURN_KEY = "memory_turn"
_TOAST_LIMIT = 200


class Middleware:
    def __init__(
        self,
        dispatcher: Dispatcher,
        adapter: Adapter,
        kept_types: Set[ChatType],
        command_filter: Callable[..., Any] | None,
    ) -> None:
        self.adapter, self.replies = adapter, ReplyRecorder(adapter, kept_types)
        self.chat_settings = ChatSettings(adapter)
        self.running: set[asyncio.Future[None]] = set()  # one for each update that is being handled
        self._dispatcher, self._kept_types = dispatcher, kept_types
        self._command_filter = FilterObject(command_filter) if command_filter is not None else None
        self._usernames: dict[int, str | None] = {}
        self._watching: dict[int, asyncio.Task[None]] = {}  # by bot; each ends when memory closes

    def watch(self, bot: Bot) -> None:
        self.replies.watch(bot)
        self._watching[bot.id] = self.chat_settings.watch(bot)
        self.adapter.read_files(str(bot.id), partial(files.download, bot))

    async def on_update(self, handler: Handler, update: TelegramObject, data: dict[str, Any]) -> Any:
        """Sees every update, and remembers it before any handler runs, unless the handler may say no."""
        self.running.add(done := asyncio.get_running_loop().create_future())
        try:
            turn = None
            with logging_faults("Reading an update"):
                turn = data[_TURN_KEY] = await self._turn_of(data["bot"], update)
            if turn is None:
                return await handler(update, data)
            async with self.adapter.handling(turn):
                knows_settings = turn.bot_chat in self.chat_settings.fresh
                with logging_faults("Reading an update"):
                    await self._take_in(turn, update, data)
                    if not knows_settings:
                        await self.chat_settings.note(turn)
                try:
                    result = await handler(update, data)
                finally:
                    if not knows_settings:
                        self.chat_settings.after_handlers(turn)
                    if isinstance(turn.event, ChatMemberUpdated):
                        self.adapter.tasks.start(
                            "Greeting a group", chat_events.greet(self.adapter, turn, turn.event)
                        )
                if isinstance(result, TelegramMethod):
                    with logging_faults("Recording the bot's reply"):
                        await self.replies.note_returned(turn, result, is_polling="bots" in data)
                return result
        finally:
            self.running.discard(done)
            done.set_result(None)

    async def on_error(self, handler: Handler, event: TelegramObject, data: dict[str, Any]) -> Any:
        """An error handler may repeat the update anywhere, so what it sends belongs to the turn as well."""
        if (turn := data.get(_TURN_KEY)) is None:
            return await handler(event, data)
        with self.adapter.resumed(turn):
            return await handler(event, data)

    async def before_handlers(self, handler: Handler, event: TelegramObject, data: dict[str, Any]) -> Any:
        """Answers the commands here, since a catch-all handler on the dispatcher would beat any router of ours."""
        turn: TelegramTurn | None = data.get(_TURN_KEY)
        if turn is None or not turn.is_command:
            return await handler(event, data)
        if self._command_filter and not await self._command_filter.call(event, **data):
            return await handler(event, data)
        await turn.look_up_username()
        await self.chat_settings.before_read(turn)
        if not isinstance(press := turn.event, CallbackQuery):
            return await self.adapter.run_command(turn)
        with logging_faults("Answering a command"):
            assert turn.platform is not None
            commands = (await self.adapter.account(turn.account_id)).commands
            toast = await commands.press(turn.incoming, press.data or "", turn.platform)
            with suppress(TelegramAPIError):  # the press may be too old to answer by now
                await turn.bot.answer_callback_query(press.id, toast and toast[:_TOAST_LIMIT])
        return None

    async def around_handler(self, handler: Handler, event: TelegramObject, data: dict[str, Any]) -> Any:
        """Gives the chosen handler what it asks for, and lets it decide whether the update is remembered."""
        asks, turn = handler_flags.read(data["handler"]), data.get(_TURN_KEY)
        if turn and not isinstance(event, ErrorEvent):
            # What people type into a form is for that form: a password, say.
            is_form_input = data.get("raw_state") is not None and not (
                asks.context or asks.tools or turn.is_edit
            )
            if turn.may_be_remembered:
                await self.adapter.decide(
                    turn, remember=not is_form_input if asks.remember is None else asks.remember
                )
        if not (asks.context or asks.tools):
            return await handler(event, data)
        if turn is None or isinstance(event, ErrorEvent):  # an error report may be sent anywhere
            turn = TelegramTurn(data["bot"], event, self._kept_types, self._usernames)
        if turn.is_kept_type and await self.adapter.is_blocked(turn):
            raise SkipHandler
        await self.chat_settings.before_read(turn)
        given: dict[str, Any] = (
            {TOOLS_KEY: await self.adapter.tools(turn, reader=turn.reader)} if asks.tools else {}
        )
        if asks.context:
            given[CONTEXT_KEY] = await self._recall(turn, asks.options)
        try:
            result = await handler(event, data | given)
        except SkipHandler, CancelHandler:
            raise
        except Exception:
            turn.succeeded = False
            raise
        turn.succeeded = True
        return result

    async def _turn_of(self, bot: Bot, update: TelegramObject) -> TelegramTurn:
        watching = self._watching.get(bot.id)
        if watching is None or watching.done() or self.replies not in bot.session.middleware:
            self.watch(bot)
        turn = TelegramTurn(
            bot, update, self._kept_types, self._usernames, reads_media=bool(self.adapter.media)
        )
        if isinstance(turn.event, CallbackQuery):
            turn.is_command = bool(turn.platform) and self.adapter.commands.claims_press(
                turn.event.data or ""
            )
        elif (words := turn.incoming.text.lstrip()).startswith("/"):
            addressee = words.split(maxsplit=1)[0].partition("@")[2]
            # Only for a command that could be ours is it worth asking Telegram for the bot's name.
            if addressee and self.adapter.commands.claims(replace(turn.incoming, bot_username=addressee)):
                await turn.look_up_username()
            turn.is_command = self.adapter.claims(turn)
        if turn.is_command and turn.message:  # what is edited into a command loses its old words
            turn.message = replace(turn.message, text="") if turn.is_edit else None
        return turn

    async def _take_in(self, turn: TelegramTurn, update: TelegramObject, data: dict[str, Any]) -> None:
        if not turn.incoming.text and chat_events.is_chat_event(turn.event):
            await self.adapter.tasks.finish("Noting a change in a chat", chat_events.note(self.adapter, turn))
        elif turn.message and isinstance(update, Update):
            in_form = data.get("raw_state") is not None and not turn.is_edit
            may_refuse = in_form or handler_flags.any_refuses(self._dispatcher, update.event_type)
            await self.adapter.record(turn, await_decision=may_refuse)

    async def _recall(self, turn: TelegramTurn, options: RecallOptions) -> MemoryContext:
        if isinstance(message := turn.event, Message):
            about: RecallOptions = {
                "quoted": content.quote_in(message),
                "involved_users": content.people_in(message),
            }
            options = about | options
        query = content.query_of(turn.event)
        # Left in, `@the_bot` or `/ask` makes every question to the bot look like every other.
        subject = content.without_command(query)
        if username := self._usernames.get(turn.bot.id):
            subject = re.sub(rf"@{re.escape(username)}\b[,:]?", "", subject, flags=re.IGNORECASE)
        subject = subject.strip() or query
        context = await self.adapter.recall(turn, subject, reader=turn.reader, **options)
        return context if subject == query else replace(context, query=query)
