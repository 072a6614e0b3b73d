"""Whether a reply says, in other words, what an erased item said. With no embedder it is taken to."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import product

import regex

from memory_plugin.model.errors import EmbedderError
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage.erasing import Comparisons
from memory_plugin.store import Store

# A cosine. Paraphrases and translations mostly lie above it, and nine in ten unrelated lines below.
_SAME_NEWS = 0.3
_PER_COMPARISON = (
    0.03  # it rises with the logarithm of their number, as each is another chance of a false match
)
_EMBEDDER_TIMEOUT = 60  # seconds
_MAX_SENTENCES = 40
_SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal})\s+|(?<=[。！？])|\n+")


async def alike(store: Store, waiting: Comparisons) -> dict[int, set[int]]:
    """For each reply that says what a deleted item said, those items. One sentence of either is enough."""
    sentences = {
        each: {text, *filter(None, _SENTENCE_END.split(text)[:_MAX_SENTENCES])}
        for each, text in waiting.texts.items()
    }
    vectors = await _embed(store, (each for parts in sentences.values() for each in parts))
    found = defaultdict[int, set[int]](set)
    for reply, source in waiting.pairs:
        pairs = list(product(sentences.get(reply, ()), sentences.get(source, ())))
        needed = _SAME_NEWS + _PER_COMPARISON * math.log(len(pairs) or 1)
        if vectors is None or any(vectors[ours] @ vectors[theirs] >= needed for ours, theirs in pairs):
            found[reply].add(source)
    return found


async def _embed(store: Store, texts: Iterable[str]) -> dict[str, Vector] | None:
    distinct = list(dict.fromkeys(texts))
    try:
        async with asyncio.timeout(_EMBEDDER_TIMEOUT):
            return dict(zip(distinct, await store.embeddings.embed(distinct), strict=True))
    except EmbedderError, TimeoutError:
        return None
