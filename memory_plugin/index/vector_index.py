"""Search by meaning beyond working memory: Chroma, and the scan where Chroma cannot answer or finds nothing near."""

from itertools import batched
from typing import Protocol

from memory_plugin.index.working_memory import WorkingMemory
from memory_plugin.model.privacy import Grant
from memory_plugin.providers.vectors import Cosines, Packed, Vector
from memory_plugin.storage import stored_vectors
from memory_plugin.storage.reading import NO_FILTER, Filter
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.session import Transaction

_ON_SUBJECT = 0.55  # a cosine
# Of those that the bits rank first, one in 200 of the index is compared by its whole vector, within these bounds.
_SHORTEST_LIST, _LONGEST_LIST = 250, 500


class VectorIndex(Protocol):
    async def nearest(self, grant: Grant, vector: Vector, count: int, where: Filter) -> Cosines | None:
        """The `count` nearest of the grant's items that pass the filter, or more. None if it cannot answer now.

        Items in working memory may be left out. Hidden ones may be listed, so fetch them under the grant.
        """


class VectorSearch:
    def __init__(self, *indexes: VectorIndex) -> None:
        self._indexes = indexes

    async def nearest(self, grant: Grant, vector: Vector, count: int, where: Filter = NO_FILTER) -> list[int]:
        """Item ids, nearest first. The indexes are asked in turn, until one finds something on the subject.

        Among many like messages, such as "ok" or a service's reports, a graph often has no path to one that is
        on a subject of its own. So Chroma's word that there is nothing cannot be trusted.
        """
        found: Cosines = {}
        for index in self._indexes:
            found |= await index.nearest(grant, vector, count, where) or {}
            if max(found.values(), default=0) >= _ON_SUBJECT:
                break
        return sorted(found, key=found.__getitem__, reverse=True)[:count]


class Scan:
    """Compares the query with every vector, by its bits. It always answers, but must first read them all once."""

    def __init__(self, db: Database, working_memory: WorkingMemory) -> None:
        self._db, self._working_memory = db, working_memory

    async def nearest(self, grant: Grant, vector: Vector, count: int, where: Filter) -> Cosines:
        return await self._db.read(self._nearest, grant, vector, count, where)

    def _nearest(self, tx: Transaction, grant: Grant, vector: Vector, count: int, where: Filter) -> Cosines:
        # Members who joined at different times share one index.
        index = self._working_memory.binary_index(tx, grant._replace(since=None), len(vector))
        if grant.since is not None:
            where = where._replace(since=max(grant.since, where.since or grant.since))
        size = max(min(len(index.ids) // 200, _LONGEST_LIST), _SHORTEST_LIST, 2 * count)
        granted: dict[int, bytes] = {}
        for shortlist in batched(index.likeliest(vector, where), size, strict=False):
            granted |= stored_vectors.by_ids(tx, grant, shortlist)
            if len(granted) > size // 2:
                break
        cosines = Packed.of(list(granted.values()), len(vector)).cosines(vector)
        return dict(zip(granted, cosines.tolist(), strict=True))
