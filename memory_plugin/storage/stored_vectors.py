"""The reads that fill working memory and the scan."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Select, bindparam, select

from memory_plugin.model.limits import WORKING_SIZE
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import reading
from memory_plugin.storage.reading import Shape
from memory_plugin.storage.rows import COLUMNS, WITH_CONTENTS
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import chats, contents, items
from memory_plugin.storage.sql.session import Transaction

_PAGE = 1000
_vectors = contents.alias("vectors")
_HAS_VECTOR = _vectors.c.id == items.c.vector_id
_VERSIONS = Prepared(select(*chats.c["id", "version", "shrunk"]).where(among(chats.c.id, "ids")))

# A `Row`, then its packed terms and its packed vector.
SELECT_WITH_VECTORS: Select[Any] = select(*COLUMNS, contents.c.terms, _vectors.c.data).select_from(
    WITH_CONTENTS.outerjoin(_vectors, _HAS_VECTOR)
)


def versions(tx: Transaction, chat_ids: Iterable[int]) -> dict[int, tuple[int, int]]:
    """For each chat, the write that last changed it and the one that last took something from it."""
    return {chat: (version, shrunk) for chat, version, shrunk in tx.rows(_VERSIONS, ids=listed(chat_ids))}


def newest(tx: Transaction, grant: Grant) -> list[Any]:
    return tx.rows(_newest(Shape.of(grant)), **reading.values(tx, grant))


def changed(tx: Transaction, grant: Grant, seen: int, oldest: float) -> list[Any]:
    """Items that changed after the write `seen`, and were said at `oldest` or later."""
    return tx.rows(_changed(Shape.of(grant)), seen=seen, oldest=oldest, **reading.values(tx, grant))


def pages(tx: Transaction, grant: Grant, seen: int | None) -> Iterator[list[Any]]:
    """Id, vector, time, author, kind and thread of all the grant's items, or of those changed after `seen`."""
    return tx.pages(_to_scan(Shape.of(grant), seen is None), _PAGE, seen=seen, **reading.values(tx, grant))


def by_ids(tx: Transaction, grant: Grant, ids: Sequence[int]) -> dict[int, bytes]:
    """The vectors of those that are granted."""
    return dict(tx.rows(_by_ids(Shape.of(grant)), ids=listed(ids), **reading.values(tx, grant)))


@cache
def _newest(shape: Shape) -> Prepared:
    query = SELECT_WITH_VECTORS.where(shape.condition(), *shape.index_hint())
    # `+ 0` keeps the planner from walking a whole chat by time, where few of its items are granted.
    at = items.c.at + 0 if shape.subject and not shape.quotes_shared else items.c.at
    return Prepared(query.order_by(at.desc(), items.c.id.desc()).limit(WORKING_SIZE))


@cache
def _changed(shape: Shape) -> Prepared:
    fresh = items.c.version > bindparam("seen"), items.c.at + 0 >= bindparam("oldest")
    return Prepared(SELECT_WITH_VECTORS.where(shape.condition(), *fresh).limit(WORKING_SIZE))


@cache
def _to_scan(shape: Shape, is_whole: bool) -> Prepared:
    query = select(items.c.id, _vectors.c.data, *items.c["at", "author", "kind", "thread_id"])
    which = shape.index_hint() if is_whole else [items.c.version > bindparam("seen")]
    return Prepared(query.join_from(items, _vectors, _HAS_VECTOR).where(shape.condition(), *which))


@cache
def _by_ids(shape: Shape) -> Prepared:
    query = select(items.c.id, _vectors.c.data).join_from(items, _vectors, _HAS_VECTOR)
    return Prepared(query.where(shape.condition(by_id=True), among(items.c.id, "ids")))
