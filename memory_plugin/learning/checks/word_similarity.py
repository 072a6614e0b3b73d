"""What an English word that is in none of our lists is near to, by the embedder: "lithium" or "packaging"."""

from collections.abc import Sequence

import numpy as np

from memory_plugin.language.lexicon import english
from memory_plugin.model.errors import EmbedderError
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.providers.vectors import Vector

_NEIGHBOURS = 3
# By how much a word is nearer to the sensitive words than to the harmless ones. In between, it stays unknown.
_RISKY, _HARMLESS = 0.03, -0.05

_listed: dict[str, tuple[Vector, Vector]] = {}  # the vectors of both lists, by embedder


async def judge(embeddings: Embeddings, words: Sequence[str]) -> dict[str, bool]:
    """Whether each word is harmless. One that the embedder cannot place is left out."""
    if not words:
        return {}
    try:
        if embeddings.name not in _listed:
            harmless = english("work_verbs", "skill_verbs", "roles", "subjects", "fillers")
            _listed[embeddings.name] = (
                await embeddings.embed_examples(english("sensitive")),
                await embeddings.embed_examples(harmless),
            )
        vectors = await embeddings.embed(words)
    except EmbedderError:
        return {}
    if not vectors.size:
        return {}
    to_sensitive, to_harmless = (
        np.sort(vectors @ listed.T)[:, -_NEIGHBOURS:].mean(axis=1) for listed in _listed[embeddings.name]
    )
    leanings = zip(words, to_sensitive - to_harmless, strict=True)
    return {word: bool(leaning < 0) for word, leaning in leanings if not _HARMLESS <= leaning <= _RISKY}
