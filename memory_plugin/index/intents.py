"""What kind of text something is: a lasting fact, an instruction, small talk, a question about time.

Each intent is a logistic regression on a text's vector and its words, fitted on the example sentences of
`language/data` for whichever embedder is in use. The vector carries it to languages and wordings without examples.
"""

import asyncio
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from memory_plugin.language import languages
from memory_plugin.model.errors import EmbedderError
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.providers.vectors import Vector

_QUESTIONS = "request plan recap about_me about_others when now follow_up"
# For each intent: the groups of examples that have it, and those that say nothing either way.
_GROUPS = {
    "lasting": ("vital fact instruction", "ignorance told"),
    "vital": ("vital told", ""),
    "instruction": ("instruction", ""),
    "small_talk": ("small_talk", ""),
    "asks": (_QUESTIONS, "keywords instruction ignorance"),
    "about_self": ("about_me", "when now vital fact instruction ignorance remark"),
    "when": ("when", "follow_up"),
    "now": ("now", ""),
    "ahead": ("plan request", "keywords instruction advice now follow_up"),
    "follow_up": ("follow_up", "small_talk"),
    "advice": ("advice", "fact"),
    "ignorance": ("ignorance", ""),
}
_RIDGE, _STEPS, _MOMENTUM = 0.2, 80, 0.9
_BIAS = -3  # so that a text unlike any example has none of the intents
_WORD_SCALE = 1.5  # of all a text's words together, where its vector has a length of 1
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}?؟]|\w+")
_MAX_WORDS = 40
_READ_TIMEOUT = 3  # seconds

# An item's `traits` hold those of `language.terms` in their lowest three bits, and these above them.
INSTRUCTION, SMALL_TALK, VITAL = 8, 16, 32
LASTING = 256  # only a lasting statement has traits this high, and the higher they are, the more it matters
_LEVEL_SHIFT, _LEVELS = 6, 3


class Intents(NamedTuple):
    """The probability of each intent."""

    lasting: float = 0.0  # says something about its author that stays true, or how they want to be answered
    vital: float = 0.0  # health or diet: harm comes of forgetting it
    instruction: float = 0.0
    small_talk: float = 0.0  # exactly 1 if the examples of small talk also hold all of its words
    asks: float = 0.0
    about_self: float = 0.0  # a question about the one who asks it
    when: float = 0.0
    now: float = 0.0  # asks for the current state of something
    ahead: float = 0.0  # wants help with what is to come, and does not ask what was said or done
    follow_up: float = 0.0  # makes sense only after what was just said
    advice: float = 0.0
    ignorance: float = 0.0

    @property
    def traits(self) -> int:
        """The bits to add to an item's `traits`."""
        bits = round(self.lasting * _LEVELS) << _LEVEL_SHIFT | VITAL * (self.vital >= 0.5)
        if self.lasting < 0.45:
            return bits | SMALL_TALK * (self.small_talk >= 0.5)
        # Orders to other people often pass for instructions, so a doubtful one must not displace sure facts.
        priority = round(60 * (self.lasting + self.vital + 2 * self.instruction**3))
        return bits | priority * LASTING | INSTRUCTION * (self.instruction >= 0.8)


def lasting_level(traits: NDArray[np.int64]) -> NDArray[np.float64]:
    """`Intents.lasting`, as far as the traits keep it."""
    return (traits >> _LEVEL_SHIFT & _LEVELS) / _LEVELS


