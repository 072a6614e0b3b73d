"""Which of a chat's waiting messages go to the model next, and when."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from memory_plugin.language.lexicon import fold, phrases
from memory_plugin.learning.transcript import BUDGET
from memory_plugin.model.items import Chat, Item
from memory_plugin.providers.models import Failure
from memory_plugin.storage import backlog, chats
from memory_plugin.storage.backlog import Which
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction

MAX_BATCH = 50
LONGEST_WAIT = 3600  # seconds
LEAST_INTERVAL = 900  # seconds between a chat's calls, unless a batch is full
_IMPORTANT_TO_BE_DUE = 3
_FIRST_RETRY, LAST_RETRY = 30, 6 * 3600  # seconds
_FAILURES_TO_SPLIT = _REJECTIONS_TO_GO_BARE = 3
_MAX_FAILED = 50


class Pace(NamedTuple):
    enough: int  # waiting messages
    window: int  # messages shown, those of the batch included


class FailedBatch(NamedTuple):
    """Messages whose call failed. They wait apart, while the rest of their chat goes on."""

    ids: list[int]
    failures: int
    retry_at: float
    rejections: int = 0  # the failures that the input may have caused


class Plan(NamedTuple):
    chat: Chat
    ids: list[int]  # empty when nothing is due
    look_again_at: float = 0.0  # unless more messages come first


def pace(messages_in_last_hour: int) -> Pace:
    if messages_in_last_hour > 20:
        return Pace(8, 35)
    return Pace(10, 15) if messages_in_last_hour >= 2 else Pace(15, 10)


def next_now(tx: Transaction, chat: Chat, newest_id: int, tried: Collection[tuple[int, ...]]) -> list[int]:
    """The next batch, due or not, of those not `tried`. Messages after `newest_id` only fill one up."""
    failed = _failed(tx, chat)
    apart = {item_id for ids in (*tried, *(each.ids for each in failed)) for item_id in ids}
    fresh = backlog.pending_ids(tx, chat, MAX_BATCH, besides=apart)
    if fresh and min(fresh) <= newest_id:
        return fresh
    gone_wrong = {item_id for ids in tried for item_id in ids}
    # The halves of a refused batch are tried at once. Any other failure gets one try in a run.
    return next(
        (
            each.ids
            for each in failed
            if gone_wrong.isdisjoint(each.ids) or (each.retry_at == 0 and tuple(each.ids) not in tried)
        ),
        [],
    )


def next_if_due(tx: Transaction, chat_id: int, *, needs_vectors: bool) -> Plan:
    """`needs_vectors`: the spam check ends only when a message is embedded."""
    chat = chats.by_id(tx, chat_id)
    failed, view = _failed(tx, chat), backlog.common_view(tx, chat)
    ids = backlog.pending_ids(tx, chat, MAX_BATCH, [item_id for each in failed for item_id in each.ids])
    if needs_vectors and backlog.any_unembedded(tx, ids):
        return Plan(chat, [], tx.now)
    waiting = backlog.learnable(tx, view, ids)
    last_hour = backlog.count(tx, view, Which(later_than=tx.now - 3600))
    last_call = state.get(tx, _key(chat), {}).get("last_call", 0)
    due_at = _due_at(waiting, pace(last_hour).enough, tx.now, last_call)
    if ids and (due_at <= tx.now or not waiting or len(ids) == MAX_BATCH):
        return Plan(chat, ids)
    if retry := next((each for each in failed if not 0 < each.retry_at - tx.now <= LAST_RETRY), None):
        return Plan(chat, retry.ids)
    return Plan(chat, [], min([due_at, *(each.retry_at for each in failed)]))


def that_fit(waiting: Sequence[Item]) -> list[Item]:
    """The first messages that fit one prompt whole, and at least one."""
    batch: list[Item] = []
    left = BUDGET
    for message in waiting:
        if (left := left - len(message.text)) < 0 and batch:
            break
        batch.append(message)
    return batch


def goes_bare(tx: Transaction, chat: Chat, ids: Sequence[int]) -> bool:
    """Whether to show nothing beside these messages, since what the model rejects may be in their context."""
    return any(ids[0] in each.ids and each.rejections >= _REJECTIONS_TO_GO_BARE for each in _failed(tx, chat))


def succeeded(tx: Transaction, chat: Chat) -> None:
    state.put(tx, _key(chat), {"last_call": tx.now, "setbacks": _failed(tx, chat)})


def set_back(tx: Transaction, chat: Chat, ids: list[int], failure: Failure) -> None:
    """Halving a batch that keeps failing narrows it down to the message that the model cannot take."""
    failed = _failed(tx, chat)
    before = next((each for each in failed if ids[0] in each.ids), FailedBatch(ids, 0, 0))
    failures, rejections = before.failures + 1, before.rejections + (failure is not Failure.SERVICE)
    half = len(ids) // 2 if failure is not Failure.SERVICE or failures >= _FAILURES_TO_SPLIT else 0
    retry_at = 0 if half and failure is Failure.REFUSAL else tx.now + back_off(failures)
    parts = [FailedBatch(part, failures, retry_at, rejections) for part in (ids[:half], ids[half:]) if part]
    kept = [*(each for each in failed if each is not before), *parts][-_MAX_FAILED:]
    state.put(tx, _key(chat), state.get(tx, _key(chat), {}) | {"setbacks": kept})


def back_off(failures: int) -> float:
    return float(min(_FIRST_RETRY * 2 ** min(failures - 1, 20), LAST_RETRY))


def _due_at(waiting: Sequence[Item], enough: int, now: float, last_call: float) -> float:
    """When a batch that is not full becomes due, unless more messages come."""
    first = min((message.at.timestamp() for message in waiting), default=now)
    is_misdated = first > now + LONGEST_WAIT  # it must not wait for its day to come
    important = sum(bool(phrases("important").search(fold(message.text[:500]))) for message in waiting)
    is_ripe = is_misdated or len(waiting) >= enough or important >= _IMPORTANT_TO_BE_DUE
    rested_at = last_call + LEAST_INTERVAL if last_call <= now else now
    return max(rested_at, now if is_ripe else first + LONGEST_WAIT)


def _failed(tx: Transaction, chat: Chat) -> list[FailedBatch]:
    kept = [FailedBatch(*each) for each in state.get(tx, _key(chat), {}).get("setbacks", [])]
    pending = backlog.still_pending(tx, [item_id for each in kept for item_id in each.ids]) if kept else set()
    return [each._replace(ids=ids) for each in kept if (ids := [one for one in each.ids if one in pending])]


def _key(chat: Chat) -> str:
    return f"batches:{chat.id}"
