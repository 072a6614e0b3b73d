"""Summaries: messages make a micro summary, and five of a level make one of the next."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from memory_plugin.learning import batches
from memory_plugin.learning.checks.sensitivity import without_unfounded
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import Summary
from memory_plugin.learning.transcript import transcript, zone_of
from memory_plugin.model.identity import Place
from memory_plugin.model.items import Chat, Item, Kind, Learning
from memory_plugin.model.privacy import Grant
from memory_plugin.providers.models import ModelError
from memory_plugin.storage import backlog, deriving, learnt, reading
from memory_plugin.storage.backlog import Moment, Which
from memory_plugin.storage.deriving import Draft
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

LEVELS = ("micro", "chunk", "block", "era")
PARTS = 5
_FEWEST_IN_GAP = 3
_MAX_SHOWN = 80


class Step(NamedTuple):
    level: str
    shown: list[Item]
    span: tuple[Moment, Moment]
    first_number: int
    last_number: int
    parts: Sequence[Item] = ()


def micro_size(place: str) -> int:
    return 20 if place == Place.DM else 50


async def roll_up(store: Store, model: LanguageModel, chat: Chat) -> bool:
    """Write the chat's next summary, if one is due."""
    failures, retry_at = await store.db.read(state.get, _key(chat), (0, 0))
    is_resting = 0 < retry_at - store.clock() <= batches.LAST_RETRY
    if is_resting or not (step := await store.db.read(_next_step, chat)):
        return False
    # Another sample each time gets past a message that the model cannot take.
    shown = step.shown if step.parts or failures < 2 else step.shown[failures % 3 :: 3]
    try:
        reply = await model.ask(Summary, transcript(shown, zone_of(chat, store.settings)))
    except ModelError:
        await store.db.write(
            state.put, _key(chat), (failures + 1, store.clock() + batches.back_off(failures + 1))
        )
        raise
    draft = Draft(
        kind=Kind.SUMMARY,
        text=without_unfounded(reply.summary, shown),
        cites=[] if step.parts else shown,
        replaces=step.parts,
        category=step.level,
        details={"message_range": f"{step.first_number}-{step.last_number}", "span": step.span},
    )
    await store.db.write(_commit, chat, draft)
    return True


def _commit(tx: Transaction, chat: Chat, draft: Draft) -> None:
    deriving.derive(tx, chat, draft)
    state.put(tx, _key(chat), None)


def _next_step(tx: Transaction, chat: Chat) -> Step | None:
    """A gap left by an erasure is filled first, or a merge across it would hide it for good."""
    view = backlog.common_view(tx, chat)
    summaries = sorted(learnt.of_kinds(tx, view, [Kind.SUMMARY]), key=_span)
    *gaps, (end, _) = _gaps(summaries)
    refills = (step for gap in gaps if (step := _from_messages(tx, chat, view, *gap)))
    return next(refills, None) or _from_parts(summaries) or _from_messages(tx, chat, view, end, None)


def _gaps(summaries: Sequence[Item]) -> Iterator[tuple[Moment | None, Moment | None]]:
    covered: Moment | None = None
    for summary in summaries:
        first, last = _span(summary)
        yield covered, first
        covered = max(covered or last, last)
    yield covered, None


def _from_messages(
    tx: Transaction, chat: Chat, view: Sequence[Grant], after: Moment | None, before: Moment | None
) -> Step | None:
    """A long gap is summed up from a sample, at the level that fits it: a few calls, not hundreds."""
    size = micro_size(chat.place)
    sizes = [size * PARTS**height for height in range(len(LEVELS) if before else 1)]
    found = backlog.oldest_moments(
        tx, view, Which(after=after, before=before), 2 * sizes[-1] if before else size
    )
    if len(found) < (_FEWEST_IN_GAP if before else size):
        return None
    height = max(sum(len(found) >= each for each in sizes) - 1, 0)
    covered = found[: sizes[height]] if len(found) >= 2 * sizes[height] else found
    sample = [item_id for _, item_id in covered[:: -(-len(covered) // _MAX_SHOWN)]]
    shown = backlog.fit_for_model(reading.by_ids(tx, view, sample))
    number = backlog.count(tx, view, Which(before=covered[0], states=tuple(Learning)))
    span = covered[0], covered[-1]
    return Step(LEVELS[height], shown, span, number, number + len(covered) - 1) if shown else None


def _from_parts(summaries: Sequence[Item]) -> Step | None:
    for level, run in groupby(summaries, key=lambda summary: summary.category):
        if level in LEVELS[:-1] and len(parts := list(run)[:PARTS]) == PARTS:
            first, last = (parts[end].details["message_range"].split("-")[end] for end in (0, -1))
            span = _span(parts[0])[0], _span(parts[-1])[1]
            return Step(LEVELS[LEVELS.index(level) + 1], parts, span, int(first), int(last), parts)
    return None


def _span(summary: Item) -> tuple[Moment, Moment]:
    first, last = summary.details["span"]
    return (first[0], first[1]), (last[0], last[1])


def _key(chat: Chat) -> str:
    return f"summary:{chat.id}"
