"""Gathers the candidates for one read: working memory and, where a chat has outgrown it, its best older items."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from memory_plugin.index import intents
from memory_plugin.index.candidates import Candidates, Query
from memory_plugin.index.columns import ItemColumns, Names, merged_names
from memory_plugin.index.vector_index import VectorSearch
from memory_plugin.index.working_memory import WorkingMemory
from memory_plugin.language import dates, terms
from memory_plugin.model.limits import WORKING_SIZE
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage import audiences, embedding_queue, searching
from memory_plugin.storage.audiences import Audience
from memory_plugin.storage.reading import NO_FILTER, Filter
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.session import Transaction

QUERY_CHARACTERS = 2000  # of a longer query, the start and the end are searched for
_WORDS_AT_EACH_END = 24
_BY_MEANING, _BY_WORDS = 24, 24
_MAX_TERMS = 12
_NARROW = 500  # a filter that no more items pass is applied as a list of them


@dataclass
class _Found:
    """One grant's share of a read."""

    grant: Grant
    newest: ItemColumns
    # The rest is for a grant that has outgrown working memory.
    beyond: int = 0
    rows: list[Any] = field(default_factory=list)  # the older candidates that need no vector
    holders: dict[int, float] = field(default_factory=dict)  # about how many older items hold each term
    older: ItemColumns | None = None


class Retriever:
    def __init__(
        self,
        db: Database,
        working: WorkingMemory,
        vectors: VectorSearch,
        embeddings: Embeddings,
        timezone: str,
    ) -> None:
        self._db, self._working = db, working
        self._vectors, self._embeddings, self._timezone = vectors, embeddings, timezone

    async def retrieve(
        self, reader: Reader, text: str, people: Sequence[str] = (), where: Filter = NO_FILTER
    ) -> Candidates:
        """All that could answer `text`, and what a context needs about `people`, the speaker first.

        The query may still be with the embedder: await `query.embedded()` before its vector is needed.
        """
        if len(text) > QUERY_CHARACTERS:
            text = f"{text[: QUERY_CHARACTERS // 2]} {text[-QUERY_CHARACTERS // 2 :]}"
        embedding = asyncio.create_task(self._embed(text))
        try:
            audience, query, found = await self._db.read(self._by_words, reader, text, people, where)
        except BaseException:
            embedding.cancel()
            raise
        query.embedding = embedding
        holders: dict[int, float] = {}
        for each in found:
            if each.beyond:
                await query.embedded()
                nearest = await self._by_meaning(each.grant, query, where)
                each.older = await self._db.read(_older, each, nearest)
                holders |= {term: holders.get(term, 0) + count for term, count in each.holders.items()}
        parts = [(each.grant, columns) for each in found for columns in (each.older, each.newest) if columns]
        return Candidates(audience, query, parts, sum(each.beyond for each in found), holders)

    def names(self, tx: Transaction, audience: Audience, wanted: str = "") -> Names:
        """Of those who spoke lately, and of anyone else whose name is like `wanted`."""
        name_terms, names = terms.name_terms(wanted), dict[str, Any]()
        for grant in audience.grants:
            newest, beyond = self._newest(tx, audience, grant)
            if beyond and name_terms:
                names = merged_names(
                    names, ItemColumns.of(searching.speakers(tx, grant, name_terms[:1])).names
                )
            names = merged_names(names, newest.names)
        return names

    def zone(self, audience: Audience) -> ZoneInfo:
        return ZoneInfo((audience.here and audience.here.timezone) or self._timezone)

    async def _embed(self, text: str) -> tuple[Vector | None, intents.Intents]:
        vector = await self._embeddings.query(text)
        classifier = await intents.classifier_if_ready(self._embeddings, may_wait=vector is not None)
        return vector, classifier.read(text, vector) if classifier else intents.Intents()

    def _by_words(
        self, tx: Transaction, reader: Reader, text: str, people: Sequence[str], where: Filter
    ) -> tuple[Audience, Query, list[_Found]]:
        """All that can be done while the query is being embedded."""
        audience, words = audiences.of(tx, reader), terms.words_of(text)
        now = datetime.fromtimestamp(tx.now, self.zone(audience))
        words = words[:_WORDS_AT_EACH_END] + words[_WORDS_AT_EACH_END:][-_WORDS_AT_EACH_END:]
        is_comparable = embedding_queue.is_comparable(tx, self._embeddings.version)
        query = Query(text, words, dates.periods(text, now), now, is_comparable)
        found = []
        for grant in audience.grants:
            newest, beyond = self._newest(tx, audience, grant)
            found.append(each := _Found(grant, newest, beyond))
            if beyond:
                _search_words(tx, each, query, where)
                each.rows += searching.background(tx, grant, people, intents.VITAL | intents.INSTRUCTION)
        return audience, query, found

    def _newest(self, tx: Transaction, audience: Audience, grant: Grant) -> tuple[ItemColumns, int]:
        """The grant's items in working memory, and about how many more it has."""
        chats = [audience.chats[chat_id] for chat_id in grant.chats]
        # People who joined a chat at different times share one cached copy.
        newest = self._working.columns(tx, grant._replace(since=None), chats)
        is_cut = len(newest.rows) == WORKING_SIZE and newest.number("at")[0] >= (grant.since or -math.inf)
        total = chats[0].length if grant == Grant(grant.chats[:1]) else 2 * WORKING_SIZE
        return newest.since(grant.since), max(total - WORKING_SIZE, 1) * bool(is_cut)

    async def _by_meaning(self, grant: Grant, query: Query, where: Filter) -> list[list[int]]:
        if query.vector is None:
            return []
        filters = [where, *_within_periods(query, where, math.inf)[:1]]
        return [await self._vectors.nearest(grant, query.vector, _BY_MEANING, each) for each in filters]


