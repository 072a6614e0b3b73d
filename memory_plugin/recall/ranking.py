"""From signals to hits: score, leave out the irrelevant, keep the clear matches, drop repeats."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial

import numpy as np

from memory_plugin.model.items import Kind
from memory_plugin.recall.duplicates import distinct
from memory_plugin.recall.relevance import evident
from memory_plugin.recall.results import Hit
from memory_plugin.recall.signals import Signals
from memory_plugin.recall.timeline import Floats, Indices, of_kind
from memory_plugin.recall.weights import WEIGHTS

_CLEAR_LEAD = 0.03  # in similarity, over the fifth best
_SAFE_RANK = 4  # where a clear best match of one kind stands at worst
_LEADERS = 3
_LINK_COST = 1.5  # how far below a leading hit its replies and its topic's other memories stand


class Ranking:
    """The relevant rows of a pool, best first."""

    def __init__(self, signals: Signals, weights: Mapping[str, float] = WEIGHTS) -> None:
        self.pool, self.query = signals.pool, signals.query
        self._signals, self._line = signals, signals.line
        self._weights = np.array([weights.get(name, 0) for name in signals.values], np.float32)
        self._values = np.array(list(signals.values.values()), np.float32)
        self._scores = self._weights @ self._values
        self._lifts: dict[int, str] = {}
        self._evident = evident(signals)
        self._relevant = self._line.around(self._evident)
        self._order = self._sorted()
        if len(self._order):
            self._bring_linked()
            self._keep_clear_matches()
        if not self._line.spoken[-1]:
            self._relevant &= ~of_kind(self.pool.kinds, Kind.TOPIC)[self._line.rows]
        if self._lifts or not self._line.spoken[-1]:
            self._order = self._sorted()

    def hits(self, *, spoken: bool | None = None) -> Iterator[Hit]:
        """Messages, learnt items or both, decoded one by one as they are asked for."""
        order = self._order if spoken is None else self._order[self._line.spoken[self._order] == spoken]
        rows, names = self._line.rows[order], tuple(self._signals.values)
        for row, item in distinct(self.pool, rows, prefer_newest=not self.query.periods):
            place = self._line.places.item(row)
            score, added = self._scores.item(place), self._weights * self._values[:, place]
            # A hit may outlive its read by far, so it must not keep the pool's megabytes alive.
            yield Hit(item, score, partial(_parts, names, added, score, self._lifts.get(place)))

    def _sorted(self) -> Indices:
        places = np.flatnonzero(self._relevant)
        return np.asarray(places[(-self._scores[places]).argsort()])

    def _bring_linked(self) -> None:
        """A reply may come long after its question, and a topic's memories months apart."""
        pool, line = self.pool, self._line
        for place in self._order[:_LEADERS].tolist():
            row = line.rows[place]
            if line.spoken[place]:
                linked, why = (
                    (pool.parent_ids == pool.ids[row]) | (pool.ids == pool.parent_ids[row]),
                    "reply_link",
                )
            else:
                item_id = int(pool.ids[row])
                related = [each for ids in self._topics if item_id in ids for each in ids]
                linked, why = np.isin(pool.ids, related), "topic"
            for other in line.places[linked][-_LEADERS:].tolist():
                if other >= 0:
                    self._lift(other, self._scores[place] - _LINK_COST, why)

    @cached_property
    def _topics(self) -> list[list[int]]:
        """Each topic's own id, and those of its memories."""
        rows = np.flatnonzero(of_kind(self.pool.kinds, Kind.TOPIC)).tolist()
        return [[topic.id, *topic.details.get("members", ())] for topic in map(self.pool.item, rows)]

    def _keep_clear_matches(self) -> None:
        """Many middling matches of one kind must not add_tombstones the one good match of the other."""
        signals = self._signals
        if not self._evident[first := self._order[0]]:  # a neighbour never leads what it is there for
            best = self._order[self._evident[self._order]][0]
            self._lift(int(best), self._scores[first] + 2e-3, "best_evidence")
        if len(self._order) <= _SAFE_RANK:
            return
        safe = self._scores[self._order[_SAFE_RANK - 1]] + 1e-3
        for values, why in ((signals.similarity, "best_meaning"), (signals.words, "best_words")):
            best = int(values.argmax())
            if self._relevant[best] and np.count_nonzero(values > values[best] - _CLEAR_LEAD) <= _SAFE_RANK:
                self._lift(best, safe, why)

    def _lift(self, place: int, score: float, why: str) -> None:
        if score > self._scores[place] or not self._relevant[place]:
            self._scores[place] = max(score, self._scores[place])
            self._relevant[place] = True
            self._lifts[place] = why


def _parts(names: tuple[str, ...], added: Floats, score: float, lift: str | None) -> dict[str, float]:
    parts = {name: part for name, part in zip(names, added.tolist(), strict=True) if part}
    return parts | {lift: score - sum(parts.values())} if lift else parts
