"""Vectors as stored: a byte a dimension, which moves a cosine by about 0.001."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]


def pack(vector: Vector) -> bytes:
    """Empty for a zero vector."""
    peak = np.abs(vector).max(initial=0)
    return bytes(np.rint(vector * (127 / peak)).astype(np.int8).tobytes()) if peak else b""


def unpack(packed: Sequence[bytes | None], width: int | None = None) -> Vector:
    """Unit rows. One that is missing, or of another model's width, is zero."""
    if width is None:
        width = next((len(each) for each in packed if each), 0)
    blank = bytes(width)
    joined = b"".join([each if each and len(each) == width else blank for each in packed])
    return normalised(np.frombuffer(joined, np.int8).reshape(len(packed), width).astype(np.float32))


def normalised(matrix: Vector) -> Vector:
    matrix *= 1 / np.maximum(np.sqrt(np.vecdot(matrix, matrix)), 1e-9)[..., None]
    return matrix


def cosines(matrix: Vector, vector: Vector | None) -> Vector:
    if vector is None or len(vector) != matrix.shape[1]:
        return np.zeros(len(matrix), np.float32)
    # `@` would wake BLAS's threads, which costs more than so small a product and keeps them spinning.
    result: Vector = np.vecdot(matrix, vector)
    return result
