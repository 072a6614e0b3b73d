"""The example bot in the terminal, against the loopback Bot API."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from aiogram_memory.testing import LoopbackTelegram
from bot_example.answers import describe_model
from bot_example.bot import build_dispatcher
from bot_example.demo.prompt import Prompt
from bot_example.demo.stage import Stage
from bot_example.demo.tour import play_tour
from bot_example.terminal import throwaway_settings
from memory_plugin import Memory


async def run_in_terminal() -> None:
    with TemporaryDirectory(prefix="memory-demo-") as folder:
        memory = Memory(throwaway_settings(Path(folder)))
        dispatcher = build_dispatcher(memory)
        async with LoopbackTelegram(dispatcher) as telegram:
            stage = Stage(telegram)
            dispatcher.message.middleware(stage.note_context)
            stage.narrate(
                "This is bot_example/bot.py on a stand-in for Telegram. Set BOT_TOKEN for the real one."
            )
            stage.narrate(describe_model(memory.settings))
            await play_tour(stage, memory)
            if sys.stdin and sys.stdin.isatty():
                await Prompt(stage).run()
