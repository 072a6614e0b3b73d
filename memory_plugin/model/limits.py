"""The stated limits on input, all well above what real chats bring, and the usual ones of a context."""

from datetime import datetime, timedelta

from memory_plugin.model.errors import InputError, LimitError

MAX_TEXT = 1_000_000  # characters in a message or a query; Telegram allows 4,096, XMTP about a megabyte
MAX_ID = 256  # characters in any id
MAX_REMEMBERED = 10_000  # characters in a fact that is stored by hand
MAX_WAITING = 50_000  # messages of one chat that wait to be committed

DAY = 86_400  # seconds
BUDGET = 6000  # characters
RECENT_LIMIT = 10  # messages
MEMORY_LIMIT = 5  # learnt items
WORKING_SIZE = 1000  # the newest items of a chat, which are kept in RAM
GRACE_AFTER_REMOVAL = timedelta(days=30)  # admins remove and re-add a bot just to change its privacy mode


def checked_text(text: str, what: str = "text") -> str:
    """The text as it can be stored: half a surrogate pair, as a cut-off emoji leaves, becomes `?`."""
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}")
    if len(text) > MAX_TEXT:
        raise LimitError(f"{what} has {len(text):,} characters; the limit is {MAX_TEXT:,}")
    return text.encode(errors="replace").decode()


def checked_id(value: str | int, what: str) -> str:
    """An id as a string, so that 7 and "7" are the same message."""
    if not isinstance(value, str | int) or value == "" or not str(value).isprintable():
        raise InputError(f"{what} must be a number or a printable string that is not empty")
    if len(str(value)) > MAX_ID:
        raise LimitError(f"{what} is longer than {MAX_ID} characters")
    return str(value)


def check_time(value: object, name: str) -> None:
    if value is not None and not (isinstance(value, datetime) and 1 < value.year < 9999):
        raise InputError(f"{name} must be a datetime between the years 2 and 9998")
