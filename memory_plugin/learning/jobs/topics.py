"""Topics: a chat's related memories across time, with links between topics. No model is needed."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memory_plugin.language.lexicon import belongs, words
from memory_plugin.language.terms import terms_of
from memory_plugin.learning.checks import likeness
from memory_plugin.learning.checks.likeness import Gist, gist
from memory_plugin.model.items import Chat, Item, Kind
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage import backlog, deriving, learnt
from memory_plugin.storage.deriving import Draft
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_MAX_NOTES = 300
_MAX_TOPICS, _MAX_MEMBERS, _MAX_LINKS, _LABEL_WORDS = 20, 12, 3, 3
_SAME_TOPIC, _LINKED = 0.4, 0.15  # cosines: of a member to the centre, and the mean between two topics


class Topic(NamedTuple):
    label: str
    members: list[Item]
    links: list[int]  # places in the list of topics


async def regroup(store: Store, chat: Chat) -> int:
    """Bring the chat's topics up to date with its notes. Returns how many are new."""
    if (notes := await store.db.read(_notes_if_changed, chat)) is None:
        return 0
    gists = await asyncio.to_thread(lambda: [gist(note.text, note.name) for note in notes])
    cosines = await likeness.cosines(store.embeddings, gists)
    return await store.db.write(_commit, chat, notes, await asyncio.to_thread(_topics, notes, gists, cosines))


def _notes_if_changed(tx: Transaction, chat: Chat) -> list[Item] | None:
    """Once a tenth of them are new, or an erasure has taken a topic."""
    view = backlog.common_view(tx, chat)
    notes = learnt.current_notes(tx, view, _MAX_NOTES)
    newest_id, topics = state.get(tx, _key(chat), (0, 0))
    has_grown = sum(note.id > newest_id for note in notes) > len(notes) // 10
    return notes if has_grown or len(learnt.of_kinds(tx, view, [Kind.TOPIC])) < topics else None


def _topics(notes: Sequence[Item], gists: Sequence[Gist], cosines: Vector) -> list[Topic]:
    groups = _groups(cosines)
    between = [[float(cosines[np.ix_(one, other)].mean()) for other in groups] for one in groups]
    topics = []
    for place, (group, nearness) in enumerate(zip(groups, between, strict=True)):
        links = [int(n) for n in np.argsort(nearness)[::-1] if n != place and nearness[n] >= _LINKED]
        label = _label([gists[row] for row in group])
        topics.append(Topic(label, [notes[row] for row in sorted(group)], links[:_MAX_LINKS]))
    return topics


def _groups(cosines: Vector) -> list[list[int]]:
    """Again and again, the note with the most neighbours left takes them as a topic."""
    near = cosines >= _SAME_TOPIC
    groups: list[list[int]] = []
    while len(groups) < _MAX_TOPICS and near.size and near.sum(axis=1).max() > 1:
        centre = near.sum(axis=1).argmax()
        group = sorted(np.flatnonzero(near[centre]).tolist(), key=lambda row: -cosines[centre, row])
        near[group, :] = near[:, group] = False
        groups.append(group[:_MAX_MEMBERS])
    return groups


def _label(gists: Sequence[Gist]) -> str:
    """The words that most of its notes use."""
    spellings: dict[int, str] = {}
    uses: Counter[int] = Counter()
    for each in gists:
        telling = {
            terms_of(word)[0]: word for word in words(each.text) if terms_of(word) and not _is_bland(word)
        }
        spellings = telling | spellings
        uses.update(telling.keys())
    return ", ".join(spellings[term] for term, _ in uses.most_common(_LABEL_WORDS)) or gists[0].text


def _is_bland(word: str) -> bool:
    return word.isdigit() or any(belongs(word, name) for name in ("light", "liking", "chatter"))


def _commit(tx: Transaction, chat: Chat, notes: Sequence[Item], topics: Sequence[Topic]) -> int:
    """A topic whose members are the same stays as it is."""
    visible = learnt.of_kinds(tx, backlog.common_view(tx, chat), [Kind.TOPIC])
    old = {tuple(item.details.get("members", ())): item for item in visible}
    stored = [
        old.get(ids)
        or deriving.derive(
            tx, chat, Draft(kind=Kind.TOPIC, text=topic.label, cites=topic.members, details={"members": ids})
        )
        for topic in topics
        for ids in [tuple(note.id for note in topic.members)]
    ]
    learnt.retire(tx, sorted(set(learnt.ids_of(tx, chat, Kind.TOPIC)) - {item.id for item in stored}))
    for item, topic in zip(stored, topics, strict=True):
        if (links := [stored[place].id for place in topic.links]) != item.details.get("links", []):
            deriving.amend(tx, chat, item, details={**item.details, "links": links})
    state.put(tx, _key(chat), (max((note.id for note in notes), default=0), len(stored)))
    return sum(item not in visible for item in stored)


def _key(chat: Chat) -> str:
    return f"topics:{chat.id}"
