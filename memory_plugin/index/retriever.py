"""Gathers the pool for one read: working memory and, where a chat has outgrown it, long-term candidates."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from memory_plugin.index import long_term
from memory_plugin.index.candidates import Candidates
from memory_plugin.index.columns import ItemColumns
from memory_plugin.index.indexer import Indexer
from memory_plugin.index.working_memory import WorkingMemory
from memory_plugin.language.terms import terms_of
from memory_plugin.model.limits import WORKING_SIZE
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage import audiences
from memory_plugin.storage.audiences import Audience
from memory_plugin.storage.reading import Shape
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.session import Transaction

QUERY_CHARACTERS = 2000  # of a longer query, the start is searched for
_CONVINCING = 0.5  # a cosine; when Chroma finds nothing this near, it may have missed the best

type Periods = Sequence[tuple[float, float]]
type _Nearest = list[tuple[float, int]]  # cosines and ids


@dataclass
class _Found:
    """One grant's share of a read."""

    grant: Grant
    shelf: ItemColumns
    version: int
    # The rest is for a grant that has outgrown its shelf.
    beyond: int = 0
    rows: list[Any] = field(default_factory=list)  # the candidates that need no vector
    holders: dict[int, float] = field(default_factory=dict)
    asks_chroma: bool = False
    picked: ItemColumns | None = None


class Retriever:
    def __init__(self, db: Database, working: WorkingMemory, indexer: Indexer, archive: Any, *_: object) -> None:
        self._db, self._working, self._indexer, self._archive = db, working, indexer, archive

    async def retrieve(
        self, reader: Reader, query: str, people: Sequence[str] = (), periods: Periods = ()
    ) -> Candidates:
        """All that could answer `query`, which may name `periods`.

        With `people`, also their facts and profiles, and the summaries.
        """
        query = query[:QUERY_CHARACTERS]
        embedding = asyncio.create_task(self._indexer.query_vector(query))
        try:
            audience, found, now = await self._db.read(self._without_vector, reader, query, people, periods)
            vector = await embedding
        finally:
            embedding.cancel()

        holders: dict[int, float] = {}
        for each in found:
            if each.beyond:
                if not hasattr(self._working, "shelf"):
                    ids = [] if vector is None else await self._archive.nearest(each.grant, vector, 16)
                    by_chroma = [(9 - n / 99, item_id) for n, item_id in enumerate(ids)]
                    each.picked = await self._db.read(self._pick, each, None, by_chroma)
                    continue
                by_chroma = await self._ask_chroma(each, vector)
                each.picked = await self._db.read(self._pick, each, vector, by_chroma)
                holders = {term: holders.get(term, 0) + count for term, count in each.holders.items()}
        parts = [(each.grant, shelf) for each in found for shelf in (each.picked, each.shelf) if shelf]
        return Candidates(audience, parts, vector, now, sum(each.beyond for each in found), holders)

    def _without_vector(
        self, tx: Transaction, reader: Reader, query: str, people: Sequence[str], periods: Periods
    ) -> tuple[Audience, list[_Found], float]:
        """All that can be done while the query is being embedded."""
        audience, found = audiences.of(tx, reader), []
        for grant in audience.grants:
            chats = [audience.chats[chat_id] for chat_id in grant.chats]
            shelf = (getattr(self._working, "shelf", None) or self._working.columns)(tx, grant, chats)
            found.append(each := _Found(grant, shelf, max(chat.version for chat in chats)))
            if len(shelf.rows) == WORKING_SIZE:
                total = chats[0].length if _is_whole_chat(grant) else 2 * WORKING_SIZE
                terms, each.beyond = terms_of(query), max(total - WORKING_SIZE, 1)
                best, each.holders = long_term.by_words(tx, grant, shelf, terms, total)
                lists = [best, long_term.by_period(tx, grant, shelf, terms, periods) if periods else []]
                each.rows = long_term.around(tx, grant, lists) + long_term.backdrop(tx, grant, people)
                each.asks_chroma = hasattr(self._working, "shelf") and self._suits_chroma(tx, grant, shelf)
        return audience, found, tx.now

    def _suits_chroma(self, tx: Transaction, grant: Grant, shelf: ItemColumns) -> bool:
        """Chroma spares a read the making of a sketch. One that is made already is quicker, and misses less."""
        return (
            _is_whole_chat(grant)
            and not self._working.has_sketch(grant)
            and not long_term.awaits_chroma(tx, grant, shelf)
        )

    async def _ask_chroma(self, found: _Found, vector: Vector | None) -> _Nearest:
        if vector is None or not found.asks_chroma:
            return []
        return await self._archive.nearest(found.grant.chats[0], vector, long_term.BY_MEANING) or []

    def _pick(self, tx: Transaction, found: _Found, vector: Vector | None, nearest: _Nearest) -> ItemColumns:
        if vector is not None and all(cosine < _CONVINCING for cosine, _ in nearest):
            sketch = self._working.sketch(tx, found.grant, found.version, len(vector))
            nearest = nearest + sketch.nearest(tx, found.grant, vector)
        in_order = list(dict.fromkeys(item_id for _, item_id in sorted(nearest, reverse=True)))
        by_meaning = long_term.around(tx, found.grant, [in_order[: long_term.BY_MEANING]])
        return long_term.picked(found.shelf, found.rows + by_meaning)


def _is_whole_chat(grant: Grant) -> bool:
    """Chroma filters slowly, so it answers only for grants with no further condition."""
    return not any(Shape.of(grant))
