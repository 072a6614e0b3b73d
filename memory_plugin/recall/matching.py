"""Where a query's words and people occur in a pool."""

import numpy as np

from memory_plugin.index.candidates import Candidates
from memory_plugin.index.columns import label_code
from memory_plugin.recall import people
from memory_plugin.recall.query import Query
from memory_plugin.recall.timeline import Floats, Mask, Timeline

_WORDS_AT_EACH_END = 24
_SMALL_CHAT = 20  # added to a chat's size, so that a word can be rare among three messages
_MENTIONS_PER_MESSAGE = 3  # a name said much more often than its bearer speaks is an ordinary word


class Matches:
    """Each array has a line for each of the query's words, or a column for each place, or both."""

    def __init__(self, pool: Candidates, line: Timeline, query: Query) -> None:
        # A long message tends to say what it wants at its start or at its end.
        words = query.words[:_WORDS_AT_EACH_END] + query.words[_WORDS_AT_EACH_END:][-_WORDS_AT_EACH_END:]
        word_at = np.zeros(len(pool.terms), np.int8)
        for number, word in enumerate(words, 1):
            for term in word:
                word_at[pool.terms == term] = number
        found = np.flatnonzero(word_at != 0)
        which = word_at[found].astype(np.intp) - 1
        places = line.places[pool.ends.searchsorted(found, "right")]

        # The row that the timeline leaves out has place -1, and lands in a spare column.
        holds = np.zeros((len(words), line.size + 1), np.bool_)
        holds[which, places] = True
        self.holds: Mask = holds[:, :-1]
        in_step = (found[1:] - found[:-1] == 1) & (which[1:] - which[:-1] == 1) & (places[1:] == places[:-1])

        holders = (self.holds & line.working).sum(axis=1).astype(np.float64)
        self.is_name = np.zeros(len(words), np.bool_)
        self.speakers: list[Mask] = []  # for each person named: what they said, or what was learnt of them
        authors, subjects = pool.authors[line.rows], pool.subjects[line.rows]
        about = np.where(line.spoken | (subjects == label_code(None)), authors, subjects)
        for index, persons in people.named(pool.names, words).items():
            theirs = np.logical_or.reduce([about == label_code(person) for person in persons])
            if np.count_nonzero(theirs) * _MENTIONS_PER_MESSAGE >= max(holders[index], 1):
                self.is_name[index] = True
                self.speakers.append(theirs)
        self.own: Mask | None = about == label_code(query.about) if query.about else None

        in_step &= ~(self.is_name[which[1:]] | self.is_name[which[:-1]])
        self.phrases = np.bincount(places[1:][in_step] + 1, minlength=line.size + 1)[1:]
        if pool.holders_beyond:
            holders += [max(pool.holders_beyond.get(term, 0) for term in word) for word in words]
        self.total = np.count_nonzero(line.working) + pool.beyond
        self.holders: Floats = holders
        self.rarity: Floats = np.log((self.total + _SMALL_CHAT) / (holders + 0.5)) * ~self.is_name
