"""What a context shows whatever the query: the recent window, lasting facts, profiles and summaries."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from memory_plugin.index import intents
from memory_plugin.index.candidates import Candidates
from memory_plugin.index.columns import label_code
from memory_plugin.model.identity import PlatformIdentity, dm_key
from memory_plugin.model.items import PERSON_PROFILES, SPOKEN, Item, Kind
from memory_plugin.model.limits import DAY
from memory_plugin.providers.vectors import Vector
from memory_plugin.recall.timeline import Indices, Mask, of_kind

_SUMMARIES_SHOWN = {"era": 1, "block": 2, "chunk": 3, "micro": 5}
_CURRENT_AMONG = 30  # how far back among the newest messages the one being answered may be
_LONG_AGO = 30 * DAY
_LONGEST_STATEMENT = 500  # characters; a longer message is about something else, whatever it reveals
# The cosine from which two statements may be on one subject: "I live in Rome", "I moved to Oslo". Long ones
# reach it by chance, so it rises with their number of terms.
_SAME_SUBJECT, _PER_TERM = 0.1, 0.025
_MAX_UPDATES = 2
_PROFILE_DETAILS = {
    "role_in_group": "Role",
    "interaction_style": "Style",
    "expertise_level": "Expertise",
    "interests": "Interests",
    "topics_discussed": "Topics",
    "tone": "Tone",
    "topics": "Topics",
}


class Background:
    def __init__(
        self,
        candidates: Candidates,
        identity: PlatformIdentity,
        query: str,
        message_id: str | None,
        recent_limit: int,
    ) -> None:
        self._candidates, self._identity = candidates, identity
        here, speaker = candidates.audience.here, label_code(identity.person)
        spoken = of_kind(candidates.kinds, *SPOKEN)
        self.has_learnt = not spoken.all()
        self._here: Mask = candidates.chat_ids == (here.id if here else -1)
        self._lasting: Mask = (candidates.traits >= intents.LASTING) & of_kind(candidates.kinds, Kind.MESSAGE)
        self._shared: Mask = np.zeros(len(candidates), np.bool_)  # what the speaker lets in from their DM
        for chat in candidates.audience.chats.values() if identity.is_group else ():
            if chat.key == dm_key(identity.person):
                self._shared |= candidates.chat_ids == chat.id
        self._statements: dict[int, tuple[Indices, Vector]] = {}  # each author's lasting ones

        in_thread = candidates.threads == label_code(identity.thread_id)
        rows = np.flatnonzero(spoken & self._here & candidates.working & in_thread)
        rows = rows[np.lexsort((-candidates.ids[rows], -candidates.times[rows]))]
        # The message being answered is recorded before its context is asked for.
        theirs = rows[:_CURRENT_AMONG][candidates.authors[rows[:_CURRENT_AMONG]] == speaker].tolist()
        if message_id is None:
            current = (
                item for item in map(candidates.item, theirs[:1]) if item.text.strip() == query.strip()
            )
        else:
            current = (item for item in map(candidates.item, theirs) if item.message_ids == (message_id,))
        self.current_id = next((item.id for item in current), None)
        rows = rows[candidates.ids[rows] != (self.current_id or 0)][:recent_limit]
        # Talk from long ago says little about what is going on, so less of it is kept.
        fresh = int(np.count_nonzero(candidates.times[rows] > candidates.query.now.timestamp() - _LONG_AGO))
        self.is_active = fresh > 0
        newest_first = map(candidates.item, rows[: max(fresh, recent_limit // 4, 2)].tolist())
        self.recent = {item.id: item for item in newest_first}

    @property
    def hid_earlier(self) -> bool:
        """Whether the limit for late joiners is in force, and has something to hide."""
        audience = self._candidates.audience
        if audience.here is None or all(grant.since is None for grant in audience.grants):
            return False
        return bool(self._candidates.positions[self._here].min(initial=audience.here.length) > 0)

    def about_speaker(self) -> Iterator[Item]:
        """Learnt facts, and lasting statements that no fact cites. Instructions come first, then health and diet."""
        candidates, speaker = self._candidates, label_code(self._identity.person)
        is_fact = of_kind(candidates.kinds, Kind.FACT) & (candidates.subjects == speaker) & ~self._shared
        rows = np.flatnonzero(is_fact | (self._lasting & (candidates.authors == speaker)))
        traits = candidates.traits[rows]
        urgency = 2 * (traits & intents.INSTRUCTION != 0) + (traits & intents.VITAL != 0)
        facts = {row: candidates.item(row) for row in rows[is_fact[rows]].tolist()}
        urgency[[row in facts and facts[row].category == "communication" for row in rows.tolist()]] = 2
        cited = {(fact.chat_id, key) for fact in facts.values() for key in fact.message_ids}
        certainty = np.where(is_fact[rows], np.inf, traits // (8 * intents.LASTING))
        order = np.lexsort((-candidates.times[rows], -candidates.usefulness[rows], -certainty, -urgency))
        for item in map(candidates.item, rows[order].tolist()):
            if item.kind is Kind.FACT:
                if not item.superseded_at:
                    yield item
            elif not (
                (item.chat_id, item.message_ids[0]) in cited
                or item.id in self.recent
                or item.id == self.current_id
                or item.details.get("secondhand")
                or item.details.get("note_erased")
                or len(item.text) > _LONGEST_STATEMENT
            ):
                yield item

    def updates_of(self, item: Item) -> list[Item]:
        """What may have changed it, what may have changed that, and so on."""
        found = [item]
        while len(found) <= _MAX_UPDATES and (later := self._update_of(found[-1])) and later not in found:
            found.append(later)
        return found[1:]

    def _update_of(self, item: Item) -> Item | None:
        """What replaced an outdated note, or an author's later statement on the same subject."""
        candidates = self._candidates
        if item.superseded_at:
            later = np.flatnonzero(np.isin(candidates.ids, item.details.get("replaced_by", ())))
            return candidates.item(int(later[-1])) if len(later) else None
        if (row := candidates.row_of(item.id)) is None or not self._lasting[row]:
            return None
        if (author := int(candidates.authors[row])) not in self._statements:
            rows = np.flatnonzero(self._lasting & (candidates.authors == author))
            self._statements[author] = rows, candidates.vectors(rows)
        rows, vectors = self._statements[author]
        is_later = (candidates.times[rows] > candidates.times[row]) & (
            candidates.ids[rows] != (self.current_id or 0)
        )
        likeness = np.vecdot(vectors, vectors[rows.searchsorted(row)]) * is_later
        is_near = likeness.max() > _SAME_SUBJECT + _PER_TERM * candidates.sizes[row]
        return candidates.item(int(rows[likeness.argmax()])) if is_near else None

    def profiles(self, person: str | None) -> Iterator[Item]:
        """A person's, or with None the group's."""
        kinds = PERSON_PROFILES if person else (Kind.GROUP_PROFILE,)
        about = self._candidates.subjects == label_code(person)
        return map(_with_details, self._best(of_kind(self._candidates.kinds, *kinds) & about & self._here))

    def shared_items(self) -> Iterator[Item]:
        return self._best(self._shared)

    def summaries(self) -> Iterator[Item]:
        """The latest few of each level, newest first."""
        rows = np.flatnonzero(of_kind(self._candidates.kinds, Kind.SUMMARY) & self._here)
        seen = Counter[str]()
        for item in map(self._candidates.item, rows[::-1].tolist()):
            seen[level := item.category or "micro"] += 1
            if seen[level] <= _SUMMARIES_SHOWN.get(level, 0):
                yield item

    def _best(self, chosen: Mask) -> Iterator[Item]:
        """Those that still hold: the most useful first, then the newest."""
        candidates = self._candidates
        rows = np.flatnonzero(chosen & np.isnan(candidates.superseded_at))
        order = np.lexsort((-candidates.times[rows], -candidates.usefulness[rows]))
        return map(candidates.item, rows[order].tolist())


def _with_details(profile: Item) -> Item:
    told = [
        f"{label}: {said}."
        for key, label in _PROFILE_DETAILS.items()
        if (said := _told(profile.details.get(key)))
    ]
    return replace(profile, text=" ".join([profile.text, *told]))


def _told(value: Any) -> str:
    if isinstance(value, Mapping):
        return str(value.get("value") or value.get("keyword") or "")
    return ", ".join(map(_told, value[:5])) if isinstance(value, list) else str(value or "")
