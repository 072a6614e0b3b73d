"""Storing facts and memories, so that one thing is one item."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache

from memory_plugin.learning import history
from memory_plugin.learning.checks import exclusive_facts, likeness
from memory_plugin.learning.checks.likeness import gist
from memory_plugin.model.details import Details
from memory_plugin.model.items import Chat, Item, Kind, Status
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import deriving, learnt, reading, writing
from memory_plugin.storage.deriving import Draft
from memory_plugin.storage.sql.session import Transaction

_MAX_COMPARED = 300  # of one subject's notes, the newest
_DOUBT_LEFT = 0.7  # by each further message that says the same


class Writer:
    """Stores notes in one chat, within one transaction."""

    def __init__(
        self, tx: Transaction, home: Chat, view: Sequence[Grant], known: Sequence[Item] = ()
    ) -> None:
        """A note merges only into one of `view`, or it would be hidden from those who may read it.

        `known` are the notes that the model was shown.
        """
        self._tx, self._home, self._view, self._known = tx, home, view, known
        self._stored: dict[str | None, list[Item]] = {}  # by subject
        self._gist = cache(gist)

    def store(self, draft: Draft, repeated: Item | None = None) -> tuple[Item, bool]:
        """The item that holds the draft, and whether it is new. The model calls it the same as `repeated`."""
        tx, home = self._tx, self._home
        draft = replace(draft, shown=[*self._known, *draft.shown])
        if draft.subject not in self._stored:
            self._stored[draft.subject] = learnt.notes_about(tx, self._view, draft.subject, _MAX_COMPARED)
        rivals = [note for note in self._stored[draft.subject] if are_comparable(draft, note)]
        twin = self._twin(draft, rivals, repeated)
        note = _merge(tx, home, draft, twin) if twin else deriving.derive(tx, home, draft)
        self._stored[draft.subject].append(note)
        if "until" in note.details:
            history.refresh(tx, home, [note])
        if twin or "until" in note.details:
            self._read_again()
        if draft.details.get("circumstances") and not note.superseded_at:
            others = (each for each in rivals if not each.superseded_at and each is not twin)
            self.supersede([each for each in others if exclusive_facts.clash(note, each)], by=note)
        return note, twin is None

    def supersede(self, outdated: Sequence[Item], *, by: Item) -> None:
        if outdated:
            history.supersede(self._tx, self._home, outdated, by=by)
            self._read_again()

    def _read_again(self) -> None:
        """After notes that were there before have changed."""
        self._stored.clear()
        self._known = reading.by_ids(self._tx, self._view, [note.id for note in self._known])

    def _twin(self, draft: Draft, rivals: Sequence[Item], repeated: Item | None) -> Item | None:
        """Something said again after it had become history is a new note."""
        mine = self._gist(draft.text, draft.name)
        gists = [
            (note, self._gist(note.text, note.name))
            for note in reversed(rivals)
            if not note.superseded_at or (draft.at and draft.at < note.superseded_at)
        ]
        for note, theirs in gists:
            is_named = repeated and note.id == repeated.id and not set(mine.stems).isdisjoint(theirs.stems)
            if theirs.key == mine.key or is_named:
                return note
        if draft.details.get("compared") or is_by_hand(draft):
            return None  # the model has said that it is new, or somebody chose these very words
        return next((note for note, theirs in gists if likeness.is_rewording(mine, theirs)), None)


def absorb(tx: Transaction, home: Chat, kept: Item, repeat: Item) -> None:
    """Make one note of two that say the same."""
    details = _with_evidence(kept.details, kept.message_ids, repeat.message_ids)
    history.pass_on(tx, home, repeat, kept)
    _said_again(tx, deriving.amend(tx, home, kept, replaces=[repeat], details=details), repeat.at)


def are_comparable(one: Draft | Item, other: Draft | Item) -> bool:
    """Bob's claim about Ann is no evidence for her own words, and an admin's note stands by itself."""
    if one.details.get("group_note") != other.details.get("group_note"):
        return False
    is_common = one.kind is other.kind is Kind.GROUP_MEMORY
    return one.subject == other.subject and (is_common or one.author == other.author)


def is_by_hand(note: Draft | Item) -> bool:
    return "quote" not in note.details


def _merge(tx: Transaction, home: Chat, draft: Draft, twin: Item) -> Item:
    message_ids = [key for source in draft.cites for key in source.message_ids]
    is_confirmation = twin.status is Status.UNCONFIRMED and draft.status is Status.VISIBLE
    if is_confirmation or (is_by_hand(draft) and draft.shareable != twin.shareable):
        counted: Details = {**draft.details, "evidence_count": twin.details.get("evidence_count", 1)}
        details = _with_evidence(counted, twin.message_ids, message_ids)
        at = max(twin.at, draft.at or twin.at)
        note = deriving.derive(tx, home, replace(draft, replaces=[twin], details=details, at=at))
        history.pass_on(tx, home, twin, note)
        return note
    details = _with_evidence(twin.details, twin.message_ids, message_ids)
    return _said_again(
        tx, deriving.amend(tx, home, twin, cites=draft.cites, details=details), draft.at or twin.at
    )


def _said_again(tx: Transaction, note: Item, at: datetime) -> Item:
    """A note counts from when it was last said."""
    if at > note.at:
        writing.change(tx, [note.id], at=at.timestamp())
    return replace(note, at=max(at, note.at))


def _with_evidence(details: Details, had: Sequence[str], message_ids: Sequence[str]) -> Details:
    more = len(set(message_ids) - set(had))
    return {
        **details,
        "evidence_count": details.get("evidence_count", 1) + more,
        "confidence": round(1 - (1 - details.get("confidence", 0.5)) * _DOUBT_LEFT**more, 3),
    }
