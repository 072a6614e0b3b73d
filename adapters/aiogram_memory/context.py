"""The inner middleware: recalls for the handlers that ask, and tells memory how they fared."""

import re
from collections.abc import Set
from dataclasses import replace
from typing import Any

from aiogram.dispatcher.event.bases import CancelHandler, SkipHandler
from aiogram.dispatcher.flags import get_flag
from aiogram.types import CallbackQuery, ErrorEvent, Message, MessageOrigin, TelegramObject

from aiogram_memory.accounts import Accounts
from aiogram_memory.audience import ChatType, author_of, identify, stranger
from aiogram_memory.content import replied_to, text_of, without_command
from aiogram_memory.notices import Notices
from aiogram_memory.turn import TURN_KEY, Handler, Turn
from memory_plugin import MemoryContext, Quote
from memory_plugin.model.faults import log_and_continue
from memory_plugin.model.tasks import TaskRunner

CONTEXT_KEY = "memory_context"


class ContextMiddleware:
    def __init__(
        self, accounts: Accounts, tasks: TaskRunner, chat_types: Set[ChatType], notices: Notices
    ) -> None:
        self._accounts = accounts
        self._tasks = tasks
        self._chat_types = chat_types
        self._notices = notices

    async def __call__(self, handler: Handler, event: TelegramObject, data: dict[str, Any]) -> Any:
        wish = get_flag(data, CONTEXT_KEY)
        if not wish and CONTEXT_KEY not in data["handler"].params:
            return await handler(event, data)
        turn: Turn | None = data.get(TURN_KEY)
        if turn is None or isinstance(event, ErrorEvent):  # an error report may be sent anywhere
            turn = Turn(data["bot"], event)
        if await self._is_blocked(turn):
            raise SkipHandler
        turn.context = await self._recall(turn, _query_of(event), wish if isinstance(wish, dict) else {})
        try:
            result = await handler(event, {**data, CONTEXT_KEY: turn.context})
        except SkipHandler, CancelHandler:
            raise
        except Exception:
            await self._report(turn, turn.context, success=False)
            raise
        await self._report(turn, turn.context, success=True)
        return result

    async def _is_blocked(self, turn: Turn) -> bool:
        if turn.chat_type not in self._chat_types:
            return False
        if turn.receipt is None:
            return bool(await self._tasks.finish("Checking for a block", self._look_up_block(turn)))
        if turn.receipt.is_blocked and turn.is_everyday:
            await self._tasks.finish("Giving a notice", self._notices.give(turn))
        return turn.receipt.is_blocked

    async def _look_up_block(self, turn: Turn) -> bool:
        return await (await self._accounts.of(turn.bot)).commands.is_blocked(turn.identity)

    async def _recall(self, turn: Turn, query: str, options: dict[str, Any]) -> MemoryContext:
        identity = identify(turn.event) if turn.chat_type in self._chat_types else stranger(turn.speaker)
        account = await log_and_continue("Recall", self._accounts.of(turn.bot))
        if account is None:
            return MemoryContext.after_fault(identity, query)
        if message := turn.message:
            about = {"quoted": _quote_in(message), "involved_users": _people_in(message)}
            options = {"message_id": turn.message_id, **about, **options}
        subject = _without_address(query, self._accounts.usernames.get(turn.bot.id))
        context = await account.memory.context_or_empty(identity, subject, **options)
        return context if subject == query else replace(context, query=query)

    async def _report(self, turn: Turn, context: MemoryContext, *, success: bool) -> None:
        async def report() -> None:
            await (await self._accounts.of(turn.bot)).memory.report(turn.identity, context, success=success)

        if context.recalled_ids:
            await self._tasks.finish("Noting how a reply went", report())


def _query_of(event: TelegramObject) -> str:
    if isinstance(event, Message):
        return text_of(event)
    if isinstance(event, CallbackQuery):
        keyboard = event.message.reply_markup if isinstance(event.message, Message) else None
        buttons = (button for row in keyboard.inline_keyboard for button in row) if keyboard else ()
        return next(
            (button.text for button in buttons if button.callback_data == event.data), event.data or ""
        )
    return str(getattr(event, "query", ""))


def _without_address(text: str, bot_username: str | None) -> str:
    """Left in, `@the_bot` or `/ask` makes every question to the bot look like every other."""
    subject = without_command(text)
    if bot_username:
        subject = re.sub(rf"@{re.escape(bot_username)}\b[,:]?", "", subject, flags=re.IGNORECASE)
    return subject.strip() or text


def _quote_in(message: Message) -> Quote | None:
    if message.forward_origin:
        return Quote("forward", _name_behind(message.forward_origin), text_of(message))
    parent = replied_to(message)
    author = author_of(parent).full_name if parent else None
    if message.quote:
        elsewhere = message.external_reply
        return Quote("quote", _name_behind(elsewhere.origin) if elsewhere else author, message.quote.text)
    if parent is None or not (words := text_of(parent)):
        return None
    return Quote("reply", _name_behind(parent.forward_origin) if parent.forward_origin else author, words)


def _name_behind(origin: MessageOrigin) -> str | None:
    for field in ("sender_user", "sender_chat", "chat"):
        if source := getattr(origin, field, None):
            return str(source.full_name)
    return getattr(origin, "sender_user_name", None)


def _people_in(message: Message) -> list[str]:
    text = message.text or message.caption or ""
    entities = message.entities or message.caption_entities or ()
    people = [
        str(entity.user.id) if entity.user else entity.extract_from(text)
        for entity in entities
        if entity.user or entity.type == "mention"
    ]
    if parent := replied_to(message):
        people.append(str(author_of(parent).id))
    return people
