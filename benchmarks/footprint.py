"""What the bot's process and Chroma's take of the machine."""

import re
import time
from pathlib import Path

import psutil


def processes() -> list[psutil.Process]:
    """The bot's comes first."""
    bot = psutil.Process()
    return [bot, *(child for child in bot.children() if "chroma.child" in " ".join(child.cmdline()))]


def resident_megabytes() -> tuple[int, int]:
    """The bot's, and Chroma's."""
    bot, *chroma = (process.memory_info().rss >> 20 for process in processes())
    return bot, sum(chroma)


def peak_megabytes() -> int:
    """The sum of each process's own peak, mapped files included. It needs Linux."""
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes())
    return sum(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) >> 10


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
