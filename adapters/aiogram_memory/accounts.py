"""Each bot account's side of the memory."""

import asyncio
from typing import NamedTuple

from aiogram import Bot

from aiogram_memory.audience import PLATFORM
from memory_plugin import Memory
from memory_plugin.commands import CommandNames, Commands
from memory_plugin.model.faults import logging_faults
from memory_plugin.model.tasks import TASK_TIMEOUT


class Account(NamedTuple):
    memory: Memory
    commands: Commands


class Accounts:
    def __init__(self, memory: Memory, names: CommandNames) -> None:
        self._memory = memory
        self._names = names
        self._by_bot: dict[int, Account] = {}
        self.usernames: dict[int, str | None] = {}
        # Telling our commands from other text takes no store, so it works while the store is down.
        self.recognizer = Commands(memory, names=names)

    async def of(self, bot: Bot) -> Account:
        if bot.id not in self._by_bot:
            memory = await self._memory.for_account(PLATFORM, str(bot.id))
            self._by_bot.setdefault(bot.id, Account(memory, Commands(memory, names=self._names)))
        return self._by_bot[bot.id]

    def known(self, bot: Bot) -> Account | None:
        return self._by_bot.get(bot.id)

    async def look_up_username(self, bot: Bot) -> str | None:
        if not self.usernames.get(bot.id):
            self.usernames[bot.id] = None
            with logging_faults("Looking up the bot's username"):
                async with asyncio.timeout(TASK_TIMEOUT):
                    self.usernames[bot.id] = (await bot.me()).username
        return self.usernames[bot.id]
