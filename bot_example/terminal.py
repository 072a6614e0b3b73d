"""What the demos of both platforms share."""

import asyncio
import threading
from concurrent.futures import Future
from pathlib import Path

from memory_plugin import Settings


def throwaway_settings(folder: Path) -> Settings:
    """The made-up people must never end up in a real store, whatever the environment says."""
    return Settings(data_dir=folder, database_url=None, chroma_url=None, backup_url=None, consent="notice")


async def read_line(prompt: str) -> str | None:
    """A line, or None at the end of input. The thread is a daemon so that Ctrl-C need not wait for it."""
    line: Future[str | None] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        try:
            line.set_result(input(prompt))
        except EOFError:
            line.set_result(None)

    threading.Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)
