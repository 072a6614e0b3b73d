"""The signals that ranking weighs, each a number for every place of a timeline.

All are bounded, or scaled to the query's best match, so that no kind of evidence drowns the others as a
chat grows.
"""

import math

import numpy as np

from memory_plugin.index import intents
from memory_plugin.index.candidates import Candidates
from memory_plugin.index.columns import label_code
from memory_plugin.language.dates import ASKS, HAS_NUMBER, TELLS_TIME, fixes_the_time
from memory_plugin.language.terms import people_named
from memory_plugin.model.items import BOT, START_USEFULNESS, Kind
from memory_plugin.model.limits import DAY
from memory_plugin.providers.vectors import Vector, normalised
from memory_plugin.recall.timeline import Floats, Mask, Timeline, of_kind

_SMALL_CHAT = 20  # added to a chat's size, so that a word can be rare among three messages
_MENTIONS_PER_MESSAGE = 3  # a name said much more often than its bearer speaks is an ordinary word
_USUAL_COSINE, _USUAL_SPREAD, _USUAL_WEIGHT = 0.1, 0.12, 8  # assumed until a chat's own messages tell
_SAMPLE = 32  # messages that stand for all those with a name in them
_RECENT, _LATEST_MESSAGES = 90 * DAY, 50
_LOOKS_AHEAD = 0.6  # a probability; above a half, as a question about a past day has little else to go by


