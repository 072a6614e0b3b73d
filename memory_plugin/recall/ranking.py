"""From signals to hits: score, leave out the irrelevant, drop repeats.

A score is a weighted sum of the signals plus a small neural network's correction, both fitted by
`benchmarks.fitting`. The network is linear around any one input, so a score still splits into its signals' parts.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
import orjson

from memory_plugin.index import intents
from memory_plugin.index.columns import label_code
from memory_plugin.model.items import Item, Kind
from memory_plugin.recall.results import Hit
from memory_plugin.recall.signals import Signals
from memory_plugin.recall.timeline import Floats, Indices, Mask, of_kind
from memory_plugin.storage.reading import NO_FILTER, Filter

# The labelled sets say little or nothing about these, so they are set by judgement. One point makes an item
# e times as likely to be the one sought.
CHOSEN = {
    "all_words": 1.0,  # a look-up of a word or two finds its message before any neighbour
    "own": 5.0,  # "my" picks the speaker as surely as a name would
    "on_date": 1.0,
    "date_alone": 7.0,  # "what did we discuss last Monday?" has nothing else to go by
    "recent": 0.3,  # enough to put the newer of two like statements first
    "usefulness": 3.0,
    "bot_reply": -1.5,  # it repeats what someone said, or guesses
    "learnt": 1.5,  # makes up for having no conversation around it
    "superseded": -3.0,
}
_BLOCK = 64
_LEADERS = 3
_NEAR_BEST = 4.5  # a message that scores within this of the best match needs no evidence of its own
_LINK_COST = 1.5  # how far below a leading hit its replies and its topic's other memories stand

# What counts as evidence. Unrelated texts have a cosine of about 0.1, and a question and its answer about 0.5.
_CLEAR_COSINE, _FAINT_COSINE = 0.34, 0.2
_CHANCE_COSINE, _CHANCE_GROWTH = 0.14, 0.032  # the more items, the closer the nearest comes by chance
_RIVALS, _CLEAR_LEAD = 8, 0.12  # a faint likeness counts if it is so far ahead of the eighth best
_ENOUGH_COVERAGE = 0.2
_RARE = 0.005  # the share of a chat's items that may hold a word which is evidence by itself
_LIKELY_SMALL_TALK = 0.9  # such a query is searched for by its words alone

_WORD = re.compile(r"\w+|[?+−-](?=\d|$)")
_MAX_ECHOES = 3  # different people saying the same: who says it matters, up to a point


class Weights(NamedTuple):
    names: Sequence[str]  # of the signals
    linear: Floats  # one for each signal
    hidden: Floats  # a row for each unit of the network, a column for each signal
    biases: Floats
    output: Floats  # one for each unit

    @classmethod
    def of(cls, fitted: dict[str, Sequence]) -> Self:  # type: ignore[type-arg]
        """Adds the signals of `CHOSEN`, which the network does not see."""
        linear, hidden, biases, output = (np.array(fitted[name], np.float32) for name in cls._fields[1:])
        linear = np.concatenate([linear, list(CHOSEN.values())], dtype=np.float32)
        return cls(
            [*fitted["names"], *CHOSEN], linear, np.pad(hidden, ((0, 0), (0, len(CHOSEN)))), biases, output
        )

    def scores(self, values: Floats) -> Floats:
        """Of each column."""
        # One large product would wake BLAS's threads, which takes a hundred times as long as these small ones.
        count = values.shape[1]
        padded = np.zeros((len(values), -(-count // _BLOCK) * _BLOCK), np.float32)
        padded[:, :count] = values
        blocks = padded.reshape(len(values), -1, _BLOCK).swapaxes(0, 1)
        units = self.hidden @ blocks
        units += self.biases[:, None]
        return np.asarray(self.linear @ blocks + self.output @ np.maximum(units, 0, out=units)).ravel()[
            :count
        ]

    def parts(self, values: Floats, score: float, lift: str | None) -> dict[str, float]:
        active = self.output * (self.hidden @ values + self.biases > 0)
        added = ((self.linear + active @ self.hidden) * values).tolist()
        parts = {name: part for name, part in zip(self.names, added, strict=True) if part}
        parts["baseline"] = float(active @ self.biases)
        return parts | {lift: score - sum(parts.values())} if lift else parts


@cache
def fitted_weights() -> Weights:
    return Weights.of(orjson.loads(files(__package__).joinpath("weights.json").read_bytes()))


class Ranking:
    """The relevant places of a timeline, best first."""

    def __init__(self, signals: Signals, where: Filter = NO_FILTER, weights: Weights | None = None) -> None:
        self.signals, self._candidates, self._timeline = signals, signals.candidates, signals.timeline
        self._weights = weights or fitted_weights()
        self._values = np.zeros((len(self._weights.names), self._timeline.size), np.float32)
        rows = {name: row for row, name in enumerate(self._weights.names)}
        for name, values in signals.values.items():
            self._values[rows[name]] = values
        self.scores = self._weights.scores(self._values)
        self._lifts: dict[int, str] = {}

        allowed = self._allowed(where)
        self.evident = self._evident(allowed)
        self._relevant = self._timeline.around(self.evident) & allowed
        if self.evident.any():  # in a lively conversation, the answer may lie further from its subject
            best = self.scores[self.evident].max()
            self._relevant |= (self.scores > best - _NEAR_BEST) & self._timeline.spoken & allowed
        self.order = self._sorted()
        if len(self.order):
            self._lift_linked()
        if self._lifts or not self._timeline.spoken[-1]:
            self._relevant &= allowed & ~of_kind(self._timeline.kinds, Kind.TOPIC)
            self.order = self._sorted()

    def hits(self, *, spoken: bool | None = None) -> Iterator[Hit]:
        """Messages, learnt items or both, decoded one by one as they are asked for, without repeats."""
        order = self.order if spoken is None else self.order[self._timeline.spoken[self.order] == spoken]
        rows = self._timeline.rows[order]
        prints = self._candidates.fingerprints[rows]
        ordered = np.sort(prints)
        shared = set(ordered[1:][ordered[1:] == ordered[:-1]].tolist()) - {0}
        seen, echoes = set[object](), Counter[object]()
        for place, row, fingerprint in zip(order.tolist(), rows.tolist(), prints.tolist(), strict=True):
            item = self._candidates.item(row)
            if fingerprint in shared:
                if (said := _said(item)) in seen or echoes[said[0]] == _MAX_ECHOES:
                    continue
                seen.add(said)
                echoes[said[0]] += 1
                if not self.signals.query.periods:
                    twins = rows[prints == fingerprint]
                    twins = twins[np.lexsort((-self._candidates.ids[twins], -self._candidates.times[twins]))]
                    item = next(
                        twin for twin in map(self._candidates.item, twins.tolist()) if _said(twin) == said
                    )
            # A hit may outlive its read by far, so it must not keep the candidates' megabytes alive.
            score, values = self.scores.item(place), self._values[:, place].copy()
            lift = self._lifts.get(place)
            yield Hit(
                item,
                score,
                partial(self._weights.parts, values, score, lift),
                bool(self.evident[place] or lift),
            )

    def _allowed(self, where: Filter) -> Mask:
        timeline = self._timeline
        allowed = np.ones(timeline.size, np.bool_)
        if where.since is not None:
            allowed &= timeline.times >= where.since
        if where.until is not None:
            allowed &= timeline.times < where.until
        if where.authors is not None:
            allowed &= np.isin(self._candidates.authors[timeline.rows], list(map(label_code, where.authors)))
        if where.kinds is not None:
            allowed &= np.isin(timeline.kinds, list(map(label_code, where.kinds)))
        return allowed

    def _evident(self, allowed: Mask) -> Mask:
        """The places with evidence of their own. Scores only order items: this decides if any bears on the query."""
        signals, small_talk = self.signals, self.signals.query.intents.small_talk
        found: Mask = signals.coverage >= _ENOUGH_COVERAGE
        found |= signals.holds[~signals.is_name & (signals.holders <= max(signals.total * _RARE, 2))].any(
            axis=0
        )
        if small_talk < _LIKELY_SMALL_TALK:
            cosines = signals.cosines * allowed
            by_chance = min(_CHANCE_COSINE + _CHANCE_GROWTH * math.log(signals.total + 8), _CLEAR_COSINE)
            rival = np.partition(cosines, -_RIVALS)[-_RIVALS] if len(cosines) > _RIVALS else 1
            close = cosines >= min(by_chance, max(rival + _CLEAR_LEAD, _FAINT_COSINE))
            # Where the chat has something on the subject, fainter likenesses are worth a look too.
            may_be_faint = (signals.meaning > 0.3) & close.any() | (signals.values["own_lasting"] > 0.9)
            found |= close | may_be_faint & (cosines >= _FAINT_COSINE)
            found &= (self._timeline.traits & intents.SMALL_TALK == 0) | (signals.coverage > 0.5)
        # A day that may be the coming one has no `date_alone`, and counts only where nothing else does.
        if "on_date" in signals.values and ("date_alone" in signals.values or not (found & allowed).any()):
            found |= signals.values["on_date"] > 0
        if signals.named and not (found & allowed & signals.named[0]).any():  # "what did Ann say?"
            found |= np.logical_or.reduce([*signals.named, signals.values["named_in_text"]])
        if signals.query.intents.about_self > 0.8 and not signals.named:  # "what do you know about me?"
            found |= signals.own & ((self._timeline.traits >= intents.LASTING) | ~self._timeline.spoken)
        return found & allowed

    def _sorted(self) -> Indices:
        places = np.flatnonzero(self._relevant)
        return np.asarray(places[(-self.scores[places]).argsort()])

    def _lift_linked(self) -> None:
        """A reply may come long after its question, and a topic's memories months apart."""
        candidates, timeline = self._candidates, self._timeline
        if not self.evident[first := self.order[0]]:  # a neighbour never leads what it is there for
            self._lift(
                int(self.order[self.evident[self.order]][0]), self.scores[first] + 2e-3, "best_evidence"
            )
        for place in self.order[:_LEADERS].tolist():
            row = timeline.rows[place]
            if timeline.spoken[place]:
                linked = (candidates.parent_ids == candidates.ids[row]) | (
                    candidates.ids == candidates.parent_ids[row]
                )
            else:
                topics = map(candidates.item, np.flatnonzero(of_kind(candidates.kinds, Kind.TOPIC)).tolist())
                groups = ([topic.id, *topic.details.get("members", ())] for topic in topics)
                linked = np.isin(
                    candidates.ids, [each for ids in groups if candidates.ids[row] in ids for each in ids]
                )
            for other in timeline.places[linked][-_LEADERS:].tolist():
                if other >= 0:
                    self._lift(
                        other,
                        self.scores[place] - _LINK_COST,
                        "reply_link" if timeline.spoken[place] else "topic",
                    )

    def _lift(self, place: int, score: float, why: str) -> None:
        if score > self.scores[place] or not self._relevant[place]:
            self.scores[place] = max(score, self.scores[place])
            self._relevant[place] = True
            self._lifts[place] = why


def _said(item: Item) -> tuple[object, ...]:
    """Equal for repeats. Only case, spacing and punctuation may differ: vectors cannot tell "on" from "off"."""
    return (
        tuple(_WORD.findall(item.text.casefold())),
        item.author,
        item.subject,
        item.kind,
        item.superseded_at,
    )
