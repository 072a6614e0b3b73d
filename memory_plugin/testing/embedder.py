"""An embedder for tests."""

import re
from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np

from memory_plugin.providers.vectors import Vector, normalised


class FakeEmbedder:
    """Instant and deterministic: texts are as near as the words that they share."""

    def __init__(self, name: str = "fake", dimensions: int = 384) -> None:
        self.name, self._dimensions = name, dimensions

    def embed(self, texts: Sequence[str]) -> Vector:
        matrix = np.zeros((len(texts), self._dimensions), np.float32)
        for row, text in zip(matrix, texts, strict=True):
            for word in re.findall(r"\w+", text.casefold()):
                row += _direction(f"{self.name} {word}", self._dimensions)
        return normalised(matrix)


@lru_cache(10_000)
def _direction(word: str, dimensions: int) -> Vector:
    return np.random.default_rng(crc32(word.encode())).standard_normal(dimensions, np.float32)