class Signals:
    """`values` leaves out the signals that do not apply to this query.

    Making one needs no vector, so it can be done while the query is embedded. `add_meaning` completes it.
    """

    def __init__(self, candidates: Candidates, timeline: Timeline, speaker: str | None) -> None:
        self.candidates, self.timeline, self.query = candidates, timeline, candidates.query
        self.values: dict[str, Floats | Mask] = {}
        self.own: Mask = timeline.people == label_code(speaker or "")
        self.total = int(np.count_nonzero(timeline.working)) + candidates.beyond
        self._asks: Mask = timeline.traits & ASKS != 0
        self._tells_time: Mask = timeline.traits & TELLS_TIME != 0
        sizes = candidates.sizes[timeline.rows]
        self._relative_size = (sizes + 1) / (sizes.sum() / timeline.size + 1)
        nothing: Floats = np.zeros(timeline.size)
        self.coverage = self.words = self.cosines = self._words_nearby = nothing
        self._name_direction: Vector | None = None

        self._find_words()
        self._by_people()
        self._by_words()
        self.values |= {
            "recent": np.exp((timeline.times - timeline.times.max()) / _RECENT),
            "question": self._asks,
            "opening": timeline.opening(),
            "length": np.log(np.minimum(self._relative_size, 4)) * timeline.spoken,
            "number": timeline.traits & HAS_NUMBER != 0,
            "lasting": (lasting := intents.lasting_level(timeline.traits)),
            "own_lasting": lasting * self.own,
            "usefulness": candidates.usefulness[timeline.rows] / START_USEFULNESS - 1,
            "bot_reply": of_kind(timeline.kinds, Kind.REPLY),
        }
        if not timeline.spoken[-1]:
            self.values |= {
                "learnt": ~timeline.spoken,
                "superseded": candidates.superseded_at[timeline.rows] > 0,
            }

    def add_meaning(self) -> None:
        timeline, asked = self.timeline, self.query.intents
        vector, name = self.query.vector, self._name_direction
        if vector is not None and name is not None and len(name) == len(vector):
            vector = normalised(vector - name * max(float(name @ vector), 0))
        self.cosines = self.candidates.cosines(vector)[timeline.rows]
        compared = self.cosines != 0  # both sides have a vector
        usual = self.cosines[compared & timeline.working]
        count = len(usual) + _USUAL_WEIGHT
        mean = (float(usual.sum()) + _USUAL_COSINE * _USUAL_WEIGHT) / count
        usual -= mean
        spread = math.sqrt((float(usual @ usual) + _USUAL_SPREAD**2 * _USUAL_WEIGHT) / count)
        self.meaning = meaning = (self.cosines - mean) / (3 * spread) * compared

        match = meaning + self.words + self._words_nearby
        after = timeline.previous(np.exp(2 * (match - match.max())))
        before, following = timeline.previous(meaning), timeline.following(meaning)
        self.values |= {
            "similarity": self.cosines,
            "meaning": meaning,
            "near_best": np.exp(3 * (meaning - meaning.max())) * compared,
            "previous_meaning": before,
            "next_meaning": following,
            "meaning_nearby": timeline.previous(before) + timeline.following(following),
            "conversation_meaning": timeline.best_in_conversation(meaning),
            "answer": timeline.previous(self._asks * meaning),
            "follows_match": after + timeline.previous(after + timeline.previous(after) / 2),
            "words_alone": self.words * ~compared,
            "tells_when": self._tells_time * asked.when,
            "own": self.own * (0.0 if self.named else asked.about_self**2),
        }
        if len(self._present):
            # A word is on the query's topic if the messages that hold it are near the query in meaning.
            holds = self.holds[self._present]
            topical = (
                self.rarity[self._present] * np.maximum(holds @ meaning, 0) / np.maximum(holds.sum(axis=1), 1)
            )
            self.values["topic_words"] = topical @ holds / (topical.sum() + 1)
            self.values["topic_words_nearby"] = topical @ self._spread / (topical.sum() + 1)
        if self.query.periods:
            self._by_date()
        if asked.now > 0.1:
            newer = np.empty(timeline.size)
            newer[timeline.times.argsort(kind="stable")] = np.arange(timeline.size - 1, -1, -1)
            self.values["latest"] = np.exp(newer / -_LATEST_MESSAGES) * min(2 * asked.now, 1)

    def _find_words(self) -> None:
        """`holds` has a line for each of the query's words, and `holders` says how many items of the chat do."""
        candidates, timeline, words = self.candidates, self.timeline, self.query.words
        word_at = np.zeros(len(candidates.terms), np.int8)
        for number, word in enumerate(words, 1):
            for term in word.terms:
                word_at[candidates.terms == term] = number
        found = np.flatnonzero(word_at != 0)
        # The row that the timeline leaves out has place -1, and lands in a spare column.
        holds = np.zeros((len(words), timeline.size + 1), np.bool_)
        holds[word_at[found] - 1, timeline.places[candidates.ends.searchsorted(found, "right")]] = True
        self.holds: Mask = holds[:, :-1]
        self.holders: Floats = (self.holds & timeline.working).sum(axis=1).astype(np.float64)
        if older := candidates.holders_beyond:
            self.holders += [max(older.get(term, 0) for term in word.terms) for word in words]

    def _by_people(self) -> None:
        timeline = self.timeline
        self.is_name: Mask = np.zeros(len(self.holds), np.bool_)
        self.named: list[Mask] = []  # for each person named: what they said, or what was learnt of them
        for index, people in people_named(self.candidates.names, self.query.words).items():
            theirs = np.logical_or.reduce([timeline.people == label_code(each) for each in people])
            theirs &= timeline.people != label_code(BOT)
            mentions = int(np.count_nonzero(self.holds[index] & timeline.working))
            if int(np.count_nonzero(theirs)) * _MENTIONS_PER_MESSAGE >= max(mentions, 1):
                self.is_name[index] = True
                self.named.append(theirs)
        if self.named:
            self._name_direction = self._direction_of_names(in_text := self.holds[self.is_name].any(axis=0))
            involved = self.holds[self.is_name] | self.named
            each = np.full(len(involved), 1 / len(involved))
            in_conversation = each @ np.logical_or.reduceat(involved, timeline.starts, axis=1)
            self.values |= {
                "named_speaker": self.named[0],
                "other_named_speaker": np.logical_or.reduce(self.named) & ~self.named[0],
                "named_in_text": in_text,
                "named_nearby": each @ timeline.spread(involved),
                "named_in_conversation": in_conversation[timeline.conversations],
            }

    def _by_words(self) -> None:
        timeline = self.timeline
        self.rarity: Floats = np.log((self.total + _SMALL_CHAT) / (self.holders + 0.5)) * ~self.is_name
        self._present = np.flatnonzero((self.rarity > 0) & self.holds.any(axis=1))
        if not len(self._present):
            return
        holds, rarity = self.holds[self._present], self.rarity[self._present]
        shares, held = rarity / (rarity.sum() + 2), rarity @ holds
        self.coverage = held / self.rarity.sum()  # words that the chat has never seen count here
        self.words = held / (0.6 + 0.4 * self._relative_size)
        self.words /= self.words.max()
        self._spread = timeline.spread(holds)
        self._words_nearby = shares @ self._spread
        in_conversation = shares @ np.logical_or.reduceat(holds, timeline.starts, axis=1)
        self.values |= {
            "words": self.words,
            "coverage": self.coverage,
            "all_words": self.coverage > 0.99,
            "previous_words": timeline.previous(self.words),
            "next_words": timeline.following(self.words),
            "words_nearby": self._words_nearby,
            "best_words_in_conversation": timeline.best_in_conversation(self.words),
            "words_in_conversation": in_conversation[timeline.conversations],
        }

    def _by_date(self) -> None:
        times = self.timeline.times
        starts, ends = np.array(self.query.periods).T[:, :, None]
        # People tell of a day in the week after it, and less often just before.
        distance = np.maximum(np.maximum((times - ends) / (7 * DAY), (starts - times) / (2 * DAY)), 0).min(
            axis=0
        )
        near = np.exp(-distance)
        self.values |= {
            "on_date": distance == 0,
            "date": near,
            "date_and_tells_when": near * self._tells_time,
        }
        # "What shall I cook on Saturday?" is not about all that was said last Saturday.
        if self.query.intents.ahead > _LOOKS_AHEAD and not fixes_the_time(self.query.text):
            return
        # Chinese has several short terms to a word.
        count = sum(1 if len(word.text) > 2 else 0.1 for word in self.query.words) - len(self.named)
        self.values["date_alone"] = (distance == 0) * ((1 - self.coverage.max()) / max(count - 3, 1)) ** 2

    def _direction_of_names(self, mentions: Mask) -> Vector | None:
        """A name makes a query resemble every greeting to its bearer. `add_meaning` takes that likeness out."""
        rows = self.timeline.rows
        if np.count_nonzero(mentions) < _USUAL_WEIGHT:
            return None
        samples = (each[:: len(each) // _SAMPLE + 1] for each in (rows[mentions], rows))
        with_name, usual = (self.candidates.vectors(each).mean(axis=0) for each in samples)
        return normalised(with_name - usual)
