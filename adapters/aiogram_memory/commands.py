"""Answers `/memory`, `/unblock`, `/privacy` and their buttons, ahead of the bot's own handlers."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aiogram.dispatcher.event.handler import FilterObject
from aiogram.exceptions import TelegramAPIError
from aiogram.types import CallbackQuery, TelegramObject

from aiogram_memory.accounts import Accounts
from aiogram_memory.turn import TURN_KEY, Handler, Turn
from memory_plugin.model.faults import logging_faults

_TOAST_LIMIT = 200


class CommandMiddleware:
    """An outer middleware, since a catch-all handler on the dispatcher would beat any router of ours."""

    def __init__(self, accounts: Accounts, access: Callable[..., Any] | None) -> None:
        self._accounts = accounts
        self._access = FilterObject(access) if access is not None else None

    async def __call__(self, handler: Handler, event: TelegramObject, data: dict[str, Any]) -> Any:
        turn: Turn | None = data.get(TURN_KEY)
        if turn is None or not turn.is_command or not await self._allows(event, data):
            return await handler(event, data)
        with logging_faults("Answering a command"):
            await self._answer(turn)
        return None

    async def claims(self, turn: Turn) -> bool:
        recognizer = self._accounts.recognizer
        if not turn.is_everyday:
            return False
        if isinstance(turn.event, CallbackQuery):
            return recognizer.claims_press(turn.event.data or "")
        words = turn.message and (turn.message.text or turn.message.caption or "").lstrip()
        if not words or not words.startswith("/"):
            return False
        addressee = words.split(maxsplit=1)[0].partition("@")[2]
        if not recognizer.claims(turn.incoming(addressee or None)):
            return False
        # Only now is it worth asking Telegram for the bot's name.
        return not addressee or recognizer.claims(
            turn.incoming(await self._accounts.look_up_username(turn.bot))
        )

    async def _allows(self, event: TelegramObject, data: dict[str, Any]) -> bool:
        return self._access is None or bool(await self._access.call(event, **data))

    async def _answer(self, turn: Turn) -> None:
        commands = (await self._accounts.of(turn.bot)).commands
        username = await self._accounts.look_up_username(turn.bot)
        incoming, platform = turn.incoming(username), turn.platform(username)
        if not isinstance(press := turn.event, CallbackQuery):
            await commands.run(incoming, platform)
            return
        toast = await commands.press(incoming, press.data or "", platform)
        with suppress(TelegramAPIError):  # the press may be too old to answer by now
            await turn.bot.answer_callback_query(press.id, toast and toast[:_TOAST_LIMIT])