class Classifier:
    def __init__(self, groups: Sequence[str], texts: Sequence[str], vectors: Vector) -> None:
        """Fits the weights by gradient descent with momentum. It blocks for a few tenths of a second."""
        wanted, ignored = (
            np.array([np.isin(groups, _GROUPS[name][side].split()) for name in Intents._fields])
            for side in (0, 1)
        )
        # A rare intent's examples count for more, but not so much that it would seem as common as its absence.
        counts = ~ignored * np.where(wanted, np.sqrt(1 / wanted.mean(axis=1, keepdims=True) - 1), 1)
        self._numbers: dict[str, int] = {}
        words = [
            [self._numbers.setdefault(each, len(self._numbers)) for each in _words(text)] for text in texts
        ]
        sizes, columns = np.array([len(each) for each in words]), np.concatenate(words)
        scales = _WORD_SCALE / np.sqrt(sizes)
        width, starts = vectors.shape[1], sizes.cumsum() - sizes

        weights = speed = np.zeros((len(wanted), width + len(self._numbers)), np.float32)
        rate = 20 / counts.sum(axis=1, keepdims=True, dtype=np.float32)
        for _ in range(_STEPS):
            ahead = weights + _MOMENTUM * speed
            by_words = np.add.reduceat(ahead[:, width:].take(columns, axis=1), starts, axis=1) * scales
            errors = counts * (_sigmoid(ahead[:, :width] @ vectors.T + by_words + _BIAS) - wanted)
            of_words = [np.bincount(columns, np.repeat(each * scales, sizes)) for each in errors]
            slope = np.hstack([errors.astype(np.float32) @ vectors, of_words], dtype=np.float32)
            speed = _MOMENTUM * speed - rate * (slope + _RIDGE * ahead)
            weights = weights + speed
        self._of_vector, self._of_words = weights[:, :width].copy(), weights[:, width:].T.copy()
        small_talk = (text for group, text in zip(groups, texts, strict=True) if group == "small_talk")
        self._small_talk_words = set(_WORD.findall(" ".join(small_talk).casefold()))

    def read(self, text: str, vector: Vector | None) -> Intents:
        words = _words(text)
        known = [number for word in words if (number := self._numbers.get(word)) is not None]
        scores = self._of_words[known].sum(axis=0) * (_WORD_SCALE / len(words) ** 0.5) + _BIAS
        if vector is not None and len(vector) == self._of_vector.shape[1]:
            scores += self._of_vector @ vector
        found = Intents(*_sigmoid(scores).tolist())
        # What reads like a one-off request is less likely to last.
        lasting = max(
            found.lasting * (1 - 0.6 * found.asks * (1 - found.instruction)), 0.9 * found.instruction
        )
        is_sure = found.small_talk > 0.5 and self._small_talk_words.issuperset(_WORD.findall(text.casefold()))
        return found._replace(lasting=lasting, small_talk=1.0 if is_sure else min(found.small_talk, 0.99))


_fitted: dict[str, Classifier] = {}
_fitting: dict[tuple[str, asyncio.AbstractEventLoop], asyncio.Task[Classifier]] = {}


async def classifier(embeddings: Embeddings) -> Classifier:
    """Fitted once in a process for each embedder. Raises `EmbedderError`."""
    if (fitted := _fitted.get(embeddings.version)) is not None:
        return fitted
    key = embeddings.version, asyncio.get_running_loop()
    if key not in _fitting:
        _fitting[key] = asyncio.create_task(_fit(embeddings))
        _fitting[key].add_done_callback(lambda _: _fitting.pop(key))
    return await asyncio.shield(_fitting[key])


async def classifier_if_ready(embeddings: Embeddings, *, may_wait: bool) -> Classifier | None:
    """For a read, which does without one rather than wait long or fail."""
    if may_wait and embeddings.version not in _fitted:
        with suppress(TimeoutError, EmbedderError):
            await asyncio.wait_for(classifier(embeddings), _READ_TIMEOUT)
    return _fitted.get(embeddings.version)


async def _fit(embeddings: Embeddings) -> Classifier:
    by_group = (each for data in languages().values() for each in data.get("examples", {}).items())
    groups, texts = zip(*((group, text) for group, texts in by_group for text in texts), strict=True)
    vectors = await embeddings.embed_examples(texts)
    fitted = _fitted[embeddings.version] = await asyncio.to_thread(Classifier, groups, texts, vectors)
    return fitted


def _words(text: str) -> list[str]:
    """A text's words, their endings and their pairs, how it starts, and about how long it is."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text[: 10 * _MAX_WORDS]).casefold())[:_MAX_WORDS]
    endings = (f"-{word[-2:]}" for word in words if len(word) > 3)
    length = f"={min(len(words), 4)}", f"~{min(len(words), 16).bit_length()}"
    return list(dict.fromkeys(["", *length, *words, *endings, *map(" ".join, pairwise(["", *words]))]))


def _sigmoid(values: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.asarray((1 + np.tanh(values / 2)) / 2)
