"""Storing facts and memories, so that one thing is one item and only the latest word on it is current."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from memory_plugin.items import Chat, Item, Kind, Status
from memory_plugin.learning import circumstances, likeness
from memory_plugin.learning.likeness import Gist, gist
from memory_plugin.storage import backlog, deriving, learnt, writing
from memory_plugin.storage.deriving import Draft
from memory_plugin.storage.session import Transaction
from memory_plugin.storage.store import Store

_MOST_COMPARED = 500  # of one subject's notes, the newest
_DOUBT_LEFT = 0.7  # by each further message that says the same

Sameness = set[tuple[str, str]]  # pairs of gist keys that their vectors show to mean the same


async def find_sameness(store: Store, home: Chat, drafts: Sequence[Draft]) -> Sameness:
    """The part of merging that needs the embedder, and so cannot be done inside a transaction."""
    known = await store.db.read(notes_about, home, {draft.subject for draft in drafts})
    pairs = await asyncio.to_thread(_doubtful_pairs, drafts, known)
    gists = list(dict.fromkeys(each for one, other, _ in pairs for each in (one, other)))
    if not gists:
        return set()
    cosines, row = await likeness.cosines(store.embeddings, gists), {each: n for n, each in enumerate(gists)}
    return {(one.key, other.key) for one, other, needed in pairs if cosines[row[one], row[other]] >= needed}


def store_notes(
    tx: Transaction, home: Chat, drafts: Sequence[Draft], sameness: Sameness
) -> tuple[list[Item], int]:
    """Returns the item that holds each draft, and how many of those are new."""
    subjects = {draft.subject for draft in drafts}
    known = {note.id: note for note in notes_about(tx, home, subjects)}
    before, stored = len(known), []
    for draft in drafts:
        twin = _twin_of(draft, known.values(), sameness)
        note = _merge(tx, home, draft, known.pop(twin.id)) if twin else deriving.derive(tx, home, draft)
        known[note.id] = note
        stored.append(note)
    date_history(tx, home, subjects)
    return stored, len(known) - before


def date_history(tx: Transaction, home: Chat, subjects: Iterable[str | None] | None = None) -> int:
    """Mark what was superseded, and bring back what an erased or edited note had superseded."""
    view = backlog.common_view(tx, home)
    notes = learnt.of_kinds(tx, view, learnt.NOTES) if subjects is None else notes_about(tx, home, subjects)
    ends = circumstances.history(notes)
    changed = [note for note in notes if note.superseded_at != ends[note.id]]
    for note in changed:
        writing.change(tx, [note.id], superseded_at=(end := ends[note.id]) and end.timestamp())
    return len(changed)


def absorb(tx: Transaction, home: Chat, kept: Item, repeat: Item) -> Item:
    """Make one note of two that say the same."""
    details = _with_evidence(kept.details, kept.message_ids, repeat.message_ids)
    return _said_again(tx, deriving.amend(tx, home, kept, replaces=[repeat], details=details), repeat.at)


def notes_about(tx: Transaction, home: Chat, subjects: Iterable[str | None]) -> list[Item]:
    view = learnt.with_unconfirmed(backlog.common_view(tx, home))
    return [
        note
        for subject in subjects
        for note in learnt.of_kinds(tx, view, learnt.NOTES, learnt.about(subject), limit=_MOST_COMPARED)
    ]


def are_comparable(one: Draft | Item, other: Draft | Item) -> bool:
    """Bob's claim about Ann is no evidence for her own words, and cannot overrule them."""
    is_common = one.kind is other.kind is Kind.GROUP_MEMORY
    return one.subject == other.subject and (is_common or one.author == other.author)


def _doubtful_pairs(drafts: Sequence[Draft], known: Sequence[Item]) -> list[tuple[Gist, Gist, float]]:
    everything: list[Draft | Item] = [*drafts, *known]
    gists = [gist(note.text, note.name) for note in everything]
    return [
        (mine, theirs, needed)
        for draft, mine in zip(drafts, gists, strict=False)
        for other, theirs in zip(everything, gists, strict=True)
        if are_comparable(draft, other) and (needed := likeness.cosine_needed(mine, theirs) or 0) > 0
    ]


def _twin_of(draft: Draft, known: Iterable[Item], sameness: Sameness) -> Item | None:
    """The note with the same words or, failing that, the same meaning."""
    mine = gist(draft.text, draft.name)
    rivals = [(note, gist(note.text, note.name)) for note in known if are_comparable(draft, note)]
    same_words = (note for note, theirs in rivals if mine.key == theirs.key)
    same_meaning = (
        note
        for note, theirs in rivals
        if likeness.cosine_needed(mine, theirs) == likeness.CERTAIN or (mine.key, theirs.key) in sameness
        # What a person stored by hand keeps its wording, and a guess does not take a statement's place.
        if draft.cites
        and not (mine.adds_to(theirs) and (not note.message_ids or _is_guess(draft) > _is_guess(note)))
    )
    return next(same_words, None) or next(same_meaning, None)


def _merge(tx: Transaction, home: Chat, draft: Draft, twin: Item) -> Item:
    message_ids = [key for source in draft.cites for key in source.message_ids]
    says_more = gist(draft.text, draft.name).adds_to(gist(twin.text, twin.name))
    is_confirmation = twin.status is Status.UNCONFIRMED and not _is_guess(draft)
    if says_more or is_confirmation or (not draft.cites and draft.shareable != twin.shareable):
        counted = {**draft.details, "evidence_count": twin.details.get("evidence_count", 1)}
        details = _with_evidence(counted, twin.message_ids, message_ids)
        return deriving.derive(
            tx, home, replace(draft, replaces=[twin], details=details, at=max(twin.at, draft.at or twin.at))
        )
    latest = {key: draft.details[key] for key in ("circumstances", "arrival") if key in draft.details}
    is_later = draft.at is not None and draft.at >= twin.at
    details = _with_evidence({**twin.details, **(latest if is_later else {})}, twin.message_ids, message_ids)
    return _said_again(
        tx, deriving.amend(tx, home, twin, cites=draft.cites, details=details), draft.at or twin.at
    )


def _said_again(tx: Transaction, note: Item, at: datetime) -> Item:
    """A note counts from when it was last said, so going back to an old job makes that current again."""
    if at > note.at:
        writing.change(tx, [note.id], at=at.timestamp())
    return replace(note, at=max(at, note.at))


def _with_evidence(
    details: Mapping[str, Any], had: Sequence[str], message_ids: Sequence[str]
) -> dict[str, Any]:
    more = len(set(message_ids) - set(had))
    return {
        **details,
        "evidence_count": details.get("evidence_count", 1) + more,
        "confidence": round(1 - (1 - details.get("confidence", 0.5)) * _DOUBT_LEFT**more, 3),
    }


def _is_guess(note: Draft | Item) -> bool:
    return note.details.get("provenance") == "inferred"
