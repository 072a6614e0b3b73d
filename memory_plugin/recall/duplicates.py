"""Drops the hits that would only say again what a better one says."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from memory_plugin.recall.timeline import Indices
from memory_plugin.storage.pool import Pool

_NEARLY_ALL = 0.75
_MOST_ECHOES = 3  # different people saying the same: who says it matters, up to a point
_BATCH = 32


def distinct(pool: Pool, rows: Indices, *, prefer_newest: bool) -> Iterator[tuple[int, int]]:
    """Pairs of a ranked row and the row to show for it: the newest, where its author said it again.

    Words decide, not vectors: "ticket 101 is closed" and "ticket 102 is closed" are two facts.
    """
    ends = np.cumsum(pool.sizes)
    kept: defaultdict[tuple[int, int], list[frozenset[int]]] = defaultdict(list)
    echoes = Counter[frozenset[int]]()
    for first in range(0, len(rows), _BATCH):
        batch = rows[first : first + _BATCH]
        columns = (
            batch,
            pool.times[batch],
            pool.authors[batch],
            pool.kinds[batch],
            ends[batch],
            pool.sizes[batch],
        )
        said = [
            (row, at, ((author, kind), frozenset(pool.terms[end - size : end].tolist())))
            for row, at, author, kind, end, size in zip(*(column.tolist() for column in columns), strict=True)
        ]
        newest = {key: row for row, _, key in sorted(said, key=lambda each: (each[1], each[0]))}
        for row, _, key in said:
            source, terms = key
            if not terms:
                yield row, row
            elif echoes[terms] < _MOST_ECHOES and not any(_adds_nothing(terms, old) for old in kept[source]):
                kept[source].append(terms)
                echoes[terms] += 1
                yield row, newest[key] if prefer_newest else row


def _adds_nothing(terms: frozenset[int], kept: frozenset[int]) -> bool:
    return terms <= kept and len(terms) >= _NEARLY_ALL * len(kept)
