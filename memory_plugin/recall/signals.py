"""The signals that ranking weighs, each a number for every place of a timeline.

All are bounded, or scaled to the query's best match, so that no kind of evidence drowns the others as a
chat grows.
"""

import math

import numpy as np

from memory_plugin.index.candidates import Candidates
from memory_plugin.language.dates import ASKS, DAY, HAS_NUMBER, TELLS_TIME
from memory_plugin.model.items import START_USEFULNESS, Kind
from memory_plugin.providers.vectors import Vector, normalised
from memory_plugin.recall.matching import Matches
from memory_plugin.recall.query import Query
from memory_plugin.recall.timeline import Floats, Mask, Timeline, of_kind

_USUAL_SIMILARITY, _USUAL_SPREAD, _USUAL_WEIGHT = 0.1, 0.1, 8  # assumed until a chat's own messages tell
_VOICE_SAMPLE = 48
_RECENT, _LATEST_MESSAGES = 90 * DAY, 50


class Signals:
    """`values` leaves out the signals that do not apply to this query."""

    def __init__(self, pool: Candidates, line: Timeline, query: Query, unrelated: float) -> None:
        """`unrelated` is the cosine that this embedder gives texts with nothing in common."""
        self.pool, self.line, self.query, self.unrelated = pool, line, query, unrelated
        self.matches = Matches(pool, line, query)
        self.values: dict[str, Floats | Mask] = {}
        self._sizes = pool.sizes[line.rows]
        self._relative_size = (self._sizes + 1) / (self._sizes.sum() / line.size + 1)
        self._traits = pool.traits[line.rows]

        cosines = pool.cosines(pool.query_vector)[line.rows]
        self.compared: Mask = cosines != 0  # both sides have a vector
        self.similarity: Floats = (cosines - unrelated) / (1 - unrelated) * self.compared
        self.meaning = self._by_meaning()
        self.words, words_nearby = self._by_words()
        self._by_people()
        self._by_time()
        self._by_conversation(self.meaning + self.words + words_nearby)
        self._by_item()

    def _by_words(self) -> tuple[Floats, Floats]:
        line, matches = self.line, self.matches
        present = np.flatnonzero(matches.rarity * matches.holders)
        if not len(present):
            self.coverage: Floats = np.zeros(line.size)
            return self.coverage, self.coverage
        holds, rarity = matches.holds[present], matches.rarity[present]
        shares = rarity / (rarity.sum() + 2)
        held = rarity @ holds
        self.coverage = held / matches.rarity.sum()  # words that the chat has never seen count here
        words = held / (0.6 + 0.4 * self._relative_size)
        words /= words.max() + 1e-9
        spread = line.spread(*np.divmod(np.flatnonzero(holds), line.size), len(present))
        nearby = shares @ spread
        # A word is on the query's topic if the messages that hold it are near the query in meaning.
        topical = rarity * np.maximum(holds @ self.meaning, 0) / np.maximum(holds.sum(axis=1), 1)
        self.values |= {
            "words": words,
            "words_alone": words * ~self.compared,
            "overlap": words * np.minimum(np.maximum(self.meaning, 0), 1),
            "all_words": self.coverage > 0.99,
            "phrase": np.sqrt(matches.phrases),
            "words_nearby": nearby,
            "topic_words_nearby": topical @ spread / (topical.sum() + 1),
            "sitting_words": line.best_in_sitting(words),
        }
        return words, nearby

    def _by_meaning(self) -> Floats:
        pool, line = self.pool, self.line
        if pool.query_vector is None or not self.compared.any():
            return np.zeros(line.size)
        similarity = self.similarity
        sole_authors = [line.rows[theirs & self.compared] for theirs in self.matches.speakers[:3]]
        if sole_authors := [rows for rows in sole_authors if len(rows) > _USUAL_WEIGHT]:
            # A name makes a query resemble all that its bearer ever said. Take that likeness out.
            vector, taken = pool.query_vector, list[Vector]()
            for rows in (line.rows[self.compared], *sole_authors):
                sole_author = pool.direction(rows[:: len(rows) // _VOICE_SAMPLE + 1])
                sole_author -= sum(other * (other @ sole_author) for other in taken)
                if sole_author @ sole_author > 1e-3:
                    taken.append(normalised(sole_author))
                    vector = vector - sole_author * (sole_author @ vector)
            similarity = pool.cosines(vector)[line.rows] / (1 - self.unrelated)
        meaning = self._standing_out(similarity)
        self.values |= {
            "similarity": self.similarity,
            "meaning": meaning,
            "next_meaning": line.following(meaning),
            "sitting_meaning": line.best_in_sitting(meaning),
        }
        return meaning

    def _standing_out(self, similarity: Floats) -> Floats:
        """How far each is above the chat's usual, in threes of standard deviations."""
        sample = similarity[self.compared & self.line.working]
        count = len(sample) + _USUAL_WEIGHT
        mean = (float(sample.sum()) + _USUAL_SIMILARITY * _USUAL_WEIGHT) / count
        sample = sample - mean
        spread = math.sqrt((float(sample @ sample) + _USUAL_SPREAD**2 * _USUAL_WEIGHT) / count)
        return (similarity - mean) / (3 * spread) * self.compared

    def _by_people(self) -> None:
        line, matches = self.line, self.matches
        if matches.own is not None:
            self.values["own"] = matches.own
        if matches.speakers:
            involved = matches.holds[matches.is_name] | matches.speakers
            each = np.full(len(involved), 1 / len(involved))
            spread = line.spread(*np.divmod(np.flatnonzero(involved), line.size), len(involved))
            in_sitting = each @ np.logical_or.reduceat(involved, line.starts, axis=1)
            self.values |= {
                "named_speaker": matches.speakers[0],
                "named_in_text": np.logical_or.reduce(matches.holds[matches.is_name]),
                "named_nearby": each @ spread,
                "named_in_sitting": in_sitting[line.conversations],
            }

    def _by_time(self) -> None:
        line, query = self.line, self.query
        if query.periods:
            starts, ends = np.array(query.periods).T[:, :, None]
            # People tell of a day in the week after it, and less often just before.
            late, early = (line.times - ends) / (7 * DAY), (starts - line.times) / (2 * DAY)
            self.values["date"] = np.exp(-np.maximum(np.maximum(late, early), 0).min(axis=0))
            self.values["date_and_tells_when"] = self.values["date"] * (self._traits & TELLS_TIME != 0)
        if query.asks_when:
            self.values["tells_when"] = self._traits & TELLS_TIME != 0
        self.values["recent"] = np.exp((line.times - line.times.max()) / _RECENT)
        if query.asks_now:
            newer = np.empty(line.size)
            newer[line.times.argsort(kind="stable")] = np.arange(line.size - 1, -1, -1)
            self.values["latest"] = np.exp(newer / -_LATEST_MESSAGES)

    def _by_conversation(self, match: Floats) -> None:
        line, asks = self.line, self._traits & ASKS != 0
        leading = np.exp(2 * (match - match.max()))
        after = line.previous(leading)
        self.values |= {
            "question": asks,
            "answer": line.previous(asks * self.meaning),
            "follows_match": after + line.previous(after + line.previous(after) / 2),
            "opens_sitting": line.opening(),
        }

    def _by_item(self) -> None:
        pool, line = self.pool, self.line
        self.values |= {
            "length": np.log(np.minimum(self._relative_size, 4)) * line.spoken,
            "number": self._traits & HAS_NUMBER != 0,
            "usefulness": pool.usefulness[line.rows] / START_USEFULNESS - 1,
            "bot_reply": of_kind(pool.kinds, Kind.REPLY)[line.rows],
        }
        if not line.spoken[-1]:
            self.values |= {"learnt": ~line.spoken, "superseded": pool.superseded_at[line.rows] > 0}
