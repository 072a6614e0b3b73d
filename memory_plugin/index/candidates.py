"""Everything that one read may choose from, as columns with a row for each item."""

from bisect import bisect_right
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory_plugin.index.columns import ItemColumns, Names, merged_names
from memory_plugin.index.intents import Intents
from memory_plugin.language.dates import Period
from memory_plugin.language.terms import Word
from memory_plugin.model import privacy
from memory_plugin.model.items import Item
from memory_plugin.model.privacy import Grant
from memory_plugin.providers.embeddings import passages
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage.audiences import Audience


@dataclass
class Query:
    text: str  # cut, if it was long
    words: list[Word]
    periods: list[Period]  # the times that it names
    now: datetime  # in the chat's time zone
    is_comparable: bool  # whether the stored vectors are from our embedder
    embedding: Awaitable[tuple[Vector | None, Intents]] | None = None
    vector: Vector | None = None
    intents: Intents = field(default_factory=Intents)

    async def embedded(self) -> None:
        """Wait for `vector` and `intents`."""
        if self.embedding:
            vector, self.intents = await self.embedding
            self.vector, self.embedding = vector if self.is_comparable else None, None


class Candidates:
    """Rows run grant by grant, and in order of time within each.

    Two rows are neighbours in their chat only if `chat_ids` and `positions` say so. The label columns
    hold `label_code`s.
    """

    def __init__(
        self,
        audience: Audience,
        query: Query,
        parts: Sequence[tuple[Grant, ItemColumns]],
        beyond: int = 0,
        holders_beyond: Mapping[int, float] | None = None,
    ) -> None:
        self.audience, self.query = audience, query
        self.beyond = beyond  # about how many granted items lie outside working memory
        self.holders_beyond = holders_beyond or {}  # and how many of those hold each term of the query
        self._parts = [part for part in parts if part[1].rows]
        self._columns = [columns for _, columns in self._parts] or [ItemColumns.of([])]
        self._starts = list(accumulate((len(columns.rows) for columns in self._columns), initial=0))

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
        grant, columns = self._parts[part]
        return privacy.as_granted(columns.item(row - self._starts[part], self.audience.chats), grant)

    def row_of(self, item_id: int | None) -> int | None:
        return self._rows.get(item_id or 0)

    def vectors(self, rows: NDArray[np.intp]) -> Vector:
        """Unit rows; zero where an item has none."""
        found = np.zeros((len(rows), max(columns.vectors.width for columns in self._columns)), np.float32)
        for columns, start in zip(self._columns, self._starts, strict=False):
            if columns.vectors.width == found.shape[1]:
                own = (rows >= start) & (rows < start + len(columns.rows))
                found[own] = columns.vectors.unit(rows[own] - start)
        return found

    def passage(self, row: int) -> str:
        """The stretch of a long text that is nearest to the query in meaning."""
        if self.query.vector is None:
            return ""
        part = bisect_right(self._starts, row) - 1
        best = self._columns[part].vectors.best_passage(row - self._starts[part], self.query.vector)
        return "".join(passages(self.item(row).text)[best : best + 1])

    def cosines(self, vector: Vector | None) -> Vector:
        """Exactly zero where either side has no vector."""
        return np.concatenate([columns.vectors.cosines(vector) for columns in self._columns])

    @cached_property
    def _rows(self) -> dict[int, int]:
        return dict(zip(self.ids.astype(np.int64).tolist(), range(len(self)), strict=True))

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
        return reduce(merged_names, (columns.names for columns in self._columns))

    @cached_property
    def working(self) -> NDArray[np.bool_]:
        """The rows from working memory: a fair sample of the chat, where the others were picked for the query."""
        return np.repeat([not columns.picked for columns in self._columns], np.diff(self._starts))

    def _joined(self, column: str) -> Any:
        blocks = [getattr(columns, column) for columns in self._columns]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=-1)
