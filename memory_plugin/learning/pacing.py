"""When a chat's waiting messages are worth a model call, and how much of the chat the model sees."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_plugin.language.lexicon import fold, phrases
from memory_plugin.learning.transcript import BUDGET
from memory_plugin.model.items import Item

MAX_BATCH = 30
LONGEST_WAIT = 3600  # seconds
LEAST_INTERVAL = 900  # seconds between a chat's calls, unless a batch is full
IMPORTANT_TO_BE_DUE = 3
_FIRST_RETRY, LAST_RETRY = 30, 6 * 3600  # seconds


class Pace(NamedTuple):
    enough: int  # waiting messages
    window: int  # messages shown, those of the batch included


def pace(messages_in_last_hour: int) -> Pace:
    if messages_in_last_hour > 20:
        return Pace(8, 35)
    return Pace(10, 15) if messages_in_last_hour >= 2 else Pace(15, 10)


def due_at(waiting: Sequence[Item], enough: int, now: float, last_call: float) -> float:
    """When a batch that is not full becomes due, unless more messages come."""
    first = min((message.at.timestamp() for message in waiting), default=now)
    is_misdated = first > now + LONGEST_WAIT  # it must not wait for its day to come
    is_ripe = is_misdated or len(waiting) >= enough or sum(map(_is_important, waiting)) >= IMPORTANT_TO_BE_DUE
    rested_at = last_call + LEAST_INTERVAL if last_call <= now else now
    return max(rested_at, now if is_ripe else first + LONGEST_WAIT)


def that_fit(waiting: Sequence[Item]) -> list[Item]:
    """The first messages that fit one prompt whole, and at least one."""
    batch: list[Item] = []
    left = BUDGET
    for message in waiting:
        if (left := left - len(message.text)) < 0 and batch:
            break
        batch.append(message)
    return batch


def back_off(failures: int) -> float:
    return float(min(_FIRST_RETRY * 2 ** min(failures - 1, 20), LAST_RETRY))


def _is_important(message: Item) -> bool:
    return bool(phrases("important").search(fold(message.text[:500])))
