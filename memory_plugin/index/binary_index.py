"""A bit for each dimension of all a grant's vectors: small enough for RAM, and searched without a graph."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from memory_plugin.providers import vectors
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage.reading import Filter

_LONGLIST = 2000  # chosen by their bits against the query's bits, then ranked against its whole vector


@dataclass(frozen=True)
class BinaryIndex:
    """An entry for each passage. It only grows, so it may still list items that have left the grant."""

    ids: NDArray[np.int64]
    times: NDArray[np.float64]
    labels: NDArray[np.int64]  # the hashes of author, kind and thread; a column for each entry
    bits: NDArray[np.uint64]  # a column for each entry
    sizes: Vector  # what a bit stands for in each entry, which is less for one near the centre
    centre: Vector  # without it, what a chat's vectors have in common would set the same bits in each

    @classmethod
    def empty(cls, width: int) -> Self:
        ids, labels, bits = (
            np.zeros(0, np.int64),
            np.zeros((3, 0), np.int64),
            _bits(np.zeros((0, width), np.bool_)),
        )
        return cls(ids, np.zeros(0), labels, bits, np.zeros(0, np.float32), np.zeros(width, np.float32))

    def extended(self, pages: Iterable[list[Any]]) -> Self:
        """With the rows of `stored_vectors.pages`. The first page sets the centre."""
        parts, centre = [(self.ids, self.times, self.labels, self.bits, self.sizes)], self.centre
        for page in pages:
            ids, blobs, times, *labels = zip(*page, strict=True)
            packed = vectors.Packed.of(blobs, len(centre))
            rows = np.concatenate([np.arange(len(page)), packed.passage_rows])
            steps = np.concatenate([packed.steps, packed.passage_steps])
            matrix = steps * np.concatenate([packed.scales, packed.passage_scales])[:, None]
            if len(parts) == 1 and not len(self.ids):
                centre = matrix.sum(axis=0) / (len(matrix) + 50)  # a few vectors say little of the mean
            hashes = np.array([list(map(hash, column)) for column in labels])
            matrix -= centre
            bits, squares = _bits(matrix > 0), np.vecdot(matrix, matrix)
            sizes = squares / np.maximum(np.abs(matrix, out=matrix).sum(axis=1), 1e-9)  # as in RaBitQ
            parts.append((np.array(ids)[rows], np.array(times)[rows], hashes[:, rows], bits, sizes))
        if len(parts) == 1:
            return self
        joined = [np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True)]
        return type(self)(joined[0], joined[1], joined[2], joined[3], joined[4], centre)

    def likeliest(self, vector: Vector, where: Filter) -> list[int]:
        """Ids that pass the filter, roughly the nearest first."""
        passing = self._passing(where) if where.shape else slice(None)
        ids, bits, sizes = self.ids[passing], self.bits[:, passing], self.sizes[passing]
        if len(ids) > _LONGLIST:
            differing = np.bitwise_count(bits ^ _bits(vector[None] > 0)).sum(axis=0, dtype=np.uint16)
            longlist = ((differing - np.float32(len(vector) / 2)) * sizes).argpartition(_LONGLIST)[:_LONGLIST]
            ids, bits, sizes = ids[longlist], bits[:, longlist], sizes[longlist]
        signs = np.unpackbits(np.ascontiguousarray(bits.T).view(np.uint8), axis=1, count=len(vector))
        likeness = (2 * np.vecdot(signs, vector) - vector.sum()) * sizes
        return list(dict.fromkeys(ids[np.argsort(-likeness)].tolist()))

    @property
    def weight(self) -> int:
        return sum(
            each.nbytes for each in (self.ids, self.times, self.labels, self.bits, self.sizes, self.centre)
        )

    def _passing(self, where: Filter) -> NDArray[np.intp]:
        passes = self.times >= (-np.inf if where.since is None else where.since)
        if where.until is not None:
            passes &= self.times < where.until
        threads = None if where.thread_id is None else (where.thread_id,)
        for hashes, wanted in zip(self.labels, (where.authors, where.kinds, threads), strict=True):
            if wanted is not None:
                passes &= np.isin(hashes, list(map(hash, wanted)), kind="sort")
        return np.flatnonzero(passes)


def _bits(signs: NDArray[np.bool_]) -> NDArray[np.uint64]:
    signs = np.pad(signs, ((0, 0), (0, -signs.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(signs, axis=1).view(np.uint64).T)
