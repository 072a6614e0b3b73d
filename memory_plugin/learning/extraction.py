"""One batch of a chat's backlog: choosing it, one model call, and storing what is grounded."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import tuple_

from memory_plugin.learning import notes, pacing
from memory_plugin.learning.checks import sharing
from memory_plugin.learning.checks.grounding import Batch, ground
from memory_plugin.learning.checks.sensitivity import asks_secrecy
from memory_plugin.learning.model import LanguageModel, ModelFault
from memory_plugin.learning.schemas import Notes
from memory_plugin.learning.transcript import BUDGET, transcript
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import NOTES, Chat, Item, Learning
from memory_plugin.storage import backlog, learnt, personal, spending, writing
from memory_plugin.storage.deriving import Draft, SourcesChangedError
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_RECENT = 200  # messages, whose authors are the people that a note may name
_MAX_NOTES = 3 * pacing.MAX_BATCH
_MAX_SETBACKS = 50
_FAILURES_TO_SPLIT = 3

log = logging.getLogger(__name__)


class FailedBatch(NamedTuple):
    """Messages whose call failed. They wait apart, while the rest of their chat goes on."""

    ids: list[int]
    failures: int
    retry_at: float


class Plan(NamedTuple):
    ids: list[int]  # empty when nothing is due
    look_again_at: float = 0.0  # unless more messages come first


def plan_now(tx: Transaction, chat: Chat, newest_id: int, tried: Collection[int]) -> list[int]:
    """The next batch of those not `tried`, due or not. Messages after `newest_id` only fill one up."""
    setbacks = _setbacks(tx, chat)
    apart = [item_id for setback in setbacks for item_id in setback.ids]
    fresh = backlog.pending_ids(tx, chat, pacing.MAX_BATCH, besides=[*apart, *tried])
    untried = (setback.ids for setback in setbacks if set(setback.ids).isdisjoint(tried))
    return fresh if fresh and min(fresh) <= newest_id else next(untried, [])


def plan_if_due(tx: Transaction, chat: Chat, *, needs_vectors: bool) -> Plan:
    """`needs_vectors`: the spam check ends only when a message is embedded."""
    setbacks, view = _setbacks(tx, chat), backlog.common_view(tx, chat)
    ids = backlog.pending_ids(
        tx, chat, pacing.MAX_BATCH, [each for setback in setbacks for each in setback.ids]
    )
    if needs_vectors and backlog.still_pending(tx, ids, items.c.vector_id.is_(None)):
        return Plan([], tx.now)
    waiting = backlog.learnable(tx, view, ids)
    last_hour = backlog.count(tx, view, items.c.at > tx.now - 3600)
    last_call = state.get(tx, _key(chat), {}).get("last_call", 0)
    due_at = pacing.due_at(waiting, pacing.pace(last_hour).enough, tx.now, last_call)
    if ids and (due_at <= tx.now or not waiting or len(ids) == pacing.MAX_BATCH):
        return Plan(ids)
    if retry := next(
        (each for each in setbacks if not 0 < each.retry_at - tx.now <= pacing.LAST_RETRY), None
    ):
        return Plan(retry.ids)
    return Plan([], min([due_at, *(setback.retry_at for setback in setbacks)]))


async def extract(
    store: Store, model: LanguageModel, chat: Chat, ids: Sequence[int], tried: set[int]
) -> tuple[int, int]:
    """Learn from the first of `ids` that fit one prompt. Returns the counts of messages and of new items."""
    batch, members = await store.db.write(_gather, chat, ids)
    if not batch.messages:
        return 0, 0
    try:
        reply = await model.ask(Notes, transcript(batch.messages, batch.earlier))
    except ModelFault as fault:
        tried.update(message.id for message in batch.messages)
        await store.db.write(_set_back, chat, [message.id for message in batch.messages], fault)
        raise
    drafts = await _grounded(store, reply, batch, members)
    await (comparison := notes.Comparison()).prepare(store, chat, drafts)
    try:
        created = await store.db.write(
            _commit, chat, batch, drafts, comparison, len(reply.notes) - len(drafts)
        )
    except SourcesChangedError:
        return 0, 0  # what is left of the batch is still pending
    if reply.notes and not drafts:
        log.info("None of the model's %d notes on a batch was borne out by its messages.", len(reply.notes))
    return len(batch.messages), created


async def _grounded(store: Store, reply: Notes, batch: Batch, members: Sequence[Item]) -> list[Draft]:
    grounded = await asyncio.to_thread(
        lambda: [ground(note, batch, members) for note in reply.notes[:_MAX_NOTES]]
    )
    in_dm = batch.messages[0].home == dm_key(str(batch.messages[0].author))
    may_travel = in_dm and not any(asks_secrecy(message.text[:BUDGET]) for message in batch.shown)

    async def passes_the_gate(draft: Draft) -> bool:
        is_nominated = may_travel and draft.shareable
        return is_nominated and await sharing.may_share(store.embeddings, draft.text, draft.name)

    return [replace(draft, shareable=await passes_the_gate(draft)) for draft in grounded if draft]


def _gather(tx: Transaction, chat: Chat, ids: Sequence[int]) -> tuple[Batch, list[Item]]:
    backlog.set_aside(tx, chat, ids)
    view = backlog.common_view(tx, chat)
    if not (messages := pacing.that_fit(backlog.learnable(tx, view, ids))):
        return Batch([]), []
    first, last = messages[0], messages[-1]
    is_before = tuple_(items.c.at, items.c.id) < (first.at.timestamp(), first.id)
    is_done = items.c.learning == int(Learning.DONE)  # neither held history, nor what made another call fail
    recent = backlog.messages(tx, view, is_before, is_done, limit=_RECENT, newest=True)
    last_hour = sum((last.at - item.at).total_seconds() < 3600 for item in (*recent, *messages))
    room = pacing.pace(last_hour).window - len(messages)
    one_by_each_author = list({item.author: item for item in recent}.values())
    return Batch(messages, recent[-room:] if room > 0 else []), one_by_each_author


def _commit(
    tx: Transaction, chat: Chat, batch: Batch, drafts: list[Draft], comparison: notes.Comparison, dropped: int
) -> int:
    ids = [message.id for message in batch.messages]
    now = backlog.learnable(tx, backlog.common_view(tx, chat), ids)
    if [message.revision for message in now] != [message.revision for message in batch.messages]:
        raise SourcesChangedError("a message was edited, erased or learnt from in the meantime")
    _, created = notes.store_notes(tx, chat, drafts, comparison)
    notes.restore_history(tx, chat, {message.author for message in batch.messages})
    _honour_secrecy(tx, chat, batch)
    writing.set_learning(tx, ids, Learning.DONE)
    _note(tx, chat, last_call=tx.now, setbacks=_setbacks(tx, chat))
    spending.add(tx, chat.agent, dropped=dropped)
    return created


def _honour_secrecy(tx: Transaction, chat: Chat, batch: Batch) -> None:
    """A "keep that between us" may come a batch after the words that it means."""
    if backlog.owner_of(chat) and any(asks_secrecy(message.text[:BUDGET]) for message in batch.messages):
        view, first = backlog.common_view(tx, chat), batch.messages[0]
        is_near = items.c.at.between(first.at.timestamp() - 24 * 3600, batch.messages[-1].at.timestamp())
        for note in learnt.of_kinds(tx, view, NOTES, items.c.shareable, is_near):
            if note.message_ids:
                personal.keep_private(tx, note.id)


def _set_back(tx: Transaction, chat: Chat, ids: list[int], fault: ModelFault) -> None:
    """Halving a batch that keeps failing narrows it down to the message that the model cannot take."""
    setbacks = _setbacks(tx, chat)
    failures = 1 + max((each.failures for each in setbacks if ids[0] in each.ids), default=0)
    half = len(ids) // 2 if fault.input_may_be_at_fault or failures >= _FAILURES_TO_SPLIT else 0
    parts = [
        FailedBatch(part, failures, tx.now + pacing.back_off(failures))
        for part in (ids[:half], ids[half:])
        if part
    ]
    _note(
        tx, chat, setbacks=[*(each for each in setbacks if ids[0] not in each.ids), *parts][-_MAX_SETBACKS:]
    )


def _setbacks(tx: Transaction, chat: Chat) -> list[FailedBatch]:
    kept = [FailedBatch(*each) for each in state.get(tx, _key(chat), {}).get("setbacks", [])]
    pending = backlog.still_pending(tx, [item_id for each in kept for item_id in each.ids]) if kept else set()
    return [each._replace(ids=ids) for each in kept if (ids := [one for one in each.ids if one in pending])]


def _note(tx: Transaction, chat: Chat, **progress: Any) -> None:
    state.put(tx, _key(chat), state.get(tx, _key(chat), {}) | progress)


def _key(chat: Chat) -> str:
    return f"batches:{chat.id}"
