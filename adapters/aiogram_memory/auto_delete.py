"""A message does not say when Telegram will delete it; only its chat does, when asked."""

from datetime import datetime, timedelta

from aiogram import Bot
from aiogram.exceptions import TelegramAPIError
from aiogram.types import ChatMemberUpdated
from cachetools import LRUCache, TTLCache

from aiogram_memory.accounts import Accounts
from aiogram_memory.audience import ChatType, chat_with_id
from aiogram_memory.turn import Turn
from memory_plugin.model.tasks import TaskRunner, logger

_CHATS_TRACKED = 100_000
_RETRY_SECONDS = 60
# A change of timer arrives as a message. Asking daily covers those that the bot missed.
_REFRESH_SECONDS = 24 * 3600

type _BotChat = tuple[int, int]


class AutoDeleteTimers:
    def __init__(self, accounts: Accounts, tasks: TaskRunner) -> None:
        self._accounts = accounts
        self._tasks = tasks
        self._known: TTLCache[_BotChat, bool] = TTLCache(_CHATS_TRACKED, _REFRESH_SECONDS)
        self._asked: TTLCache[_BotChat, bool] = TTLCache(_CHATS_TRACKED, _RETRY_SECONDS)
        self._first_untimed = LRUCache[_BotChat, datetime](_CHATS_TRACKED)

    def note(self, turn: Turn) -> None:
        """Call in the order of arrival: a timer that is found later must reach back to the first message."""
        if isinstance(turn.event, ChatMemberUpdated) and turn.event.new_chat_member.user.id == turn.bot.id:
            self._known.pop((turn.bot.id, turn.event.chat.id), None)
        elif (chat := _timed_chat(turn)) and turn.message and chat not in self._known:
            self._first_untimed.setdefault(chat, turn.message.date)

    def look_up(self, turn: Turn) -> None:
        chat = _timed_chat(turn)
        if chat and chat not in self._asked and (since := self._first_untimed.get(chat)):
            self._asked[chat] = True
            self._tasks.start("Looking up an auto-delete timer", self._ask(turn.bot, chat[1], since))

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


def _timed_chat(turn: Turn) -> _BotChat | None:
    can_be_asked = turn.is_everyday or turn.chat_type is ChatType.CHANNEL
    return (turn.bot.id, turn.message.chat.id) if turn.message and can_be_asked and not turn.is_edit else None
