"""A way to send messages that memory does not keep."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

is_off_the_record: ContextVar[bool] = ContextVar("is_off_the_record", default=False)


@contextmanager
def off_the_record() -> Iterator[None]:
    """What the bot sends inside this block is not remembered: a one-time code, say."""
    with is_off_the_record.set(True):
        yield
