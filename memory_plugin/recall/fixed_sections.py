"""What a context shows whatever the query: profiles, facts, summaries and the recent window."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from memory_plugin.index.candidates import Candidates
from memory_plugin.index.columns import label_code
from memory_plugin.model.identity import PlatformIdentity, dm_key
from memory_plugin.model.items import PERSON_PROFILES, SPOKEN, Item, Kind
from memory_plugin.recall.timeline import Indices, Mask, of_kind

_SUMMARIES_SHOWN = {"era": 1, "block": 2, "chunk": 3, "micro": 5}
_CURRENT_AMONG = 30  # how far back among the newest messages the one being answered may be
_PROFILE_DETAILS = {
    "role_in_group": "Role",
    "interaction_style": "Style",
    "expertise_level": "Expertise",
    "interests": "Interests",
    "topics_discussed": "Topics",
    "tone": "Tone",
    "topics": "Topics",
}


class FixedSections:
    def __init__(self, pool: Candidates, identity: PlatformIdentity) -> None:
        self._pool, self._identity = pool, identity
        here = pool.audience.here
        self.spoken = of_kind(pool.kinds, *SPOKEN)
        self.has_learnt = not self.spoken.all()
        self._here: Mask = pool.chat_ids == (here.id if here else -1)
        self._window: Indices = np.flatnonzero(
            self.spoken & self._here & pool.working & (pool.threads == label_code(identity.thread_id))
        )[::-1]
        if len(pool.audience.grants) > 1:
            self._window = self._window[np.lexsort((-pool.ids[self._window], -pool.times[self._window]))]

    @property
    def hid_earlier(self) -> bool:
        """Whether the limit for late joiners is in force, and has something to hide."""
        audience = self._pool.audience
        if audience.here is None or all(grant.since is None for grant in audience.grants):
            return False
        return bool(self._pool.positions[self._here].min(initial=audience.here.length) > 0)

    def current_id(self, query: str, message_id: str | None) -> int | None:
        """The item of the message being answered, which is recorded before its context is asked for."""
        pool, newest = self._pool, self._window[:_CURRENT_AMONG]
        theirs = newest[pool.authors[newest] == label_code(self._identity.person)].tolist()
        if message_id is None:
            rows = (row for row in theirs[:1] if pool.item(row).text.strip() == query.strip())
        else:
            rows = (row for row in theirs if pool.message_id(row) == message_id)
        return next((int(pool.ids[row]) for row in rows), None)

    def recent(self, most: int, besides: int | None) -> list[Item]:
        """Newest first."""
        rows = self._window[: most + 1]
        return [self._pool.item(row) for row in rows[self._pool.ids[rows] != (besides or 0)][:most].tolist()]

    def profiles(self, person: str | None) -> Iterator[Item]:
        """A person's, or with None the group's."""
        kinds = PERSON_PROFILES if person else (Kind.GROUP_PROFILE,)
        about = self._pool.subjects == label_code(person)
        return map(_with_details, self._best(of_kind(self._pool.kinds, *kinds) & about & self._here))

    def facts(self, person: str | None) -> Iterator[Item]:
        theirs = of_kind(self._pool.kinds, Kind.FACT) & (self._pool.subjects == label_code(person))
        return self._best(theirs & ~self.shared())

    def shared_items(self) -> Iterator[Item]:
        return self._best(self.shared())

    def shared(self) -> Mask:
        """The rows that the speaker lets into this group from their DM."""
        shared = np.zeros(len(self._pool), np.bool_)
        for chat in self._pool.audience.chats.values() if self._identity.is_group else ():
            if chat.key == dm_key(self._identity.person):
                shared |= self._pool.chat_ids == chat.id
        return shared

    def summaries(self) -> Iterator[Item]:
        """The latest few of each level, newest first."""
        rows = np.flatnonzero(of_kind(self._pool.kinds, Kind.SUMMARY) & self._here)
        seen = Counter[str]()
        for item in map(self._pool.item, rows[::-1].tolist()):
            seen[level := item.category or "micro"] += 1
            if seen[level] <= _SUMMARIES_SHOWN.get(level, 0):
                yield item

    def _best(self, chosen: Mask) -> Iterator[Item]:
        """Those that still hold: the most useful first, then the newest."""
        pool = self._pool
        rows = np.flatnonzero(chosen & np.isnan(pool.superseded_at))
        return map(pool.item, rows[np.lexsort((-pool.times[rows], -pool.usefulness[rows]))].tolist())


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
