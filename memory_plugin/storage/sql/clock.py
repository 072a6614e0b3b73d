"""The time by which things are erased. That cannot be undone, and a clock may be wrong for a while."""

import time
from collections.abc import Callable
from logging import getLogger

_JUMP = 300  # seconds
_BELIEVED_AFTER = 3600


class JumpSafeClock:
    """Follows a clock, but a jump forwards only once it has stood for an hour."""

    def __init__(self, clock: Callable[[], float], steady: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._steady = clock, steady
        self._offset = self._claimed = clock() - steady()
        self._claimed_at = steady()

    def __call__(self) -> float:
        elapsed = self._steady()
        offset = self._clock() - elapsed
        if abs(offset - self._claimed) > _JUMP:
            self._claimed, self._claimed_at = offset, elapsed
            if offset - self._offset > _JUMP:
                getLogger("memory_plugin").warning("The clock jumped forwards; retention follows in an hour.")
        if abs(offset - self._offset) <= _JUMP or elapsed - self._claimed_at >= _BELIEVED_AFTER:
            self._offset = self._claimed = offset
        return elapsed + min(offset, self._offset)
