"""Keeps a person's commands in order with their messages.

After downtime a whole batch of updates runs at once, yet `/memory off` must hold for exactly the
messages that follow it.
"""

import asyncio
from typing import Any
from weakref import WeakValueDictionary

from aiogram_memory.turn import Turn

_LONGEST_WAIT_SECONDS = 10

_Step = asyncio.Future[Any]


class SpeakerOrder:
    def __init__(self) -> None:
        self._last_command = WeakValueDictionary[tuple[int, str], _Step]()
        self._last_message = WeakValueDictionary[tuple[int, str], _Step]()

    def ahead_of(self, turn: Turn) -> list[_Step]:
        """Messages need not wait for each other: the store keeps their order."""
        kinds = (self._last_command, self._last_message) if turn.is_command else (self._last_command,)
        return [step for kind in kinds if (step := kind.get(turn.speaker_key)) and not step.done()]

    def add(self, turn: Turn, step: _Step) -> None:
        (self._last_command if turn.is_command else self._last_message)[turn.speaker_key] = step


async def wait_for(steps: list[_Step]) -> None:
    if steps:
        await asyncio.wait(steps, timeout=_LONGEST_WAIT_SECONDS)
