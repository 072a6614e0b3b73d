"""A bit for each dimension of all a grant's vectors: small enough for RAM, and searched without a graph.

Chroma's graph has no path to a message on a subject of its own, and cannot filter quickly. A sketch is
made then, or while Chroma is away, and answers for as long as it stays in RAM.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, select

from memory_plugin.model.privacy import Grant
from memory_plugin.providers import vectors
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage import reading
from memory_plugin.storage.reading import Shape
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import contents, items
from memory_plugin.storage.sql.session import Transaction

_PAGE = 4000
_LONGLIST = 1000  # by their bits against the query's bits
_SHORTLIST = 80  # by their bits against its whole vector; their own whole vectors then decide
_VECTORS = select(items.c.id, contents.c.data).join_from(items, contents, contents.c.id == items.c.vector_id)


@dataclass(frozen=True)
class BinaryIndex:
    """It may still list items that have left the grant, so `nearest` checks its shortlist again."""

    ids: NDArray[np.int64]
    bits: NDArray[np.uint64]  # a column for each item
    centre: Vector  # without it, what all vectors have in common would set the same bits in each
    first_size: int

    @classmethod
    def load(cls, tx: Transaction, grant: Grant, width: int) -> Self:
        nothing = np.zeros((0, width), np.float32)
        empty = cls(np.zeros(0, np.int64), _bits(nothing), np.zeros(width, np.float32), 0)
        return empty._extended(tx, grant, _all(Shape.of(grant)))

    def refreshed(self, tx: Transaction, grant: Grant, seen: int) -> Self:
        grown = self._extended(tx, grant, _changed(Shape.of(grant)), seen=seen)
        centre_is_outdated = len(grown.ids) > 2 * grown.first_size
        return self.load(tx, grant, len(self.centre)) if centre_is_outdated else grown

    def nearest(self, tx: Transaction, grant: Grant, vector: Vector) -> list[tuple[float, int]]:
        """Cosines and ids, in no order."""
        likeliest, values = self._likeliest(vector), reading.values(tx, grant)
        rows: list[Any] = []
        for start in range(0, len(likeliest), _SHORTLIST):
            shortlist = listed(likeliest[start : start + _SHORTLIST])
            rows += tx.rows(_by_ids(Shape.of(grant)), ids=shortlist, **values)
            if len(rows) > _SHORTLIST // 2:
                break
        cosines = vectors.Packed.of([packed for _, packed in rows], len(vector)).cosines(vector)
        return list(zip(cosines.tolist(), (item_id for item_id, _ in rows), strict=True))

    @property
    def weight(self) -> int:
        return self.ids.nbytes + self.bits.nbytes + self.centre.nbytes

    def _likeliest(self, vector: Vector) -> list[int]:
        differing = np.bitwise_count(self.bits ^ _bits(vector[None] - self.centre)).sum(
            axis=0, dtype=np.int32
        )
        places = differing.argpartition(_LONGLIST)[:_LONGLIST] if len(differing) > _LONGLIST else slice(None)
        packed = np.ascontiguousarray(self.bits[:, places].T).view(np.uint8)
        agreement = np.vecdot(np.unpackbits(packed, axis=1, count=len(vector)), vector)
        ids: list[int] = self.ids[places][np.argsort(-agreement)].tolist()
        return ids

    def _extended(self, tx: Transaction, grant: Grant, query: Prepared, **values: int) -> Self:
        ids, bits, centre = [self.ids], [self.bits], self.centre
        for page in tx.pages(query, _PAGE, **values, **reading.values(tx, grant)):
            page_ids, packed = zip(*page, strict=True)
            matrix = vectors.unpack(packed, len(centre))
            if not centre.any():
                centre = matrix.mean(axis=0)
            ids.append(np.array(page_ids))
            bits.append(_bits(matrix - centre))
        if len(ids) == 1:
            return self
        all_ids = np.concatenate(ids)
        return type(self)(all_ids, np.concatenate(bits, axis=1), centre, self.first_size or len(all_ids))


def _bits(matrix: Vector) -> NDArray[np.uint64]:
    signs = np.pad(matrix > 0, ((0, 0), (0, -matrix.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(signs, axis=1).view(np.uint64).T)


@cache
def _all(shape: Shape) -> Prepared:
    return Prepared(_VECTORS.where(shape.condition(), *shape.index_hint()))


@cache
def _changed(shape: Shape) -> Prepared:
    return Prepared(_VECTORS.where(shape.condition(), items.c.version > bindparam("seen")))


@cache
def _by_ids(shape: Shape) -> Prepared:
    return Prepared(_VECTORS.where(shape.condition(by_id=True), among(items.c.id, "ids")))
