"""What only `getChat` tells: a chat's auto-delete timer, what it shows newcomers, and whether the bot is in it."""

import asyncio
import logging
from datetime import datetime, timedelta
from functools import partial

from aiogram import Bot
from aiogram.exceptions import (
    TelegramAPIError,
    TelegramBadRequest,
    TelegramForbiddenError,
    TelegramMigrateToChat,
)
from aiogram.types import Chat, ChatMemberUpdated
from cachetools import LRUCache, TTLCache

from aiogram_memory.audience import PLATFORM, ChatType, chat_with_id
from aiogram_memory.delivery import is_present
from aiogram_memory.turn import TelegramTurn
from memory_plugin import PlatformIdentity
from memory_plugin.adapter import Adapter
from memory_plugin.model.faults import TASK_TIMEOUT

type _BotChat = tuple[int, int]

_TRACKED = 100_000
# In seconds.
_RETRY_AFTER = 60
_REFRESH_AFTER = 24 * 3600  # a change of timer arrives as a message; this covers those that the bot missed
_LOOK_FOR_DUE_ERASURES = 60

logger = logging.getLogger("memory_plugin")


class ChatSettings:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self.fresh: TTLCache[_BotChat, bool] = TTLCache(_TRACKED, _REFRESH_AFTER)  # nothing to note or ask
        self._asked: TTLCache[_BotChat, asyncio.Task[bool | None]] = TTLCache(_TRACKED, _RETRY_AFTER)
        self._first_untimed = LRUCache[_BotChat, datetime](_TRACKED)
        self._met = LRUCache[_BotChat, bool](_TRACKED)
        self._readers: TTLCache[tuple[int, int, str], bool] = TTLCache(_TRACKED, _REFRESH_AFTER)

    def watch(self, bot: Bot) -> asyncio.Task[None]:
        work = f"Asking Telegram before an erasure for the bot {bot.id}"
        return self._adapter.tasks.repeat(work, partial(self.ask_before_erasing, bot), _LOOK_FOR_DUE_ERASURES)

    async def note(self, turn: TelegramTurn) -> None:
        """Before the handlers, with no call to Telegram. Until it has answered, a private group hides its past."""
        if isinstance(turn.event, ChatMemberUpdated) and turn.event.new_chat_member.user.id == turn.bot.id:
            self.fresh.pop((turn.bot.id, turn.event.chat.id), None)
        if (key := turn.bot_chat) is None or turn.shown_message is None:
            return
        if turn.message and not turn.is_edit and key not in self.fresh:
            self._first_untimed.setdefault(key, turn.shown_message.date)
        if turn.chat_type is ChatType.GROUP and key not in self._met:
            hides = False if _is_public(turn.shown_message.chat) else None
            self._met[key] = True
            await self._adapter.tasks.finish(
                "Noting a group's history setting", self._note_hiding(turn, hides)
            )

    async def before_read(self, turn: TelegramTurn) -> None:
        """No update tells of a change to a group's history setting, so it is asked for at each person's first read."""
        if (key := turn.bot_chat) is None or turn.shown_message is None:
            return
        if turn.chat_type is not ChatType.GROUP or _is_public(turn.shown_message.chat):
            # A fact that a command stores disappears with the chat's timer.
            if turn.is_command and key not in self.fresh:
                await asyncio.wait([self._ask_once(turn.bot, key)], timeout=TASK_TIMEOUT)
        elif (reader := (*key, turn.who.person)) not in self._readers:
            if (last := self._asked.get(key)) and last.done() and not last.cancelled() and last.result():
                del self._asked[key]
            done, _ = await asyncio.wait([self._ask_once(turn.bot, key)], timeout=TASK_TIMEOUT)
            if any(not each.cancelled() and each.result() for each in done):
                self._readers[reader] = True

    def after_handlers(self, turn: TelegramTurn) -> None:
        is_kept = turn.receipt is None or turn.receipt.stored
        if is_kept and (key := turn.bot_chat) and key in self._first_untimed:
            self._ask_once(turn.bot, key)

    async def ask_before_erasing(self, bot: Bot) -> None:
        """The update that brought the bot back, or switched a timer off, may have been missed."""
        memory = await self._adapter.memory_of(str(bot.id))
        for chat in await memory.events.to_ask_about(PLATFORM):
            try:
                if await _is_absent(bot, chat):
                    await memory.events.found_absent(chat)
                else:
                    await self._ask(bot, (bot.id, int(chat.chat_id or chat.user_id)))
            except TelegramAPIError as error:  # it is asked again, and nothing is erased meanwhile
                logger.warning("Telegram could not be asked about a chat: %s", type(error).__name__)

    def _ask_once(self, bot: Bot, key: _BotChat) -> asyncio.Task[bool | None]:
        if (task := self._asked.get(key)) is None:
            task = self._asked[key] = self._adapter.tasks.start(
                "Looking up a chat's settings", self._ask(bot, key)
            )
        return task

    async def _ask(self, bot: Bot, key: _BotChat) -> bool:
        try:
            info = await bot.get_chat(key[1])
        except TelegramAPIError as error:
            logger.warning("A chat's settings are unknown for now: %s", type(error).__name__)
            return False
        events, chat = (await self._adapter.memory_of(str(bot.id))).events, chat_with_id(key[1])
        timer = timedelta(seconds=info.message_auto_delete_time or 0)
        await events.found_present(chat, timer, self._first_untimed.get(key))
        if info.type in ("group", "supergroup"):
            await events.set_hides_history(
                chat, not (info.has_visible_history or info.linked_chat_id or _is_public(info))
            )
        self.fresh[key] = True
        self._first_untimed.pop(key, None)
        return True

    async def _note_hiding(self, turn: TelegramTurn, hides: bool | None) -> None:
        await (await self._adapter.memory_of(turn.account_id)).events.set_hides_history(turn.who, hides)


def _is_public(chat: Chat) -> bool:
    """Telegram shows newcomers all of a public group or a forum, whatever its setting."""
    return bool(chat.username or chat.is_forum)


async def _is_absent(bot: Bot, chat: PlatformIdentity) -> bool:
    chat_id = int(chat.chat_id or chat.user_id)
    try:
        if chat.is_group:
            return not is_present(await bot.get_chat_member(chat_id, bot.id))
        await bot.send_chat_action(chat_id, "typing")  # no look-up tells whether a person has blocked the bot
    except TelegramForbiddenError:
        return True
    except TelegramMigrateToChat:
        raise  # the group goes on under its new id, to which memory follows it
    except TelegramBadRequest as error:
        if "chat not found" in error.message:
            return True
        raise
    return False
