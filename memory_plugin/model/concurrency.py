"""Threads and locks that still work after a fork, and on a second event loop."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache


@cache
def thread_pool(name: str, initializer: Callable[[], None] | None = None) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(4, name, initializer)


if hasattr(os, "register_at_fork"):  # a fork copies a pool, but none of its threads
    os.register_at_fork(after_in_child=thread_pool.cache_clear)


class LoopLock:
    """A class attribute that gives each instance an `asyncio.Lock` for the running loop."""

    def __set_name__(self, _: type, name: str) -> None:
        self._key = f"_{name}_on_loop"

    def __get__(self, instance: object, _: type) -> asyncio.Lock:
        running = asyncio.get_running_loop()
        loop, lock = vars(instance).get(self._key, (None, None))
        if loop is not running:
            vars(instance)[self._key] = running, (lock := asyncio.Lock())
        assert isinstance(lock, asyncio.Lock)
        return lock
