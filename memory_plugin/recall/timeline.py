"""The candidates as conversations: who follows whom, and where one conversation ends."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory_plugin.index.candidates import Candidates
from memory_plugin.index.columns import label_code
from memory_plugin.model.items import SPOKEN, Kind

type Floats = NDArray[np.floating[Any]]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]

_PAUSE = 20 * 60  # seconds of silence that end a conversation
_NEAR_POSITIONS = 3
_STEPS = np.arange(-4, 5)
_FADE = np.where(_STEPS < 0, 0.7, 0.8) ** np.abs(_STEPS)  # an answer follows its subject more often than not


def of_kind(kinds: NDArray[np.int64], *wanted: Kind) -> Mask:
    found: Mask = kinds == label_code(wanted[0].value)
    for kind in wanted[1:]:
        found |= kinds == label_code(kind.value)
    return found


class Timeline:
    """The messages of each chat and thread in order, then the learnt items, each a conversation of its own.

    An index into this order is a place. Every array here has an entry for each place.
    """

    def __init__(self, candidates: Candidates, leave_out_id: int | None = None) -> None:
        spoken = of_kind(candidates.kinds, *SPOKEN)
        threads = candidates.threads ^ candidates.chat_ids.astype(np.int64)
        rows = np.lexsort((threads, ~spoken))
        self.rows: Indices = rows if leave_out_id is None else rows[candidates.ids[rows] != leave_out_id]
        rows, self.size = self.rows, len(self.rows)
        self.spoken: Mask = spoken[rows]
        self.working: Mask = candidates.working[rows]
        self.times: Floats = candidates.times[rows]
        self.traits, self.kinds = candidates.traits[rows], candidates.kinds[rows]
        subjects = candidates.subjects[rows]
        # Who said it, or whom it was learnt about.
        self.people = np.where(
            self.spoken | (subjects == label_code(None)), candidates.authors[rows], subjects
        )
        self.places: Indices = np.full(len(candidates), -1)  # of each row of the candidates
        self.places[rows] = np.arange(self.size)

        threads, positions = threads[rows], candidates.positions[rows]
        paused = (self.times[1:] - self.times[:-1] > _PAUSE) | (threads[1:] != threads[:-1])
        # Older candidates come a few at a time, with unseen messages between them.
        joined = self.working[:-1] | (np.abs(positions[1:] - positions[:-1]) <= _NEAR_POSITIONS)
        self.continues: Mask = np.zeros(self.size, np.bool_)  # in the conversation of the place before
        self.continues[1:] = joined & ~paused & self.spoken[1:]
        self.starts: Indices = np.flatnonzero(~self.continues)
        self.conversations: Indices = np.cumsum(~self.continues) - 1
        self._truly_opens = self.spoken.copy()
        self._truly_opens[1:] &= joined
        self._truly_opens[:1] &= self.working[:1]

    def opening(self) -> Floats:
        """Near 1 at the start of a conversation, where people tell their news, if there are several."""
        opens = self._truly_opens[self.starts]
        strength = opens * (1 - 1 / max(int(np.count_nonzero(opens)), 1))
        fade: Floats = np.exp((self.starts[self.conversations] - np.arange(self.size)) / 3)
        return np.asarray(fade * strength.take(self.conversations))

    def best_in_conversation(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.starts)[self.conversations]

    def previous(self, values: Floats) -> Floats:
        """Each place gets the value of the message before it in its conversation."""
        shifted = np.zeros(self.size, values.dtype)
        np.multiply(values[:-1], self.continues[1:], out=shifted[1:])
        return shifted

    def following(self, values: Floats) -> Floats:
        shifted = np.zeros(self.size, values.dtype)
        np.multiply(values[1:], self.continues[1:], out=shifted[:-1])
        return shifted

    def around(self, marked: Mask) -> Mask:
        """The marked places with the three messages after each and the two before."""
        near = marked.copy()
        for _ in range(3):
            near[1:] |= near[:-1] & self.continues[1:]
        for _ in range(2):
            near[:-1] |= near[1:] & self.continues[1:]
        return near

    def spread(self, marked: Mask) -> Floats:
        """Each line is 1 at its marked places, and fades over the four messages on each side."""
        lines, places = np.divmod(np.flatnonzero(marked), self.size)
        around = np.minimum(np.maximum(places[:, None] + _STEPS, 0), self.size - 1)
        strength = _FADE * (self.conversations[around] == self.conversations[places, None])
        spread = np.zeros(marked.size)
        np.maximum.at(spread, (around + lines[:, None] * self.size).ravel(), strength.ravel())
        return spread.reshape(marked.shape)
