"""A message does not say when Telegram will delete it; only its chat does, when asked."""

from datetime import datetime, timedelta

from aiogram import Bot
from aiogram.exceptions import TelegramAPIError
from aiogram.types import Message
from cachetools import LRUCache, TTLCache

from aiogram_memory.accounts import Accounts
from aiogram_memory.audience import chat_with_id
from memory_plugin.side_work import Background, logger

_CHATS_TRACKED = 100_000
_RETRY_SECONDS = 60
# A change of timer arrives as a message. Asking daily covers those that the bot missed.
_REFRESH_SECONDS = 24 * 3600

_BotChat = tuple[int, int]


class AutoDeleteTimers:
    def __init__(self, accounts: Accounts, background: Background) -> None:
        self._accounts = accounts
        self._background = background
        self._known: TTLCache[_BotChat, bool] = TTLCache(_CHATS_TRACKED, _REFRESH_SECONDS)
        self._asked: TTLCache[_BotChat, bool] = TTLCache(_CHATS_TRACKED, _RETRY_SECONDS)
        self._first_untimed = LRUCache[_BotChat, datetime](_CHATS_TRACKED)

    def cover(self, bot: Bot, message: Message) -> None:
        """See to it that a stored message expires with its chat's timer."""
        chat = bot.id, message.chat.id
        if chat not in self._known and chat not in self._asked:
            self._asked[chat] = True
            since = self._first_untimed.setdefault(chat, message.date)
            self._background.start("Looking up an auto-delete timer", self._ask(bot, message.chat.id, since))

    async def _ask(self, bot: Bot, chat_id: int, since: datetime) -> None:
        try:
            seconds = (await bot.get_chat(chat_id)).message_auto_delete_time
        except TelegramAPIError as error:
            logger.warning("A chat's auto-delete timer is unknown for now: %s", type(error).__name__)
            return
        memory = (await self._accounts.of(bot)).memory
        await memory.events.set_auto_delete(chat_with_id(chat_id), timedelta(seconds=seconds or 0), since)
        self._known[bot.id, chat_id] = True
        self._first_untimed.pop((bot.id, chat_id), None)
