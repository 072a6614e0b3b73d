"""Whether two notes say the same thing.

Vectors alone cannot tell: "has a son" is nearer to "has a daughter" than most paraphrases are to each other.
A wrong merge loses a fact, so the words must allow it too.
"""

import asyncio
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memory_plugin.language.lexicon import WordClass, belongs, fold, mentions, phrases, words
from memory_plugin.language.terms import terms_of
from memory_plugin.learning.checks.exclusive_facts import names_in
from memory_plugin.learning.checks.sensitivity import is_sensitive
from memory_plugin.model.errors import EmbedderError
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.providers.vectors import Vector

CERTAIN = -1.0  # the cosine needed where the words settle it
_COSINE_IF_WORDS_ADDED = 0.68
_COSINE_IF_REWORDED = 0.8
_SYNONYMS: tuple[WordClass, ...] = ("liking", "working", "dwelling")
_DOER = re.compile(r"(?<=\w{4})(or|er|ist)s?$")
_RANKS = re.compile(r"\b(over|than|to|from|a|que|чем)\b")


class Gist(NamedTuple):
    text: str  # without its author's name, which would make all their notes look alike
    key: str  # the same for notes that differ only in case and punctuation
    stems: tuple[str, ...]
    particulars: frozenset[str]  # names and numbers
    stance: tuple[bool, bool, bool]


def gist(note: str, name: str | None) -> Gist:
    names = "|".join(map(re.escape, [name, *name.split()[:1]])) if name else "I"
    text = re.sub(
        rf"^(according to )?({names}|I|the user)\b(['’]s|['’]m|:)?\s*", "", note, flags=re.IGNORECASE
    )
    telling = [word for word in words(text) if terms_of(word) and not belongs(word, "light")]
    particulars = [
        *names_in(f"- x {text}"),
        *(word for word in telling if not word.isalpha() and "'" not in word),
    ]
    stance = mentions(text, "negations"), bool(phrases("asides").search(fold(text))), is_sensitive(text)
    return Gist(
        text,
        " ".join(re.findall(r"[\w+#]+", fold(text))) or text,
        tuple(dict.fromkeys(map(_stem, telling))),
        frozenset(map(fold, particulars)) | frozenset(re.findall(r"\w[+#]+", fold(text))),
        stance,
    )


def may_be_same(one: Gist, other: Gist) -> bool:
    """Not if they differ in a name, a number, a denial, a single word, or a ranking ("tabs over spaces")."""
    shared = [[stem for stem in a.stems if stem in b.stems] for a, b in ((one, other), (other, one))]
    is_reversed = shared[0] != shared[1] and all(_RANKS.search(gist.key) for gist in (one, other))
    particulars_agree = one.particulars <= other.particulars or other.particulars <= one.particulars
    one_word_swapped = len(set(one.stems) - set(other.stems)) == len(set(other.stems) - set(one.stems)) == 1
    return one.stance == other.stance and particulars_agree and not is_reversed and not one_word_swapped


def cosine_needed(one: Gist, other: Gist) -> float | None:
    """How near their vectors must be for them to count as one. None: however near, they do not."""
    if one.key == other.key:
        return CERTAIN
    mine, theirs = set(one.stems), set(other.stems)
    if not mine & theirs or not may_be_same(one, other):
        return None
    if mine == theirs and one.particulars == other.particulars:
        return CERTAIN
    if mine <= theirs or theirs <= mine:
        return _COSINE_IF_WORDS_ADDED
    return None if mine & theirs <= set(_SYNONYMS) else _COSINE_IF_REWORDED


async def cosines(embeddings: Embeddings, gists: Sequence[Gist]) -> Vector:
    """Of each gist with each. Where the embedder fails or cannot read them, by the stems that they share."""
    try:
        vectors = await embeddings.embed([each.text for each in gists])
    except EmbedderError:
        vectors = np.zeros((len(gists), 0), np.float32)
    return await asyncio.to_thread(_cosines, vectors, gists)


def _cosines(vectors: Vector, gists: Sequence[Gist]) -> Vector:
    matrix = vectors @ vectors.T
    stems = [set(each.stems) for each in gists]
    for row in np.flatnonzero(~vectors.any(axis=1)):
        shared = [len(stems[row] & other) / max(len(stems[row]) * len(other), 1) ** 0.5 for other in stems]
        matrix[row, :] = matrix[:, row] = shared
    return np.asarray(matrix)


def _stem(word: str) -> str:
    """Rougher than a search stem, so that "audits" meets "auditor"."""
    if synonyms := next((name for name in _SYNONYMS if belongs(word, name)), None):
        return synonyms
    return str((terms_of(_DOER.sub("", word)) or terms_of(word))[0])
