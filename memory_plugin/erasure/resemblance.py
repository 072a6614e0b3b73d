"""The two questions of an erasure that only meaning can answer. With no embedder, both fail closed."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping

import regex

from memory_plugin.language.small_talk import SMALL_TALK
from memory_plugin.language.terms import terms_of
from memory_plugin.model.errors import EmbedderError
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage.erasing import Comparisons
from memory_plugin.store import Store

_SAME_NEWS = 0.45  # a cosine
_SAME_PHRASE = 0.8
_LONGEST_SMALL_TALK = 30  # characters
_EMBEDDER_TIMEOUT = 60  # seconds
_MAX_SENTENCES = 40
_SENTENCE_END = regex.compile(r"(?<=\p{Sentence_Terminal})\s+|(?<=[。！？])|\n+")


async def small_talk(store: Store, texts: Mapping[int, str]) -> list[int]:
    """The ids of the texts that are only a greeting, thanks or a goodbye."""
    short = {each: text for each, text in texts.items() if len(text) <= _LONGEST_SMALL_TALK}
    if not short:
        return []
    vectors = await _embed(store, [*SMALL_TALK, *short.values()]) or {}
    phrases = [vectors[phrase] for phrase in SMALL_TALK if phrase in vectors]
    known = [terms for phrase in SMALL_TALK if (terms := set(terms_of(phrase)))]
    return [
        each
        for each, text in short.items()
        if set(terms_of(text)) in known or any(phrase @ vectors[text] >= _SAME_PHRASE for phrase in phrases)
    ]


async def alike(store: Store, waiting: Comparisons) -> dict[int, set[int]]:
    """For each reply that says what a deleted item said, those items. One sentence of either is enough."""
    sentences = {
        each: [text, *filter(None, _SENTENCE_END.split(text)[:_MAX_SENTENCES])]
        for each, text in waiting.texts.items()
    }
    vectors = await _embed(store, (each for parts in sentences.values() for each in parts))
    found = defaultdict[int, set[int]](set)
    for reply, source in waiting.pairs:
        if vectors is None or any(
            vectors[ours] @ vectors[theirs] >= _SAME_NEWS
            for ours in sentences.get(reply, ())
            for theirs in sentences.get(source, ())
        ):
            found[reply].add(source)
    return found


async def _embed(store: Store, texts: Iterable[str]) -> dict[str, Vector] | None:
    distinct = list(dict.fromkeys(texts))
    try:
        async with asyncio.timeout(_EMBEDDER_TIMEOUT):
            return dict(zip(distinct, await store.embeddings.embed(distinct), strict=True))
    except EmbedderError, TimeoutError:
        return None
