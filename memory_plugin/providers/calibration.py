"""Puts every embedding model on one scale, so that no threshold belongs to one of them.

Unrelated texts have a cosine of about 0.1 with MiniLM, and 0.75 with Granite or e5, because all of a model's
vectors share a direction. With that mean taken off, they have about 0.1 with any model. Everything here blocks.
"""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from importlib.resources import files
from itertools import batched, chain
from uuid import uuid4

import numpy as np

from memory_plugin.model.errors import EmbedderError
from memory_plugin.providers.embedders import Backend
from memory_plugin.providers.model_files import cache_folder
from memory_plugin.providers.vectors import Vector, normalised

VERSION = 1  # stored with the model's name. Raise it when the samples, or anything else in a vector, change
MAX_BATCH = 96  # the most texts that every hosted model takes in one call

_NOT_LETTERS = re.compile(r"[\W\d_]+")
_LATIN = re.compile(r"[A-Za-z\u00c0-\u024f\u1e00-\u1eff]+")
_SAMPLES = list(
    chain(*tomllib.loads(files(__package__).joinpath("calibration.toml").read_text("utf-8")).values())
)


class CalibratedModel:
    def __init__(self, backend: Backend, cache_name: str | None) -> None:
        """Without a `cache_name`, nothing is kept on disk."""
        self.backend, self._cache_name = backend, cache_name
        self._mean = self._cached([text for text in _SAMPLES if self.reads(text)]).mean(axis=0)
        self.width = len(self._mean)

    def reads(self, text: str) -> bool:
        """Whether a vector of this text means anything."""
        letters = _NOT_LETTERS.sub("", text)
        if not self.backend.latin_only or letters.isascii():
            return bool(letters)
        return len(_LATIN.sub("", letters)) * 2 < len(letters)

    def embed(self, texts: Sequence[str], *, as_query: bool = False) -> Vector:
        return self._centred(self._raw(texts, as_query))

    def embed_examples(self, texts: Sequence[str]) -> Vector:
        """For the library's own example texts, never a user's: their vectors are cached on disk."""
        return self._centred(self._cached(texts)) * np.array([self.reads(text) for text in texts])[:, None]

    def is_working(self) -> bool:
        try:
            self._raw(_SAMPLES[:1])
        except Exception:
            return False
        return True

    def _centred(self, matrix: Vector) -> Vector:
        return normalised((matrix - self._mean) * matrix.any(axis=1, keepdims=True))

    def _raw(self, texts: Sequence[str], as_query: bool = False) -> Vector:
        prefix = self.backend.query_prefix if as_query else self.backend.document_prefix
        batches = batched((prefix + text for text in texts), MAX_BATCH, strict=False)
        matrix = np.concatenate([np.array(self.backend.embed(list(each)), np.float32) for each in batches])
        if matrix.ndim != 2 or len(matrix) != len(texts) or not np.isfinite(matrix).all():
            raise EmbedderError("The embedder must return one vector of finite numbers for each text.")
        return normalised(matrix)

    def _cached(self, texts: Sequence[str]) -> Vector:
        if self._cache_name is None:
            return self._raw(texts)
        path = cache_folder() / f"{sha256(repr((self._cache_name, texts)).encode()).hexdigest()[:16]}.npy"
        first = self._raw(texts[:1])[0]  # shows whether the name still means the same model
        with suppress(OSError, ValueError, EOFError):
            cached: Vector = np.load(path)
            if cached[0] @ first > 0.99:
                return cached
        matrix = self._raw(texts)
        with suppress(OSError):
            np.save(scratch := path.with_stem(uuid4().hex), matrix)
            scratch.replace(path)
        return matrix
