"""Learning from one batch: what the model is shown, one call, and storing the notes that pass the checks."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from memory_plugin.learning import batches, history, notes
from memory_plugin.learning.checks import grounding
from memory_plugin.learning.checks.grounding import Verdict
from memory_plugin.learning.checks.sensitivity import asks_secrecy
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import ComparedNote, Note, Notes
from memory_plugin.learning.transcript import BUDGET, Batch, zone_of
from memory_plugin.model.errors import SettingsError
from memory_plugin.model.items import Chat, Item, Learning
from memory_plugin.model.privacy import Grant
from memory_plugin.model.settings import Settings
from memory_plugin.providers import vectors
from memory_plugin.providers.models import ModelError
from memory_plugin.storage import backlog, chats, deriving, learnt, personal, reading, spending, writing
from memory_plugin.storage.backlog import Which
from memory_plugin.storage.deriving import SourcesChangedError
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_RECENT = 200  # messages, whose authors a note may be about
_MAX_PEOPLE = 30  # besides those who speak in the batch
_KNOWN_SHOWN, _KNOWN_COMPARED = 40, 2000
_MAX_NOTES = 3 * batches.MAX_BATCH

log = logging.getLogger(__name__)


class Learnt(NamedTuple):
    processed: int = 0  # messages
    created: int = 0  # facts and memories


async def extract(
    store: Store, model: LanguageModel, chat: Chat, ids: Sequence[int], tried: set[tuple[int, ...]]
) -> Learnt:
    """Learn from the first of `ids` that fit one prompt. A batch that fails is added to `tried`."""
    shows_known = True
    with suppress(SettingsError):  # the call reports it
        shows_known = "replaces" in await asyncio.to_thread(model.prompt, Notes.task)
    batch, private = await store.db.write(_gather, store.settings, chat, ids, shows_known=shows_known)
    if not batch.messages:
        return Learnt()
    reply_type: type[Notes[Any]] = Notes[ComparedNote] if shows_known else Notes[Note]
    try:
        reply = await model.ask(reply_type, batch.prompt())
    except ModelError as error:
        tried.add(failed := tuple(message.id for message in batch.messages))
        await store.db.write(batches.set_back, chat, list(failed), error.failure)
        raise
    written = [ComparedNote(**note.model_dump(exclude_unset=True)) for note in reply.notes[:_MAX_NOTES]]
    checked = await asyncio.to_thread(lambda: [grounding.check(note, batch) for note in written])
    checked = [
        await grounding.check_meaning(store.embeddings, each) if each and each.doubted else each
        for each in checked
    ]
    verdicts = list(filter(None, checked))
    if reply.notes and not verdicts:
        log.info("None of the model's %d notes on a batch was borne out by its messages.", len(reply.notes))
    try:
        created = await store.db.write(
            _commit, chat, batch, private, verdicts, len(reply.notes) - len(verdicts)
        )
    except SourcesChangedError:
        return Learnt()  # what is left of the batch is still pending
    return Learnt(len(batch.messages), created)


def _gather(
    tx: Transaction, settings: Settings, chat: Chat, ids: Sequence[int], *, shows_known: bool
) -> tuple[Batch, list[Item]]:
    """The batch, and those of its bot replies that were shown something which must not be shared."""
    view = backlog.common_view(tx, chat)
    waiting = backlog.learnable(tx, view, ids)
    if unfit := set(ids) - {message.id for message in waiting}:
        backlog.set_aside(tx, view, unfit)
    if not (messages := batches.that_fit(waiting)):
        return Batch([]), []
    # A note is hidden from whoever joined after anything that it was learnt with. So a batch ends where a
    # newcomer first speaks, and its context starts at the last join before it.
    start, whole_view = messages[0].at.timestamp(), view
    if joins := backlog.joins(tx, chat):
        messages = list(
            takewhile(
                lambda each: (
                    each is messages[0] or (chats.present_since(tx, chat.id, str(each.author)) or 0) <= start
                ),
                messages,
            )
        )
        last_join = max((at for at in joins if at <= start), default=0)
        view = [grant._replace(since=max(grant.since or 0, last_join) or None) for grant in view]
    speakers = {str(message.author): message for message in messages}
    batch = Batch(messages, people=list(speakers.values()), shows_known=False, zone=zone_of(chat, settings))
    if batches.goes_bare(tx, chat, ids):
        return batch, []

    times = {message.at.timestamp() for message in messages}
    history.refresh(tx, chat, learnt.ended_notes(tx, chat, speakers, times))
    # Neither held history, nor what made another call fail.
    recent = backlog.newest(
        tx, view, Which(before=backlog.moment_of(messages[0]), states=[Learning.DONE]), _RECENT
    )
    last_hour = sum((messages[-1].at - item.at).total_seconds() < 3600 for item in (*recent, *messages))
    room = batches.pace(last_hour).window - len(messages)
    others = {item.author: item for item in reversed(recent) if item.author not in speakers}
    found = backlog.bot_replies(tx, chat, view, messages)
    # What a note was learnt with passes on its expiry, which a lasting message's notes must not get.
    all_expire = all(message.expires_at for message in messages)
    replies = [reply for reply, _ in found if all_expire or not reply.expires_at]
    known = _related_notes(tx, view, list(speakers), [*messages, *replies]) if shows_known else []
    batch = replace(
        batch,
        earlier=recent[-room:] if room > 0 else [],
        replies=replies,
        known=[note for note in known if all_expire or not note.expires_at],
        people=[*batch.people, *list(others.values())[:_MAX_PEOPLE]],
        shows_known=shows_known,
        hides_known=view != whole_view
        and learnt.replaceable_ids(tx, view, speakers) != learnt.replaceable_ids(tx, whole_view, speakers),
    )
    return batch, [reply for reply, is_private in found if is_private and reply in replies]


def _related_notes(
    tx: Transaction, view: Sequence[Grant], speakers: list[str], said: Sequence[Item]
) -> list[Item]:
    """The current notes that these speakers could change. Of too many, each line takes its nearest in turn."""
    ids = learnt.replaceable_ids(tx, view, speakers)[-_KNOWN_COMPARED:]
    if len(ids) > _KNOWN_SHOWN:
        rows = vectors.unpack(learnt.packed_vectors(tx, [*ids, *(item.id for item in said)]))
        cosines = rows[len(ids) :] @ rows[: len(ids)].T
        ranks = (-cosines).argsort(axis=1).argsort(axis=1)
        scores = (cosines - 0.02 * np.minimum(ranks, 10)).max(axis=0)
        scores[~rows[: len(ids)].any(axis=1)] = 1  # not embedded yet, so just learnt
        ids = [ids[row] for row in sorted(scores.argsort(kind="stable")[-_KNOWN_SHOWN:])]
    return reading.by_ids(tx, view, ids)


def _commit(
    tx: Transaction,
    chat: Chat,
    batch: Batch,
    private: Sequence[Item],
    verdicts: Sequence[Verdict],
    dropped: int,
) -> int:
    ids, view = [message.id for message in batch.messages], backlog.common_view(tx, chat)
    now = backlog.learnable(tx, view, ids)
    if [message.revision for message in now] != [message.revision for message in batch.messages]:
        raise SourcesChangedError("a message was edited, erased or learnt from in the meantime")
    deriving.check_unchanged(tx, chat, batch.shown)
    writing.set_learning(tx, ids, Learning.DONE)
    writer, known, created = notes.Writer(tx, chat), batch.known, 0
    for verdict in sorted(verdicts, key=lambda verdict: backlog.moment_of(verdict.draft.cites[0])):
        draft, source = verdict.draft, verdict.draft.cites[0]
        if verdict.is_retraction:
            writer.supersede(verdict.replaces, by=source)
        else:
            draws_on = [
                *batch.answered_by(source),
                *deriving.repeats(tx, draft.text, private, besides=draft.cites),
            ]
            is_confined = backlog.owner_of(chat) is not None and any(reply in private for reply in draws_on)
            draft = replace(draft, shown=[*known, *draft.shown], confined=is_confined)
            note, is_new = writer.store(draft, verdict.repeats)
            writer.supersede(verdict.replaces, by=note)
            created += is_new
        if writer.take_changes():
            known = reading.by_ids(tx, view, [note.id for note in known])
    _honour_secrecy(tx, chat, view, batch)
    batches.succeeded(tx, chat)
    spending.add(tx, chat.agent, dropped=dropped)
    return created


def _honour_secrecy(tx: Transaction, chat: Chat, view: Sequence[Grant], batch: Batch) -> None:
    """A "keep that between us" may come a batch after the words that it means."""
    if backlog.owner_of(chat) and any(asks_secrecy(message.text[:BUDGET]) for message in batch.messages):
        start, end = batch.messages[0].at.timestamp() - 24 * 3600, batch.messages[-1].at.timestamp()
        for note in learnt.shareable_between(tx, view, start, end):
            if note.message_ids:
                personal.keep_private(tx, note.id)