def _search_words(tx: Transaction, found: _Found, query: Query, where: Filter) -> None:
    """Fetches the older items that hold the query's rarest words, or are by someone whom it names."""
    grant, newest = found.grant, found.newest
    total = found.beyond + len(newest.rows)
    asked = np.array([term for word in query.words for term in word.terms], np.int32)
    counts = dict(zip(asked.tolist(), (newest.terms == asked[:, None]).sum(axis=1).tolist(), strict=True))
    found.holders = {term: count / max(len(newest.rows), 1) * found.beyond for term, count in counts.items()}
    rarest = sorted(counts, key=counts.__getitem__)[:_MAX_TERMS]

    found.rows = searching.speakers(tx, grant, [terms.name_term(word.text) for word in query.words])
    names = ItemColumns.of(found.rows).names if found.rows else {}
    rarest += [terms.name_term(query.words[index].text) for index in terms.people_named(names, query.words)]

    lists = []
    for each in (where, *_within_periods(query, where, newest.number("at").min(initial=math.inf))):
        passing = searching.passing(tx, grant, each, _NARROW + 1) if each.shape else None
        is_narrow = passing is not None and len(passing) <= _NARROW
        holders = searching.holders(tx, grant, rarest, each, passing if is_narrow else None)
        if passing is None:  # these counts are exact, unless they reach the limit
            for term, ids in zip(rarest, holders, strict=True):
                estimate = found.holders.get(term, 0) * (len(ids) == searching.MAX_HOLDERS)
                found.holders[term] = max(len(ids) - counts.get(term, 0), estimate)
        rarity = [
            math.log(1 + total / (found.holders.get(term, 0) + counts.get(term, 0) + 0.5)) for term in rarest
        ]
        lists.append(
            _best_older(newest, [*holders, searching.NO_IDS if passing is None else passing], [*rarity, 0])
        )
    found.rows += searching.around(tx, grant, lists)


def _best_older(newest: ItemColumns, lists: list[searching.Ids], weights: list[float]) -> list[int]:
    """Beyond working memory, the ids whose lists weigh the most. Of equals, the newest."""
    ids, places = np.unique(np.concatenate(lists), return_inverse=True)
    scores = np.bincount(places, np.repeat(weights, list(map(len, lists))), len(ids))
    older = np.flatnonzero(
        ~np.isin(ids, newest.number("id").astype(np.int64), assume_unique=True, kind="sort")
    )
    best: list[int] = ids[older[np.argsort(scores[older], kind="stable")[::-1][:_BY_WORDS]]].tolist()
    return best


def _within_periods(query: Query, where: Filter, before: float) -> list[Filter]:
    """The filter narrowed to each of the latest times that the query names."""
    past = [period for period in query.periods if period.start <= min(before, query.now.timestamp())]
    return [
        where._replace(since=max(start, where.since or start), until=min(end, where.until or end))
        for start, end in sorted(past, reverse=True)[:8]
    ]


def _older(tx: Transaction, found: _Found, nearest: list[list[int]]) -> ItemColumns:
    loaded = {row[0] for row in found.newest.rows}
    lists = [[item_id for item_id in ids if item_id not in loaded] for ids in nearest]
    rows = {
        row[0]: row for row in found.rows + searching.around(tx, found.grant, lists) if row[0] not in loaded
    }
    return ItemColumns.of(list(rows.values()), picked=True)
