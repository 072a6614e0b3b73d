"""Vectors as stored: a byte a dimension, which moves a cosine by about 0.001.

A long text has several: first that of the whole, then one for each passage.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.float32]
type Cosines = dict[int, float]  # by item id

_SEPARATOR = b"\x80"  # -128, which no dimension is rounded to


def pack(vectors: Vector) -> bytes:
    """One text's vector, or its rows. Empty for a zero vector."""
    if not vectors.any():
        return b""
    rows = np.atleast_2d(vectors)
    peaks = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-9)
    return _SEPARATOR.join(map(bytes, np.rint(rows * (127 / peaks)).astype(np.int8)))


def unpack(blobs: Sequence[bytes | None], width: int | None = None) -> Vector:
    """A unit row for each whole text. One that is missing, or of another width, is zero."""
    width = width_of(blobs) if width is None else width
    wholes = [blob and blob.partition(_SEPARATOR)[0] for blob in blobs]
    return normalised(_stacked(wholes, width).astype(np.float32))


def passages_of(blob: bytes) -> list[bytes]:
    """None for a short text."""
    return blob.split(_SEPARATOR)[1:]


def width_of(blobs: Iterable[bytes | None]) -> int:
    return next((len(blob.partition(_SEPARATOR)[0]) for blob in blobs if blob), 0)


def normalised(matrix: Vector) -> Vector:
    matrix *= _unit_scales(matrix)[..., None]
    return matrix


@dataclass(frozen=True)
class Packed:
    """The vectors of many texts, compared as they are stored: floats would take four times the RAM."""

    steps: NDArray[np.int8]  # a row for each text
    scales: Vector  # what makes each row a unit vector
    passage_steps: NDArray[np.int8]  # the same for each passage of the long texts
    passage_scales: Vector
    passage_rows: NDArray[np.intp]  # the text that each passage belongs to

    @classmethod
    def of(cls, blobs: Sequence[bytes | None], width: int | None = None) -> Self:
        """One that is missing, or of another width, is zero."""
        width = width_of(blobs) if width is None else width
        wholes, passages, rows = list(blobs), [], []
        for row, blob in enumerate(blobs):
            if blob and len(blob) > width:
                wholes[row], *own = blob.split(_SEPARATOR)
                passages += own
                rows += [row] * len(own)
        steps, passage_steps = _stacked(wholes, width), _stacked(passages, width)
        return cls(
            steps, _unit_scales(steps), passage_steps, _unit_scales(passage_steps), np.array(rows, np.intp)
        )

    @property
    def width(self) -> int:
        return int(self.steps.shape[1])

    @property
    def nbytes(self) -> int:
        return self.steps.nbytes + self.passage_steps.nbytes

    def unit(self, rows: int | NDArray[np.intp]) -> Vector:
        unit: Vector = self.steps[rows] * self.scales[rows, None]
        return unit

    def blob(self, row: int) -> bytes:
        return _SEPARATOR.join(
            map(bytes, (self.steps[row], *self.passage_steps[self._passages(row, row + 1)]))
        )

    def cosines(self, vector: Vector | None) -> Vector:
        """For a long text, that of its best passage if this is higher."""
        if vector is None or len(vector) != self.width:
            return np.zeros(len(self.steps), np.float32)
        # `@` would wake BLAS's threads, which costs more than so small a product and keeps them spinning.
        cosines: Vector = np.vecdot(self.steps, vector) * self.scales
        if len(self.passage_rows):
            np.maximum.at(
                cosines, self.passage_rows, np.vecdot(self.passage_steps, vector) * self.passage_scales
            )
        return cosines

    def best_passage(self, row: int, vector: Vector) -> int:
        """Which of `embeddings.passages(text)` is nearest to `vector`."""
        own = self._passages(row, row + 1)
        if own.start == own.stop or len(vector) != self.width:
            return 0
        return int(np.argmax(np.vecdot(self.passage_steps[own], vector) * self.passage_scales[own]))

    def spliced(self, kept: slice, tail: Self) -> Self:
        start, stop, _ = kept.indices(len(self.steps))
        own = self._passages(start, stop)
        return type(self)(
            np.concatenate([self.steps[kept], tail.steps]),
            np.concatenate([self.scales[kept], tail.scales]),
            np.concatenate([self.passage_steps[own], tail.passage_steps]),
            np.concatenate([self.passage_scales[own], tail.passage_scales]),
            np.concatenate([self.passage_rows[own], tail.passage_rows + stop]) - start,
        )

    def _passages(self, start: int, stop: int) -> slice:
        return slice(*self.passage_rows.searchsorted((start, stop)))


def _unit_scales(matrix: Vector | NDArray[np.int8]) -> Vector:
    return np.asarray(1 / np.maximum(np.sqrt(np.vecdot(matrix, matrix, dtype=np.float32)), 1e-9))


def _stacked(rows: Sequence[bytes | None], width: int) -> NDArray[np.int8]:
    blank = bytes(width)
    joined = b"".join([row if row and len(row) == width else blank for row in rows])
    return np.frombuffer(joined, np.int8).reshape(len(rows), width)
