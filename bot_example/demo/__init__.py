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
from memory_plugin import Memory, Settings

# The made-up people must never end up in a real store, whatever the environment says.
_THROWAWAY = {"database_url": None, "chroma_url": None, "backup_url": None, "consent": "notice"}


async def run_in_terminal() -> None:
    with TemporaryDirectory(prefix="memory-demo-") as folder:
        memory = Memory(Settings(data_dir=Path(folder), **_THROWAWAY))
        dispatcher = build_dispatcher(memory)
        async with LoopbackTelegram(dispatcher) as telegram:
            stage = Stage(telegram)
            dispatcher.message.middleware(stage.note_context)
            stage.narrate("This is bot_example/bot.py on a stand-in for Telegram. Set BOT_TOKEN for the real one.")
            stage.narrate(describe_model(memory.settings))
            await play_tour(stage, memory)
            if sys.stdin and sys.stdin.isatty():
                await Prompt(stage).run()
