"""Learning from one batch: gather what the model is shown, ask it, and store the notes that pass the checks."""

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
from memory_plugin.model.limits import DAY
from memory_plugin.model.privacy import Grant
from memory_plugin.model.settings import Settings
from memory_plugin.providers import vectors
from memory_plugin.providers.models import ModelError
from memory_plugin.storage import backlog, chats, deriving, learnt, personal, reading, spending, writing
from memory_plugin.storage.backlog import Which
from memory_plugin.storage.deriving import Draft, SourcesChangedError
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_MAX_NOTES = 3 * batches.MAX_BATCH
_RECENT = 200  # messages, whose authors a note may be about
_MAX_PEOPLE = 30  # besides those who speak in the batch
_KNOWN_SHOWN, _KNOWN_COMPARED = 40, 2000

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
    batch = await store.db.write(_gather, store.settings, chat, ids, shows_known=shows_known)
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
    verdicts = []
    for verdict in checked:
        if verdict and (verdict.doubted or verdict.doubted_replaces):
            verdict = await grounding.check_meaning(store.embeddings, verdict)
        if verdict:
            verdicts.append(verdict)
    if reply.notes and not verdicts:
        log.info("None of the model's %d notes on a batch was borne out by its messages.", len(reply.notes))
    try:
        created = await store.db.write(_commit, chat, batch, verdicts, len(reply.notes) - len(verdicts))
    except SourcesChangedError:
        return Learnt()  # what is left of the batch is still pending
    return Learnt(len(batch.messages), created)


def _gather(
    tx: Transaction, settings: Settings, chat: Chat, ids: Sequence[int], *, shows_known: bool
) -> Batch:
    """A batch of the first of `ids` that fit one prompt."""
    whole_view = backlog.common_view(tx, chat)
    waiting = backlog.learnable(tx, whole_view, ids)
    if unfit := set(ids) - {message.id for message in waiting}:
        backlog.set_aside(tx, whole_view, unfit)
    if not waiting:
        return Batch([])
    messages, view = batches.that_fit(waiting), whole_view
    if not (chat.shows_past_to_newcomers or backlog.owner_of(chat)):
        messages, view = _between_joins(tx, chat, view, messages)
    speakers = {str(message.author): message for message in messages}
    bare = Batch(
        messages, view=view, people=list(speakers.values()), shows_known=False, zone=zone_of(chat, settings)
    )
    if batches.goes_bare(tx, chat, ids):
        return bare

    # An edit of one of these messages may have taken back what ended an older note.
    times = {message.at.timestamp() for message in messages}
    if ended := learnt.ended_notes(tx, chat, speakers, times):
        history.refresh(tx, chat, ended)

    # Neither held history, nor what made another call fail.
    recent = backlog.newest(
        tx, view, Which(before=backlog.moment_of(messages[0]), states=[Learning.DONE]), _RECENT
    )
    last_hour = sum((messages[-1].at - item.at).total_seconds() < 3600 for item in (*recent, *messages))
    room = batches.pace(last_hour).window - len(messages)
    others = {item.author: item for item in reversed(recent) if item.author not in speakers}

    # What a note was learnt with passes on its expiry, which the notes of a lasting message must not get.
    all_expire = all(message.expires_at for message in messages)
    found = [
        each for each in backlog.bot_replies(tx, chat, view, messages) if all_expire or not each[0].expires_at
    ]
    replies = [reply for reply, _ in found]
    known_ids = learnt.replaceable_ids(tx, view, speakers) if shows_known else []
    hides_known = view != whole_view and known_ids != learnt.replaceable_ids(tx, whole_view, speakers)
    if len(known_ids) > _KNOWN_SHOWN:
        known_ids = _nearest(tx, known_ids[-_KNOWN_COMPARED:], [*messages, *replies])
    return replace(
        bare,
        earlier=recent[-room:] if room > 0 else [],
        replies=replies,
        private_replies=[reply for reply, is_private in found if is_private],
        known=[note for note in reading.by_ids(tx, view, known_ids) if all_expire or not note.expires_at],
        people=[*bare.people, *list(others.values())[:_MAX_PEOPLE]],
        shows_known=shows_known,
        hides_known=hides_known,
    )


