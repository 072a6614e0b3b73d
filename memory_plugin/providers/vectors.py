"""Vectors as stored: a byte a dimension, which moves a cosine by about 0.001."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.float32]


def pack(vector: Vector) -> bytes:
    """Empty for a zero vector."""
    peak = np.abs(vector).max(initial=0)
    return bytes(np.rint(vector * (127 / peak)).astype(np.int8).tobytes()) if peak else b""


@dataclass(frozen=True)
class Packed:
    """Many vectors, compared as they are stored: floats would take four times the RAM."""

    steps: NDArray[np.int8]  # a row for each
    scales: Vector  # what makes each row a unit vector

    @classmethod
    def of(cls, packed: Sequence[bytes | None], width: int | None = None) -> Self:
        """One that is missing, or of another model's width, is zero."""
        steps = _stacked(packed, width)
        return cls(steps, _unit_scales(steps))

    @property
    def width(self) -> int:
        return int(self.steps.shape[1])

    def unit(self, rows: int | NDArray[np.intp]) -> Vector:
        unit: Vector = self.steps[rows] * self.scales[rows, None]
        return unit

    def cosines(self, vector: Vector | None) -> Vector:
        if vector is None or len(vector) != self.width:
            return np.zeros(len(self.steps), np.float32)
        # `@` would wake BLAS's threads, which costs more than so small a product and keeps them spinning.
        cosines: Vector = np.vecdot(self.steps, vector) * self.scales
        return cosines

    def spliced(self, kept: slice, tail: Self) -> Self:
        steps, scales = (self.steps[kept], tail.steps), (self.scales[kept], tail.scales)
        return type(self)(np.concatenate(steps), np.concatenate(scales))


def unpack(packed: Sequence[bytes | None], width: int | None = None) -> Vector:
    """The unit rows of what `Packed` would hold."""
    return normalised(_stacked(packed, width).astype(np.float32))


def width_of(packed: Iterable[bytes | None]) -> int:
    return next((len(each) for each in packed if each), 0)


def normalised(matrix: Vector) -> Vector:
    matrix *= _unit_scales(matrix)[..., None]
    return matrix


def _unit_scales(matrix: Vector | NDArray[np.int8]) -> Vector:
    return np.asarray(1 / np.maximum(np.sqrt(np.vecdot(matrix, matrix, dtype=np.float32)), 1e-9))


def _stacked(packed: Sequence[bytes | None], width: int | None) -> NDArray[np.int8]:
    width = width_of(packed) if width is None else width
    blank = bytes(width)
    joined = b"".join([each if each and len(each) == width else blank for each in packed])
    return np.frombuffer(joined, np.int8).reshape(len(packed), width)
