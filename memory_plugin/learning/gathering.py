"""What the model is shown for one batch: its messages, the lines before them, and the notes they may change."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from memory_plugin.learning import batches, history
from memory_plugin.learning.transcript import Batch, zone_of
from memory_plugin.model.items import Chat, Item, Learning
from memory_plugin.model.privacy import Grant
from memory_plugin.model.settings import Settings
from memory_plugin.providers import vectors
from memory_plugin.storage import backlog, chats, learnt, reading
from memory_plugin.storage.backlog import Which
from memory_plugin.storage.sql.session import Transaction

_RECENT = 200  # messages, whose authors a note may be about
_MAX_PEOPLE = 30  # besides those who speak in the batch
_KNOWN_SHOWN, _KNOWN_COMPARED = 40, 2000


def gather(
    tx: Transaction, settings: Settings, chat: Chat, ids: Sequence[int], *, shows_known: bool
) -> Batch:
    """A batch of the first of `ids` that fit one prompt."""
    whole_view = backlog.common_view(tx, chat)
    waiting = backlog.learnable(tx, whole_view, ids)
    if unfit := set(ids) - {message.id for message in waiting}:
        backlog.set_aside(tx, whole_view, unfit)
    if not waiting:
        return Batch([])
    messages, view = _between_joins(tx, chat, whole_view, batches.that_fit(waiting))
    speakers = {str(message.author): message for message in messages}
    bare = Batch(
        messages, view=view, people=list(speakers.values()), shows_known=False, zone=zone_of(chat, settings)
    )
    if batches.goes_bare(tx, chat, ids):
        return bare

    # An edit of one of these messages may have taken back what ended an older note.
    times = {message.at.timestamp() for message in messages}
    history.refresh(tx, chat, learnt.ended_notes(tx, chat, speakers, times))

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
    known = reading.by_ids(tx, view, _nearest(tx, known_ids[-_KNOWN_COMPARED:], [*messages, *replies]))
    return replace(
        bare,
        earlier=recent[-room:] if room > 0 else [],
        replies=replies,
        private_replies=[reply for reply, is_private in found if is_private],
        known=[note for note in known if all_expire or not note.expires_at],
        people=[*bare.people, *list(others.values())[:_MAX_PEOPLE]],
        shows_known=shows_known,
        hides_known=view != whole_view and known_ids != learnt.replaceable_ids(tx, whole_view, speakers),
    )


def _between_joins(
    tx: Transaction, chat: Chat, view: list[Grant], messages: list[Item]
) -> tuple[list[Item], list[Grant]]:
    """Where a group hides its past, a note is hidden from whoever joined after anything that it was learnt with.

    So a batch ends where a newcomer first speaks, and its view starts at the last join before it.
    """
    if chat.shows_past_to_newcomers or backlog.owner_of(chat):
        return messages, view
    start, authors = messages[0].at.timestamp(), {str(message.author) for message in messages}
    came = {author: chats.present_since(tx, chat.id, author) or 0 for author in authors}
    rest = takewhile(lambda message: came[str(message.author)] <= start, messages[1:])
    last_join = max((at for at in (*came.values(), *backlog.joins(tx, chat)) if at <= start), default=0)
    return [messages[0], *rest], [
        grant._replace(since=max(grant.since or 0, last_join) or None) for grant in view
    ]


def _nearest(tx: Transaction, note_ids: list[int], said: Sequence[Item]) -> list[int]:
    """The notes that bear most on what was said. Rank counts too, so that every line gets its own nearest."""
    if len(note_ids) <= _KNOWN_SHOWN:
        return note_ids
    rows = vectors.unpack(learnt.packed_vectors(tx, [*note_ids, *(item.id for item in said)]))
    notes, lines = rows[: len(note_ids)], rows[len(note_ids) :]
    cosines = lines @ notes.T
    ranks = (-cosines).argsort(axis=1).argsort(axis=1)
    scores = (cosines - 0.02 * np.minimum(ranks, 10)).max(axis=0)
    scores[~notes.any(axis=1)] = 1  # not embedded yet, so just learnt
    return [note_ids[row] for row in sorted(scores.argsort(kind="stable")[-_KNOWN_SHOWN:])]
