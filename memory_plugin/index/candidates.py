"""Everything that one read may choose from, as columns with a row for each item."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory_plugin.index.columns import ItemColumns, Names
from memory_plugin.model import privacy
from memory_plugin.model.items import Item
from memory_plugin.model.privacy import Grant
from memory_plugin.providers import vectors
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage.audiences import Audience


class Candidates:
    """Rows run grant by grant, and in order of time within each.

    Two rows are neighbours in their chat only if `chat_ids` and `positions` say so. The label columns
    hold `label_code`s.
    """

    def __init__(
        self,
        audience: Audience,
        parts: Sequence[tuple[Grant, ItemColumns]],
        query_vector: Vector | None,
        now: float,
        beyond: int = 0,
        holders_beyond: Mapping[int, float] | None = None,
    ) -> None:
        self.audience, self.query_vector, self.now = audience, query_vector, now
        self.beyond = beyond  # about how many granted items lie outside working memory
        self.holders_beyond = holders_beyond or {}  # and how many of those hold each term of the query
        self._parts = [part for part in parts if part[1].rows]
        self._shelves = [shelf for _, shelf in self._parts] or [ItemColumns.of([])]
        self._starts = list(accumulate((len(shelf.rows) for shelf in self._shelves), initial=0))

        numbers = self._joined("numbers")
        self.ids, self.chat_ids, self.positions, self.times, traits, self.usefulness = numbers[:6]
        self.parent_ids, self.superseded_at = numbers[6:8]  # NaN for none
        self.traits: NDArray[np.int64] = traits.astype(np.int64)
        self.kinds, self.authors, self.subjects, self.threads = self._joined("labels")
        self.terms: NDArray[np.int32] = self._joined("terms")  # every item's, end to end
        self.sizes: NDArray[np.int64] = self._joined("sizes")  # how many of them each item has

    def __len__(self) -> int:
        return self._starts[-1]

    def item(self, row: int) -> Item:
        part = bisect_right(self._starts, row) - 1
        grant, shelf = self._parts[part]
        return privacy.as_granted(shelf.item(row - self._starts[part], self.audience.chats), grant)

    def vector(self, row: int) -> Vector:
        """Zero, or empty, where the item has none."""
        part = bisect_right(self._starts, row) - 1
        return self._shelves[part].vectors.unit(row - self._starts[part])

    def message_id(self, row: int) -> str | None:
        part = bisect_right(self._starts, row) - 1
        return self._shelves[part].row(row - self._starts[part]).key

    def direction(self, rows: NDArray[np.intp]) -> Vector:
        """The unit vector along the mean of these rows, all of which have a vector."""
        shares = (
            shelf.vectors.unit(own - start).sum(axis=0)
            for shelf, start in zip(self._shelves, self._starts, strict=False)
            if len(own := rows[(rows >= start) & (rows < start + len(shelf.rows))])
        )
        return vectors.normalised(reduce(np.add, shares))

    def cosines(self, vector: Vector | None) -> Vector:
        """Exactly zero where either side has no vector."""
        return np.concatenate([shelf.vectors.cosines(vector) for shelf in self._shelves])

    @cached_property
    def ends(self) -> NDArray[np.int64]:
        """Where each item's terms end."""
        return self.sizes.cumsum()

    @cached_property
    def fingerprints(self) -> NDArray[np.int32]:
        """The same for items with the same terms, and 0 for those with none."""
        prints, has_terms = np.zeros(len(self), np.int32), self.sizes > 0
        prints[has_terms] = np.bitwise_xor.reduceat(self.terms, (self.ends - self.sizes)[has_terms])
        return prints

    @cached_property
    def names(self) -> Names:
        """Each author's display name and username, as this reader has seen them."""
        if len(self._shelves) == 1:
            return self._shelves[0].names
        return {author: names for shelf in self._shelves for author, names in shelf.names.items()}

    @cached_property
    def working(self) -> NDArray[np.bool_]:
        """The rows from working memory: a fair sample of the chat, where the others were picked for the query."""
        return np.repeat([not shelf.picked for shelf in self._shelves], np.diff(self._starts))

    def _joined(self, column: str) -> Any:
        blocks = [getattr(shelf, column) for shelf in self._shelves]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=-1)
