"""A file on its way to becoming text."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

MAX_MEDIA_BYTES = 20 << 20  # the most that Telegram lets a bot download


@dataclass(frozen=True)
class Media:
    """A voice note, photo or document of a message that is remembered."""

    mime_type: str
    filename: str | None
    data: bytes = field(repr=False)


type MediaReader = Callable[[Media], Awaitable[str | None]]
