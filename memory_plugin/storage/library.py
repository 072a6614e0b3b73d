"""Gathers the pool for one read: working memory and, where a chat has outgrown it, long-term candidates."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from memory_plugin.privacy import Grant, Reader
from memory_plugin.storage import long_term, reading, words
from memory_plugin.storage.archive import Archive
from memory_plugin.storage.database import Database
from memory_plugin.storage.indexer import Indexer
from memory_plugin.storage.long_term import WordMatches
from memory_plugin.storage.pool import Pool
from memory_plugin.storage.reading import Audience, Shape
from memory_plugin.storage.session import Transaction
from memory_plugin.storage.shelf import Shelf
from memory_plugin.storage.vectors import Vector
from memory_plugin.storage.working_memory import WORKING_SIZE, WorkingMemory

QUERY_CHARACTERS = 2000  # of a longer query, the start is searched for

Periods = Sequence[tuple[float, float]]


@dataclass
class _Found:
    """One grant's share of a read."""

    grant: Grant
    shelf: Shelf
    beyond: int = 0
    by_words: WordMatches | None = None  # None while all that is granted fits on the shelf
    by_chroma: list[tuple[float, int]] | None = None
    picked: list[Shelf] = field(default_factory=list)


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
            audience, found, now = await self._db.read(self._from_working_memory, reader, query)
            vector = await embedding
        finally:
            embedding.cancel()

        outgrown = [each for each in found if each.by_words is not None]
        holders: dict[int, float] = {}
        for each in outgrown:
            if vector is not None and _is_whole_chat(each.grant):
                each.by_chroma = await self._archive.nearest(
                    each.grant.chats[0], vector, long_term.BY_MEANING
                )
            for term, count in each.by_words.holders.items() if each.by_words else ():
                holders[term] = holders.get(term, 0) + count
        if outgrown:
            await self._db.read(_from_long_term, outgrown, vector, people, query, periods)
        parts = [(each.grant, shelf) for each in found for shelf in (*each.picked, each.shelf)]
        return Pool(audience, parts, vector, now, sum(each.beyond for each in found), holders)

    def _from_working_memory(
        self, tx: Transaction, reader: Reader, query: str
    ) -> tuple[Audience, list[_Found], float]:
        audience, found = reading.audience(tx, reader), []
        for grant in audience.grants:
            chats = [audience.chats[chat_id] for chat_id in grant.chats]
            each = _Found(grant, self._working.shelf(tx, grant, chats))
            if len(each.shelf.rows) == WORKING_SIZE:
                total = chats[0].length if _is_whole_chat(grant) else 2 * WORKING_SIZE
                each.beyond = total - WORKING_SIZE
                each.by_words = long_term.by_words(tx, grant, each.shelf, words.terms(query), total)
            found.append(each)
        return audience, found, tx.now


def _from_long_term(
    tx: Transaction,
    outgrown: list[_Found],
    vector: Vector | None,
    people: Sequence[str],
    query: str,
    periods: Periods,
) -> None:
    for each in outgrown:
        nearest = each.by_chroma or []
        if vector is not None:
            nearest += long_term.by_scan(
                tx, each.grant, each.shelf, vector, archived_too=each.by_chroma is None
            )
        by_meaning = [item_id for _, item_id in sorted(nearest, reverse=True)[: long_term.BY_MEANING]]
        lists = [each.by_words.best if each.by_words else [], by_meaning]
        if periods:
            lists.append(long_term.by_period(tx, each.grant, each.shelf, words.terms(query), periods))
        each.picked.append(long_term.picked(tx, each.grant, each.shelf, lists, people))


def _is_whole_chat(grant: Grant) -> bool:
    """Chroma filters slowly, so it answers only for grants with no further condition."""
    return not any(Shape.of(grant))