def _between_joins(
    tx: Transaction, chat: Chat, view: list[Grant], messages: list[Item]
) -> tuple[list[Item], list[Grant]]:
    """Where a group hides its past, a note is hidden from whoever joined after anything that it was learnt with.

    So a batch ends where a newcomer first speaks, and its view starts at the last join before it.
    """
    start, authors = messages[0].at.timestamp(), {str(message.author) for message in messages}
    came = {author: chats.present_since(tx, chat.id, author) or 0 for author in authors}
    rest = takewhile(lambda message: came[str(message.author)] <= start, messages[1:])
    last_join = max((at for at in (*came.values(), *backlog.joins(tx, chat)) if at <= start), default=0)
    return [messages[0], *rest], [
        grant._replace(since=max(grant.since or 0, last_join) or None) for grant in view
    ]


def _nearest(tx: Transaction, note_ids: list[int], said: Sequence[Item]) -> list[int]:
    """The notes that bear most on what was said. Rank counts too, so that every line gets its own nearest."""
    rows = vectors.unpack(learnt.packed_vectors(tx, [*note_ids, *(item.id for item in said)]))
    notes, lines = rows[: len(note_ids)], rows[len(note_ids) :]
    cosines = lines @ notes.T
    ranks = (-cosines).argsort(axis=1).argsort(axis=1)
    scores = (cosines - 0.02 * np.minimum(ranks, 10)).max(axis=0)
    scores[~notes.any(axis=1)] = 1  # not embedded yet, so just learnt
    return [note_ids[row] for row in sorted(scores.argsort(kind="stable")[-_KNOWN_SHOWN:])]


def _commit(tx: Transaction, chat: Chat, batch: Batch, verdicts: Sequence[Verdict], dropped: int) -> int:
    ids, view = [message.id for message in batch.messages], backlog.common_view(tx, chat)
    now = backlog.learnable(tx, view, ids)
    if [message.revision for message in now] != [message.revision for message in batch.messages]:
        raise SourcesChangedError("a message was edited, erased or learnt from in the meantime")
    deriving.check_unchanged(tx, chat, batch.shown)
    writing.set_learning(tx, ids, Learning.DONE)
    writer, created = notes.Writer(tx, chat, batch.view, batch.known), 0
    is_dm = backlog.owner_of(chat) is not None
    for verdict in sorted(verdicts, key=lambda verdict: backlog.moment_of(verdict.draft.cites[0])):
        draft = verdict.draft
        if verdict.is_retraction:
            writer.supersede(verdict.replaces, by=draft.cites[0])
            continue
        if is_dm and _draws_on_private_reply(tx, batch, draft):
            draft = replace(draft, confined=True)
        note, is_new = writer.store(draft, verdict.repeats)
        created += is_new
        if verdict.replaces:
            writer.supersede(verdict.replaces, by=note)
    if is_dm and any(asks_secrecy(message.text[:BUDGET]) for message in batch.messages):
        _keep_last_day_private(tx, view, batch)
    batches.succeeded(tx, chat)
    if dropped:
        spending.add(tx, chat.agent, dropped=dropped)
    return created


def _draws_on_private_reply(tx: Transaction, batch: Batch, draft: Draft) -> bool:
    """Whether a note answers or repeats a reply that was shown something which must not be shared."""
    if not (private := batch.private_replies):
        return False
    answers_one = any(line in private for line in batch.answered_by(draft.cites[0]))
    return answers_one or bool(deriving.repeats(tx, draft.text, private, besides=draft.cites))


def _keep_last_day_private(tx: Transaction, view: Sequence[Grant], batch: Batch) -> None:
    """A "keep that between us" may come a batch after the words that it means."""
    start, end = batch.messages[0].at.timestamp() - DAY, batch.messages[-1].at.timestamp()
    for note in learnt.shareable_between(tx, view, start, end):
        if note.message_ids:
            personal.keep_private(tx, note.id)
