"""`python -m bot_example`: on Telegram with BOT_TOKEN, in the terminal without."""

import argparse
import asyncio
import gc
import logging
import sys
from contextlib import suppress

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from memory_plugin import MemoryPluginError, Settings


class Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore"
    )

    bot_token: SecretStr | None = None


async def run_on_telegram(token: str, settings: Settings) -> None:
    from aiogram import Bot
    from aiogram.exceptions import TelegramNetworkError, TelegramUnauthorizedError
    from aiogram.utils.token import TokenValidationError

    from bot_example.answers import describe_model
    from bot_example.bot import build_dispatcher
    from memory_plugin import Memory

    memory = Memory(settings)
    print(describe_model(settings))
    # Imports leave some 300,000 lasting objects, and each full collection would stop every handler to walk them.
    gc.freeze()
    try:
        await build_dispatcher(memory).start_polling(Bot(token.strip()))
    except TokenValidationError, TelegramUnauthorizedError:
        raise MemoryPluginError(
            "BOT_TOKEN is not a valid token. @BotFather on Telegram gives you one."
        ) from None
    except TelegramNetworkError:
        raise MemoryPluginError(
            "Telegram cannot be reached. Unset BOT_TOKEN to try the bot offline."
        ) from None


async def run(*, xmtp: bool, inspect: bool) -> None:
    settings = Settings()  # first, so that a bad setting or `.env` file is reported at once
    # Each way to run imports only its own platform, which takes seconds.
    if inspect:
        from bot_example.inspect_demo import main as run_inspector

        await run_inspector()
    elif xmtp:
        from bot_example.xmtp_demo import main as run_on_xmtp

        await run_on_xmtp()
    elif token := Environment().bot_token:
        logging.getLogger("aiogram.dispatcher").setLevel(logging.INFO)
        await run_on_telegram(token.get_secret_value(), settings)
    else:
        from bot_example.demo import run_in_terminal

        await run_in_terminal()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bot_example", description=__doc__)
    parser.add_argument("--xmtp", action="store_true", help="run on XMTP instead of Telegram")
    parser.add_argument("--inspect", action="store_true", help="open the web inspector on the tour's data")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(run(xmtp=arguments.xmtp, inspect=arguments.inspect))
    except MemoryPluginError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
