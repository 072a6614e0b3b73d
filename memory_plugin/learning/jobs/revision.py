"""Asks the model about look-alike notes that it has not compared while learning: the same, or a change of mind?

Those are notes stored by hand, or written for an owner's prompt that does not ask what a note replaces. The
model only names a relation, so no text passes from one note into another.
"""

import asyncio
from collections.abc import Sequence
from itertools import batched

from memory_plugin.learning import history, notes
from memory_plugin.learning.checks import likeness
from memory_plugin.learning.checks.likeness import gist
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import Changes
from memory_plugin.learning.transcript import quoted
from memory_plugin.model.items import Chat, Item
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage import backlog, learnt, reading
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_MAX_NOTES = 1000
_PAIRS_IN_CALL, _PAIRS_OF_NOTE = 20, 2
_LOOK_ALIKE = 0.4  # a cosine
_LONGEST_SHOWN = 400

type Pair = tuple[Item, Item]  # the older and the newer


async def revise(store: Store, model: LanguageModel, chat: Chat) -> int:
    """Judge the chat's notes that are new since the last time. Returns how many were merged or superseded."""
    new, current = await store.db.read(_unjudged, chat)
    if not new:
        return 0
    gists = await asyncio.to_thread(lambda: [gist(note.text, note.name) for note in current])
    cosines = await likeness.cosines(store.embeddings, gists)
    changed = 0
    for pairs in batched(
        await asyncio.to_thread(_pairs, current, cosines, new), _PAIRS_IN_CALL, strict=False
    ):
        asked = dict(enumerate(pairs, 1))
        lines = (
            f"[{number}] older: {quoted(older.text, _LONGEST_SHOWN)} newer: {quoted(newer.text, _LONGEST_SHOWN)}"
            for number, (older, newer) in asked.items()
        )
        reply = await model.ask(Changes, "\n".join(lines))
        verdicts = [(asked[each.pair], each.relation) for each in reply.changes if each.pair in asked]
        changed += await store.db.write(_apply, chat, verdicts)
    await store.db.write(state.put, _key(chat), max(new))
    return changed


def _unjudged(tx: Transaction, chat: Chat) -> tuple[set[int], list[Item]]:
    """The ids of the new notes, and the current notes on their subjects."""
    judged = state.get(tx, _key(chat), 0)
    current = learnt.current_notes(tx, backlog.common_view(tx, chat), _MAX_NOTES)
    current = [note for note in current if not note.details.get("group_note")]
    new = [note for note in current if note.id > judged and not note.details.get("compared")]
    subjects = {note.subject for note in new}
    return {note.id for note in new}, [note for note in current if note.subject in subjects]


def _pairs(current: Sequence[Item], cosines: Vector, new: set[int]) -> list[Pair]:
    pairs = []
    for row, newer in enumerate(current):
        nearest = (
            current[column]
            for column in (-cosines[row, :row]).argsort()
            if cosines[row, column] >= _LOOK_ALIKE
        )
        rivals = [
            older for older in nearest if {older.id, newer.id} & new and notes.are_comparable(older, newer)
        ]
        pairs += [(older, newer) for older in rivals[:_PAIRS_OF_NOTE]]
    return pairs


def _apply(tx: Transaction, chat: Chat, verdicts: Sequence[tuple[Pair, str]]) -> int:
    view, changed = backlog.common_view(tx, chat), 0
    for pair, relation in verdicts:
        both = reading.by_ids(tx, view, [note.id for note in pair])  # an earlier verdict may have changed one
        if len(both) < 2 or any(note.superseded_at for note in both):
            continue
        older, newer = both
        is_same_breath = bool(newer.message_ids) and newer.message_ids == older.message_ids
        is_by_hand = any(notes.is_by_hand(note) for note in both)
        if relation == "replaced" and not is_same_breath and newer.details.get("provenance") != "inferred":
            history.supersede(tx, chat, [older], by=newer)
            changed += 1
        elif (
            relation == "same"
            and not is_by_hand
            and not likeness.contradict(*(gist(each.text, each.name) for each in both))
        ):
            notes.absorb(tx, chat, *sorted(both, key=lambda note: -len(note.text)))
            changed += 1
    return changed


def _key(chat: Chat) -> str:
    return f"judged:{chat.id}"
