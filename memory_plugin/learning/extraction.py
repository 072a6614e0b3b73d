"""Learning from one batch: one call to the model, and storing the notes that pass the checks."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from memory_plugin.learning import batches, notes
from memory_plugin.learning.checks import grounding
from memory_plugin.learning.checks.grounding import Verdict
from memory_plugin.learning.checks.sensitivity import asks_secrecy
from memory_plugin.learning.gathering import gather
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import ComparedNote, Note, Notes
from memory_plugin.learning.transcript import BUDGET, Batch
from memory_plugin.model.errors import SettingsError
from memory_plugin.model.items import Chat, Learning
from memory_plugin.model.privacy import Grant
from memory_plugin.providers.models import ModelError
from memory_plugin.storage import backlog, deriving, learnt, personal, reading, spending, writing
from memory_plugin.storage.deriving import Draft, SourcesChangedError
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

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
    batch = await store.db.write(gather, store.settings, chat, ids, shows_known=shows_known)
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
    verdicts = [
        kept for each in checked if each and (kept := await grounding.check_meaning(store.embeddings, each))
    ]
    if reply.notes and not verdicts:
        log.info("None of the model's %d notes on a batch was borne out by its messages.", len(reply.notes))
    try:
        created = await store.db.write(_commit, chat, batch, verdicts, len(reply.notes) - len(verdicts))
    except SourcesChangedError:
        return Learnt()  # what is left of the batch is still pending
    return Learnt(len(batch.messages), created)


def _commit(
    tx: Transaction,
    chat: Chat,
    batch: Batch,
    verdicts: Sequence[Verdict],
    dropped: int,
) -> int:
    ids, view = [message.id for message in batch.messages], backlog.common_view(tx, chat)
    now = backlog.learnable(tx, view, ids)
    if [message.revision for message in now] != [message.revision for message in batch.messages]:
        raise SourcesChangedError("a message was edited, erased or learnt from in the meantime")
    deriving.check_unchanged(tx, chat, batch.shown)
    writing.set_learning(tx, ids, Learning.DONE)
    writer, known, created = notes.Writer(tx, chat, batch.view), batch.known, 0
    for verdict in sorted(verdicts, key=lambda verdict: backlog.moment_of(verdict.draft.cites[0])):
        draft, source = verdict.draft, verdict.draft.cites[0]
        if verdict.is_retraction:
            writer.supersede(verdict.replaces, by=source)
        else:
            draft = replace(draft, shown=[*known, *draft.shown], confined=_is_private(tx, chat, batch, draft))
            note, is_new = writer.store(draft, verdict.repeats)
            writer.supersede(verdict.replaces, by=note)
            created += is_new
        if writer.take_changes():
            known = reading.by_ids(tx, view, [note.id for note in known])
    _honour_secrecy(tx, chat, view, batch)
    batches.succeeded(tx, chat)
    spending.add(tx, chat.agent, dropped=dropped)
    return created


def _is_private(tx: Transaction, chat: Chat, batch: Batch, draft: Draft) -> bool:
    """Whether a DM's note answers or repeats a reply that was shown something which must not be shared."""
    if not (private := batch.private_replies) or not backlog.owner_of(chat):
        return False
    answers_one = any(line in private for line in batch.answered_by(draft.cites[0]))
    return answers_one or bool(deriving.repeats(tx, draft.text, private, besides=draft.cites))


def _honour_secrecy(tx: Transaction, chat: Chat, view: Sequence[Grant], batch: Batch) -> None:
    """A "keep that between us" may come a batch after the words that it means."""
    if backlog.owner_of(chat) and any(asks_secrecy(message.text[:BUDGET]) for message in batch.messages):
        start, end = batch.messages[0].at.timestamp() - 24 * 3600, batch.messages[-1].at.timestamp()
        for note in learnt.shareable_between(tx, view, start, end):
            if note.message_ids:
                personal.keep_private(tx, note.id)
