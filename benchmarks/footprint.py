"""What the bot's process and Chroma's take of the machine."""

import time

import psutil

from memory_plugin.index.chroma import process


def processes() -> list[psutil.Process]:
    """The bot's comes first."""
    bot = psutil.Process()
    return [bot, *(child for child in bot.children() if process.__name__ in child.cmdline())]


def resident_megabytes() -> tuple[int, int]:
    """The bot's, and Chroma's."""
    bot, *chroma = (process.memory_info().rss >> 20 for process in processes())
    return bot, sum(chroma)


class CpuMeter:
    def __init__(self) -> None:
        self._spent, self._taken_at = _cpu_seconds(), time.monotonic()

    def take(self) -> int:
        """The percentage of one core since the last call."""
        spent, now = _cpu_seconds(), time.monotonic()
        percent = round(100 * (spent - self._spent) / (now - self._taken_at))
        self._spent, self._taken_at = spent, now
        return percent


def _cpu_seconds() -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes())
