"""Storing facts and memories, so that one thing is one item and only the latest word on it is current."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from memory_plugin.learning.checks import exclusive_facts, likeness
from memory_plugin.learning.checks.likeness import Gist, gist
from memory_plugin.model.items import Chat, Item, Kind, Status
from memory_plugin.storage import backlog, deriving, learnt, writing
from memory_plugin.storage.deriving import Draft
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_MAX_COMPARED = 500  # of one subject's notes, the newest
_DOUBT_LEFT = 0.7  # by each further message that says the same


class Comparison:
    """What is known of which notes say the same. The slow part is worked out before the transaction."""

    def __init__(self) -> None:
        self._gists: dict[tuple[str, str | None], Gist] = {}
        self._near: set[tuple[str, str]] = set()  # keys of gists whose vectors are near enough

    async def prepare(self, store: Store, home: Chat, drafts: Sequence[Draft]) -> None:
        known = await store.db.read(_notes_about, home, {draft.subject for draft in drafts})
        if pairs := await asyncio.to_thread(self._doubtful_pairs, drafts, known):
            rows = {each: row for row, each in enumerate({each for pair in pairs for each in pair[:2]})}
            cosines = await likeness.cosines(store.embeddings, list(rows))
            self._near = {(a.key, b.key) for a, b, needed in pairs if cosines[rows[a], rows[b]] >= needed}

    def twin_of(self, draft: Draft, known: Iterable[Item]) -> Item | None:
        """The note with the same words or, failing that, the same meaning."""
        rivals = [note for note in known if are_comparable(draft, note)]
        same_words = (note for note in rivals if self._gist(note).key == self._gist(draft).key)
        same_meaning = (note for note in rivals if draft.cites and self._may_merge(draft, note))
        return next(same_words, None) or next(same_meaning, None)

    def says_more(self, draft: Draft, note: Item) -> bool:
        return set(self._gist(draft).stems) > set(self._gist(note).stems)

    def _may_merge(self, draft: Draft, note: Item) -> bool:
        mine, theirs = self._gist(draft), self._gist(note)
        if (
            likeness.cosine_needed(mine, theirs) != likeness.CERTAIN
            and (mine.key, theirs.key) not in self._near
        ):
            return False
        # What a person stored by hand keeps its wording, and a guess does not take a statement's place.
        is_fixed = not note.message_ids or _is_guess(draft) > _is_guess(note)
        return not (is_fixed and self.says_more(draft, note))

    def _doubtful_pairs(
        self, drafts: Sequence[Draft], known: Sequence[Item]
    ) -> list[tuple[Gist, Gist, float]]:
        others: list[Draft | Item] = [*drafts, *known]
        pairs = (
            (self._gist(one), self._gist(other))
            for one in drafts
            for other in others
            if are_comparable(one, other)
        )
        return [(a, b, needed) for a, b in pairs if (needed := likeness.cosine_needed(a, b) or 0) > 0]

    def _gist(self, note: Draft | Item) -> Gist:
        if (key := (note.text, note.name)) not in self._gists:
            self._gists[key] = gist(*key)
        return self._gists[key]


def store_notes(
    tx: Transaction, home: Chat, drafts: Sequence[Draft], comparison: Comparison
) -> tuple[list[Item], int]:
    """Returns the item that holds each draft, and how many of those are new."""
    known = {note.id: note for note in _notes_about(tx, home, {draft.subject for draft in drafts})}
    before, stored = len(known), []
    for draft in drafts:
        if twin := comparison.twin_of(draft, known.values()):
            note = _merge(tx, home, draft, known.pop(twin.id), says_more=comparison.says_more(draft, twin))
        else:
            note = deriving.derive(tx, home, draft)
        known[note.id] = note
        stored.append(note)
    date_history(
        tx, home, {note.subject for note in stored if note.superseded_at or "circumstances" in note.details}
    )
    return stored, len(known) - before


def date_history(tx: Transaction, home: Chat, subjects: Collection[str | None]) -> int:
    """Mark which notes on these subjects are superseded. Returns how many changed."""
    notes = _notes_about(tx, home, subjects, most=None)
    ends = exclusive_facts.history(notes)
    changed = [note for note in notes if note.superseded_at != ends[note.id]]
    for note in changed:
        writing.change(tx, [note.id], superseded_at=(end := ends[note.id]) and end.timestamp())
    return len(changed)


def restore_history(tx: Transaction, home: Chat, among: Collection[str | None] | None = None) -> int:
    """Bring back what was superseded by a note that has since been erased or edited."""
    subjects = learnt.subjects_with_history(tx, home)
    return date_history(tx, home, subjects if among is None else subjects.intersection(among))


def absorb(tx: Transaction, home: Chat, kept: Item, repeat: Item) -> Item:
    """Make one note of two that say the same."""
    details = _with_evidence(kept.details, kept.message_ids, repeat.message_ids)
    return _said_again(tx, deriving.amend(tx, home, kept, replaces=[repeat], details=details), repeat.at)


def are_comparable(one: Draft | Item, other: Draft | Item) -> bool:
    """Bob's claim about Ann is no evidence for her own words, and cannot overrule them."""
    is_common = one.kind is other.kind is Kind.GROUP_MEMORY
    return one.subject == other.subject and (is_common or one.author == other.author)


def _notes_about(
    tx: Transaction, home: Chat, subjects: Collection[str | None], most: int | None = _MAX_COMPARED
) -> list[Item]:
    return (
        learnt.notes_on(tx, learnt.with_unconfirmed(backlog.common_view(tx, home)), subjects, most)
        if subjects
        else []
    )


def _merge(tx: Transaction, home: Chat, draft: Draft, twin: Item, *, says_more: bool) -> Item:
    message_ids = [key for source in draft.cites for key in source.message_ids]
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
