"""Gathers the pool for one read: working memory and, where a chat has outgrown it, long-term candidates."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from memory_plugin.privacy import Grant, Reader
from memory_plugin.storage import reading
from memory_plugin.storage.reading import Audience, Shape
from memory_plugin.storage.search import long_term, words
from memory_plugin.storage.search.pool import Pool
from memory_plugin.storage.search.shelf import Shelf
from memory_plugin.storage.search.working_memory import WORKING_SIZE, WorkingMemory
from memory_plugin.storage.semantic.archive import Archive
from memory_plugin.storage.semantic.indexer import Indexer
from memory_plugin.storage.semantic.vectors import Vector
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.session import Transaction

QUERY_CHARACTERS = 2000  # of a longer query, the start is searched for
_CONVINCING = 0.5  # a cosine; when Chroma finds nothing this near, it may have missed the best

Periods = Sequence[tuple[float, float]]


@dataclass
class _Found:
    """One grant's share of a read."""

    grant: Grant
    shelf: Shelf
    version: int
    # The rest is for a grant that has outgrown its shelf.
    beyond: int = 0
    lists: list[list[int]] = field(default_factory=list)  # of candidates, each with its best first
    holders: dict[int, float] = field(default_factory=dict)
    awaits_chroma: bool = False
    by_chroma: list[tuple[float, int]] | None = None
    picked: Shelf | None = None


class Library:
    def __init__(self, db: Database, working: WorkingMemory, indexer: Indexer, archive: Archive) -> None:
        self._db, self._working, self._indexer, self._archive = db, working, indexer, archive

    async def gather(
        self, reader: Reader, query: str, people: Sequence[str] = (), periods: Periods = ()
    ) -> Pool:
        """All that could answer `query`, which may name `periods`.

        With `people`, also their facts and profiles, and the summaries.
        """
        query = query[:QUERY_CHARACTERS]
        embedding = asyncio.create_task(self._indexer.query_vector(query))
        try:
            audience, found, now = await self._db.read(self._without_vector, reader, query, periods)
            vector = await embedding
        finally:
            embedding.cancel()

        holders: dict[int, float] = {}
        if outgrown := [each for each in found if each.beyond]:
            for each in outgrown:
                if vector is not None and _is_whole_chat(each.grant):
                    each.by_chroma = await self._archive.nearest(
                        each.grant.chats[0], vector, long_term.BY_MEANING
                    )
                holders = {term: holders.get(term, 0) + count for term, count in each.holders.items()}
            await self._db.read(self._from_long_term, outgrown, vector, people)
        parts = [(each.grant, shelf) for each in found for shelf in (each.picked, each.shelf) if shelf]
        return Pool(audience, parts, vector, now, sum(each.beyond for each in found), holders)

    def _without_vector(
        self, tx: Transaction, reader: Reader, query: str, periods: Periods
    ) -> tuple[Audience, list[_Found], float]:
        """All that can be done while the query is being embedded."""
        audience, found = reading.audience(tx, reader), []
        for grant in audience.grants:
            chats = [audience.chats[chat_id] for chat_id in grant.chats]
            shelf = self._working.shelf(tx, grant, chats)
            found.append(each := _Found(grant, shelf, max(chat.version for chat in chats)))
            if len(shelf.rows) == WORKING_SIZE:
                total = chats[0].length if _is_whole_chat(grant) else 2 * WORKING_SIZE
                terms, each.beyond = words.terms(query), max(total - WORKING_SIZE, 1)
                best, each.holders = long_term.by_words(tx, grant, shelf, terms, total)
                each.lists = [best, long_term.by_period(tx, grant, shelf, terms, periods) if periods else []]
                each.awaits_chroma = long_term.awaits_chroma(tx, grant, shelf)
        return audience, found, tx.now

    def _from_long_term(
        self, tx: Transaction, outgrown: list[_Found], vector: Vector | None, people: Sequence[str]
    ) -> None:
        for each in outgrown:
            lists = [*each.lists, [] if vector is None else self._by_meaning(tx, each, vector)]
            each.picked = long_term.picked(tx, each.grant, each.shelf, lists, people)

    def _by_meaning(self, tx: Transaction, found: _Found, vector: Vector) -> list[int]:
        nearest = set(found.by_chroma or ())
        if max(nearest, default=(0, 0))[0] < _CONVINCING or found.awaits_chroma:
            sketch = self._working.sketch(tx, found.grant, found.version, len(vector))
            nearest.update(sketch.nearest(tx, found.grant, vector))
        in_order = dict.fromkeys(item_id for _, item_id in sorted(nearest, reverse=True))
        return list(in_order)[: long_term.BY_MEANING]


def _is_whole_chat(grant: Grant) -> bool:
    """Chroma filters slowly, so it answers only for grants with no further condition."""
    return not any(Shape.of(grant))
