"""Whether two notes say the same thing, where no model has said so.

Vectors cannot tell: "has a son" is nearer to "has a daughter" than most paraphrases are to each other. A wrong
merge loses a fact, so only notes with the same words count.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from memory_plugin.language.lexicon import WordClass, belongs, fold, mentions, phrases, words
from memory_plugin.language.terms import terms_of, words_of
from memory_plugin.model.errors import EmbedderError
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.providers.vectors import Vector

_SYNONYMS: tuple[WordClass, ...] = ("liking", "working", "dwelling")
_DOER = re.compile(r"(?<=\w{4})(or|er|ist)s?$")
_RANKS = re.compile(r"\b(over|than|to|from|que|чем)\b")


class Gist(NamedTuple):
    text: str  # without its author's name, which would make all their notes look alike
    key: str  # the same for notes that differ only in case and punctuation
    stems: tuple[str, ...]
    symbols: frozenset[str]  # numbers, and names such as C++
    stance: tuple[bool, bool]  # whether it is denied, and whether it is past or wished for


def gist(note: str, name: str | None) -> Gist:
    names = "|".join(map(re.escape, [name, *name.split()[:1]])) if name else "I"
    text = re.sub(
        rf"^(according to )?({names}|I|the user)\b(['’]s|['’]m|:)?\s*", "", note, flags=re.IGNORECASE
    )
    folded = fold(text)
    return Gist(
        text,
        " ".join(re.findall(r"[\w+#]+", folded)) or text,
        tuple(dict.fromkeys(stem for word in words(text) for stem in _stems(word))),
        frozenset(re.findall(r"\d+|\w[+#]+", folded)),
        (mentions(text, "negations"), bool(phrases("asides").search(folded))),
    )


def is_rewording(one: Gist, other: Gist) -> bool:
    """The same words in other forms. "Works as an auditor" is "audits"; "tabs over spaces" is not the reverse."""
    mine, theirs = ([stem for stem in each.stems if stem != "working"] for each in (one, other))
    is_reversed = mine != theirs and all(_RANKS.search(each.key) for each in (one, other))
    are_alike = bool(mine) and set(mine) == set(theirs) and (len(mine) > 1 or one.stems == other.stems)
    return are_alike and not is_reversed and not contradict(one, other)


def contradict(one: Gist, other: Gist) -> bool:
    return one.stance != other.stance or one.symbols != other.symbols


async def cosines(embeddings: Embeddings, gists: Sequence[Gist]) -> Vector:
    """Of each gist with each. Where the embedder fails or cannot read them, by the stems that they share."""
    vectors = np.zeros((len(gists), 0), np.float32)
    if gists:
        with suppress(EmbedderError):
            vectors = await embeddings.embed([each.text for each in gists])
    return await asyncio.to_thread(_cosines, vectors, gists)


def _cosines(vectors: Vector, gists: Sequence[Gist]) -> Vector:
    matrix = vectors @ vectors.T
    stems = [set(each.stems) for each in gists]
    for row in np.flatnonzero(~vectors.any(axis=1)):
        shared = [len(stems[row] & other) / max(len(stems[row]) * len(other), 1) ** 0.5 for other in stems]
        matrix[row, :] = matrix[:, row] = shared
    return np.asarray(matrix)


@lru_cache(maxsize=4096)
def _stems(word: str) -> tuple[str, ...]:
    """Rougher than search terms, so that "audits" meets "auditor"."""
    if not terms_of(word) or belongs(word, "light"):
        return ()
    if synonyms := next((name for name in _SYNONYMS if belongs(word, name)), None):
        return (synonyms,)
    return tuple(str(each.terms[0]) for each in words_of(_DOER.sub("", word)) or words_of(word))
