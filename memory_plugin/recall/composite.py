"""The score of the HTTP API's `wm` list: cosine, likeness within a Frequent Directions sketch, and recency."""

import numpy as np

from memory_plugin.index.candidates import Candidates
from memory_plugin.providers.vectors import Vector, normalised
from memory_plugin.recall.results import Hit
from memory_plugin.recall.timeline import Floats, Indices

_NEWEST = 64
_SKETCHED = 256  # the newest vectors that the sketch is made of
_DIRECTIONS = 16
_FADE = 32  # items


def working_set(candidates: Candidates, limit: int) -> list[Hit]:
    """The best of the newest items."""
    rows = np.lexsort((candidates.ids, candidates.times))[-_SKETCHED:]
    parts = {name: values[-_NEWEST:] for name, values in composite(candidates, rows).items()}
    scored = [
        (row, {name: float(values[index]) for name, values in parts.items()})
        for index, row in enumerate(rows[-_NEWEST:].tolist())
    ]
    scored.sort(key=lambda each: -sum(each[1].values()))
    return [Hit(candidates.item(row), sum(each.values()), each.copy) for row, each in scored[:limit]]


def composite(candidates: Candidates, rows: Indices) -> dict[str, Floats]:
    """The three weighted parts for these rows, which run from the oldest to the newest."""
    cosines = candidates.cosines(candidates.query.vector)[rows]
    in_sketch = np.zeros(len(rows))
    if candidates.query.vector is not None and len(known := np.flatnonzero(cosines)):
        vectors = candidates.vectors(rows[known])
        sketch = frequent_directions(vectors[-_SKETCHED:])
        in_sketch[known] = normalised(vectors @ sketch.T) @ normalised(sketch @ candidates.query.vector)
    recency = np.exp(-np.arange(len(rows))[::-1] / _FADE)
    return {"cosine": 0.6 * cosines, "sketch": 0.25 * in_sketch, "recency": 0.15 * recency}


def frequent_directions(vectors: Vector) -> Vector:
    """A few rows B whose BᵀB approaches that of `vectors` (Liberty, 2013)."""
    sketch = vectors[:0]
    for start in range(0, len(vectors), _DIRECTIONS):
        sketch = np.concatenate([sketch, vectors[start : start + _DIRECTIONS]])
        if len(sketch) > _DIRECTIONS:
            squares, mixes = np.linalg.eigh(sketch @ sketch.T)  # weakest first
            kept, cut = squares[-_DIRECTIONS:], max(squares[-_DIRECTIONS - 1], 0)
            shrink = np.sqrt(np.maximum(kept - cut, 0) / np.maximum(kept, 1e-9))
            sketch = (mixes[:, -_DIRECTIONS:] * shrink).T @ sketch
    return sketch
