"""How much one token may do in a span of time."""

import math
import time

from fastapi import HTTPException

REQUESTS_PER_MINUTE = 60_000
WRITES_PER_DAY = 1_000_000


class Allowance:
    def __init__(self, most: int, seconds: float, what: str) -> None:
        self._most, self._seconds, self._what = most, seconds, what
        self._left, self._renewed_at = most, -math.inf

    def spend(self) -> None:
        now = time.monotonic()
        if now - self._renewed_at >= self._seconds:
            self._left, self._renewed_at = self._most, now
        if self._left <= 0:
            wait = math.ceil(self._renewed_at + self._seconds - now)
            detail = f"This token is allowed {self._most:,} {self._what}."
            raise HTTPException(429, detail, {"Retry-After": str(wait)})
        self._left -= 1
