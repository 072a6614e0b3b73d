"""Embedders differ in the cosine that they give unrelated texts: about 0 for one, 0.7 for another."""

import numpy as np

from memory_plugin.providers.embeddings import Embeddings

_UNRELATED = (
    "Where did you park the car?",
    "My sister bakes bread on Sundays.",
    "The server certificate has expired.",
    "Who won the match last night?",
    "Glaciers carve deep valleys.",
    "Please send me the invoice.",
)


class Calibration:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._unrelated: float | None = None

    async def unrelated(self) -> float:
        """Measured once, on a few sentences that have nothing in common."""
        if self._unrelated is None:
            vectors = []
            for text in _UNRELATED:
                if (vector := await self._embeddings.query(text)) is None:
                    return 0.0
                vectors.append(vector)
            cosines = np.inner(vectors, vectors)[np.triu_indices(len(vectors), 1)]
            self._unrelated = min(float(cosines.mean()), 0.95)
        return self._unrelated
