"""Adds the memory commands to the menu that Telegram shows, keeping the bot's own."""

from itertools import product

from aiogram import Bot
from aiogram.types import (
    BotCommand,
    BotCommandScopeAllChatAdministrators,
    BotCommandScopeAllGroupChats,
    BotCommandScopeAllPrivateChats,
)

from memory_plugin.commands import Commands

_LANGUAGES = (None, "en", "es", "ru")


async def extend_menus(bot: Bot, commands: Commands) -> None:
    narrower = (
        BotCommandScopeAllPrivateChats(),
        BotCommandScopeAllGroupChats(),
        BotCommandScopeAllChatAdministrators(),
    )
    for scope, language in product((None, *narrower), _LANGUAGES):
        menu = await bot.get_my_commands(scope=scope, language_code=language)
        # Telegram shows only the narrowest list there is, so a new one would hide the bot's own commands.
        if not menu and (scope or language):
            continue
        taken = {entry.command for entry in menu}
        ours = [
            BotCommand(command=n, description=text) for n, text in commands.menu(language) if n not in taken
        ]
        if ours:
            await bot.set_my_commands([*menu, *ours], scope=scope, language_code=language)
