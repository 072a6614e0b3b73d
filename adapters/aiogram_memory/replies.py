"""Remembers what the bot itself says. No update reports that, so it is read off the session."""

import html
import re
import uuid
from collections.abc import Set
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from aiogram import Bot
from aiogram.client.default import Default
from aiogram.client.session.middlewares.base import NextRequestMiddlewareType
from aiogram.exceptions import TelegramMigrateToChat
from aiogram.methods import DeleteMessage, DeleteMessages, TelegramMethod
from aiogram.types import Message
from cachetools import LRUCache

from aiogram_memory.audience import ChatType, author_of, chat_type_of, chat_with_id, is_ephemeral, speaker_at
from aiogram_memory.content import edited_at, replied_to, text_of
from aiogram_memory.turn import TelegramTurn
from memory_plugin.adapter import Adapter
from memory_plugin.model.faults import logging_faults
from memory_plugin.model.unrecorded import is_off_the_record

_HTML_TAG = re.compile(r"<[^<>]*>")


class _Returned(NamedTuple):
    """A reply that a handler returned instead of sending. Holding the method keeps its `id()` unique."""

    method: TelegramMethod[Any]
    turn: TelegramTurn
    provisional_id: str | None


class ReplyRecorder:
    def __init__(self, adapter: Adapter, chat_types: Set[ChatType]) -> None:
        self._adapter, self._tasks = adapter, adapter.tasks
        self._chat_types = chat_types
        self._watched: set[int] = set()
        self._returned: LRUCache[int, _Returned] = LRUCache(256)

    def watch(self, bot: Bot) -> None:
        self._watched.add(bot.id)
        if self not in bot.session.middleware:  # several bots may share a session
            bot.session.middleware(self)

    def stop_watching(self) -> None:
        self._watched.clear()

    async def __call__(
        self, make_request: NextRequestMiddlewareType[Any], bot: Bot, method: TelegramMethod[Any]
    ) -> Any:
        if bot.id not in self._watched:
            return await make_request(bot, method)
        try:
            result = await make_request(bot, method)
        except TelegramMigrateToChat as news:
            old_id = getattr(method, "chat_id", None)
            self._tasks.start(
                "Following a group's upgrade", self._follow(bot, old_id, news.migrate_to_chat_id)
            )
            raise
        if not is_off_the_record.get() and bot.id in self._watched:
            with logging_faults("Recording the bot's reply"):
                await self._note(bot, method, result)
        return result

    async def note_returned(
        self, turn: TelegramTurn, method: TelegramMethod[Any], *, is_polling: bool
    ) -> None:
        """Under a webhook, a returned reply may leave in the HTTP response, unseen by the session."""
        text = _text_to_send(turn, method) if not is_polling and turn.is_kept_type else None
        edited_id = getattr(method, "message_id", None)
        provisional_id = f"unsent-{uuid.uuid4().hex}" if text and edited_id is None else None
        if text:
            # Whole seconds, as in Telegram's own times, or the next edit could seem the older.
            now = datetime.now(UTC).replace(microsecond=0) if edited_id else None
            await self._adapter.record_reply(
                turn.account_id, turn.who, text, message_id=provisional_id or str(edited_id), edited_at=now
            )
        self._returned[id(method)] = _Returned(method, turn, provisional_id)

    async def _note(self, bot: Bot, method: TelegramMethod[Any], result: object) -> None:
        if isinstance(method, DeleteMessage | DeleteMessages):
            deleted = [method.message_id] if isinstance(method, DeleteMessage) else method.message_ids
            self._tasks.start("Forgetting a deleted message", self._forget(bot, method.chat_id, deleted))
            return
        returned = self._returned.pop(id(method), None)
        with self._adapter.resumed(returned.turn) if returned else nullcontext():
            for sent in result if isinstance(result, list) else [result]:
                if isinstance(sent, Message) and self._is_kept(sent):
                    await self._record(bot, sent, returned.provisional_id if returned else None)

    def _is_kept(self, sent: Message) -> bool:
        has_words = bool(text_of(sent) or sent.edit_date)
        return (
            has_words
            and chat_type_of(sent) in self._chat_types
            and not (sent.forward_origin or is_ephemeral(sent))
        )

    async def _record(self, bot: Bot, sent: Message, provisional_id: str | None) -> None:
        listener = speaker_at(sent, sent.chat if sent.chat.type == "private" else author_of(sent))
        record = partial(self._adapter.record_reply, str(bot.id), listener)
        if provisional_id:  # an edit to nothing withdraws the stand-in
            await record("", message_id=provisional_id, edited_at=sent.date)
        parent = replied_to(sent)
        await record(
            text_of(sent),
            message_id=str(sent.message_id) if sent.message_id else None,
            reply_to=str(parent.message_id) if parent else None,
            sent_at=sent.date,
            edited_at=edited_at(sent),
        )

    async def _forget(self, bot: Bot, chat_id: int | str, message_ids: list[int]) -> None:
        memory = await self._adapter.memory_of(str(bot.id))
        for message_id in message_ids:
            await memory.erase.message(chat_with_id(chat_id), str(message_id))

    async def _follow(self, bot: Bot, old_id: int | str | None, new_id: int) -> None:
        if old_id is not None:
            memory = await self._adapter.memory_of(str(bot.id))
            await memory.events.moved(chat_with_id(old_id), chat_with_id(new_id))


def _text_to_send(turn: TelegramTurn, method: TelegramMethod[Any]) -> str | None:
    """The words that `method` would put before everyone in the turn's own chat."""
    seen = turn.shown_message
    if seen is None or str(getattr(method, "chat_id", None)) != str(seen.chat.id):
        return None
    if getattr(method, "business_connection_id", None) != seen.business_connection_id:
        return None
    if getattr(method, "ephemeral_message_parameters", None) or getattr(method, "receiver_user_id", None):
        return None
    if "Draft" in method.__api_method__ or "Ephemeral" in method.__api_method__:
        return None
    text: str | None = getattr(method, "text", None) or getattr(method, "caption", None)
    parse_mode = getattr(method, "parse_mode", None)
    if isinstance(parse_mode, Default):
        parse_mode = turn.bot.default[parse_mode.name]
    is_html = isinstance(parse_mode, str) and parse_mode.lower() == "html"
    return html.unescape(_HTML_TAG.sub("", text)) if text and is_html else text
