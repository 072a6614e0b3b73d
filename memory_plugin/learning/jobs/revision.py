"""Asks the model about look-alike notes that words and vectors cannot settle: the same, or a change of mind?

The model only names a relation, so no text passes from one note into another. Its verdict counts only
where the notes' own words allow it.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from memory_plugin.language.lexicon import fold, mentions, phrases
from memory_plugin.learning import notes
from memory_plugin.learning.checks import likeness
from memory_plugin.learning.checks.likeness import Gist, gist
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import Changes
from memory_plugin.learning.transcript import quoted
from memory_plugin.model.items import NOTES, Chat, Item
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage import backlog, deriving, learnt, reading
from memory_plugin.storage.rows import CURRENT
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_MAX_NOTES, _MAX_OF_SUBJECT = 600, 300
_PAIRS_IN_CALL, _PAIRS_OF_NOTE = 20, 2
_LEAST_COSINE = {"same": 0.58, "replaced": 0.35}


class Pair(NamedTuple):
    older: Item
    newer: Item
    relations: frozenset[str]  # those that their words allow


async def revise(store: Store, model: LanguageModel, chat: Chat) -> int:
    """Judge the chat's notes that are new since the last time. Returns how many were merged or superseded."""
    judged, current = await store.db.read(_unjudged, chat)
    if not current:
        return 0
    gists = await asyncio.to_thread(lambda: [gist(note.text, note.name) for note in current])
    cosines = await likeness.cosines(store.embeddings, gists)
    pairs = await asyncio.to_thread(_pairs, current, gists, cosines, judged)
    changed = 0
    for start in range(0, len(pairs), _PAIRS_IN_CALL):
        asked = dict(enumerate(pairs[start : start + _PAIRS_IN_CALL], 1))
        lines = (
            f"[{n}] older: {quoted(pair.older.text)} newer: {quoted(pair.newer.text)}"
            for n, pair in asked.items()
        )
        reply = await model.ask(Changes, "\n".join(lines))
        verdicts = [(asked[each.pair], each.relation) for each in reply.changes if each.pair in asked]
        changed += await store.db.write(_apply, chat, verdicts)
    await store.db.write(state.put, _key(chat), max(note.id for note in current))
    return changed


def _unjudged(tx: Transaction, chat: Chat) -> tuple[int, list[Item]]:
    """The current notes on every subject that has a new one."""
    judged, view = state.get(tx, _key(chat), 0), backlog.common_view(tx, chat)
    new = learnt.of_kinds(tx, view, NOTES, learnt.newer_than(judged), limit=_MAX_NOTES)
    current = learnt.notes_on(tx, view, {note.subject for note in new}, _MAX_OF_SUBJECT, CURRENT)
    counts = Counter(note.subject for note in current)
    comparable = sorted(
        (note for note in current if counts[note.subject] > 1), key=lambda note: (note.at, note.id)
    )
    return judged, comparable[-2 * _MAX_NOTES :]


def _pairs(current: Sequence[Item], gists: Sequence[Gist], cosines: Vector, judged: int) -> list[Pair]:
    pairs = []
    for row, newer in enumerate(current):
        found: list[Pair] = []
        for column in (-cosines[row, :row]).argsort():
            older = current[column]
            if cosines[row, column] < min(_LEAST_COSINE.values()) or len(found) == _PAIRS_OF_NOTE:
                break
            if max(older.id, newer.id) <= judged or not notes.are_comparable(older, newer):
                continue
            allowed = {
                "same": likeness.may_be_same(gists[column], gists[row]),
                "replaced": _may_replace(newer, older),
            }
            if relations := {
                name for name in allowed if allowed[name] and cosines[row, column] >= _LEAST_COSINE[name]
            }:
                found.append(Pair(older, newer, frozenset(relations)))
        pairs += found
    return pairs


def _may_replace(newer: Item, older: Item) -> bool:
    said = f"{newer.text} {newer.details.get('quote', '')}"
    is_guess = newer.details.get("provenance") == "inferred"
    denies = mentions(newer.text, "negations") != mentions(older.text, "negations")
    is_same_breath = bool(newer.message_ids) and newer.message_ids == older.message_ids
    return not is_guess and not is_same_breath and (denies or bool(phrases("changes").search(fold(said))))


def _apply(tx: Transaction, chat: Chat, verdicts: Sequence[tuple[Pair, str]]) -> int:
    view, changed = backlog.common_view(tx, chat), 0
    for pair, relation in verdicts:
        # Afresh: an earlier verdict may have changed one.
        both = reading.by_ids(tx, view, [pair.older.id, pair.newer.id])
        if relation not in pair.relations or len(both) < 2:
            continue
        older, newer = both
        if relation == "replaced":
            deriving.amend(tx, chat, older, details={**older.details, "replaced_by": newer.id})
        elif older.message_ids and newer.message_ids:
            notes.absorb(tx, chat, *sorted(both, key=lambda note: -len(note.text)))
        else:
            continue  # what was stored by hand stays
        changed += 1
    notes.date_history(tx, chat, {pair.older.subject for pair, _ in verdicts})
    return changed


def _key(chat: Chat) -> str:
    return f"judged:{chat.id}"
