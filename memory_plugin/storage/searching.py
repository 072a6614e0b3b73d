"""Finds a large chat's items beyond working memory: by words, by names, by links, and what is always needed.

Functions that return ids may name items that the grant hides. Those that return rows never do.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select, bindparam, func, or_, select, union_all

from memory_plugin.model.items import Kind
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import reading
from memory_plugin.storage.reading import Filter, Shape
from memory_plugin.storage.rows import CURRENT, IS_LEARNT, Row
from memory_plugin.storage.sql.prepared import CommaJoined, Prepared, among, listed
from memory_plugin.storage.sql.schema import LASTING, items, sources, words
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.stored_vectors import SELECT_WITH_VECTORS
from memory_plugin.storage.writing import author_hash

MAX_HOLDERS = 1500  # of a common term, only the newest holders count
_MAX_FILTERED_HOLDERS = 200
_WITH_NEIGHBOURS = 8  # of each list
_NEIGHBOURS = (-2, -1, 1, 2)
_MAX_LINKED = 16
_MAX_OF_A_KIND = 40

type Ids = NDArray[np.int64]
NO_IDS: Ids = np.zeros(0, np.int64)


def passing(tx: Transaction, grant: Grant, where: Filter, most: int) -> Ids:
    """Some of the items that pass a filter."""
    query = _passing(Shape.of(grant), where.shape)
    return _ids(tx.rows(query, most=most, **where.values(), **reading.values(tx, grant)))


def holders(
    tx: Transaction, grant: Grant, terms: Sequence[int], where: Filter, only: Ids | None = None
) -> list[Ids]:
    """For each term, the newest items that hold it and pass the filter, or are among `only`."""
    values = reading.values(tx, grant) | where.values() | {"hash": author_hash(grant.sole_author)}
    query = _holders(Shape.of(grant), where.shape if only is None else None)
    ids = None if only is None else listed(only.tolist())
    return [_ids(tx.rows(query, term=term, ids=ids, **values)) for term in terms]


def speakers(tx: Transaction, grant: Grant, name_terms: Sequence[int]) -> list[Any]:
    """The newest message of each person whose name has one of these terms."""
    return tx.rows(_speakers(Shape.of(grant)), terms=listed(name_terms), **reading.values(tx, grant))


def around(tx: Transaction, grant: Grant, lists: Sequence[list[int]]) -> list[Any]:
    """The listed items, and what is next to or linked with the first of each list."""
    if not any(lists):
        return []
    shape, values = Shape.of(grant), reading.values(tx, grant)
    leading = {each for best in lists for each in best[:_WITH_NEIGHBOURS]}
    rows = tx.rows(_by_ids(shape), ids=listed(each for best in lists for each in best), **values)
    leaders = [Row._make(row[: len(Row._fields)]) for row in rows if row[0] in leading]
    if not shape.many_chats:
        positions = {row.position + step for row in leaders for step in _NEIGHBOURS} - {
            row[2] for row in rows
        }
        rows += tx.rows(_by_positions(shape), positions=listed(positions), **values)
    return rows + tx.rows(
        _linked(shape),
        parents=listed(row.parent_id for row in leaders if row.parent_id),
        messages=listed(row.id for row in leaders if row.key),
        memories=listed(row.id for row in leaders if not row.key),
        authors=listed({row.author for row in leaders if row.traits >= 256}),
        **values,
    )


def background(tx: Transaction, grant: Grant, people: Sequence[str], vital: int) -> list[Any]:
    """What is known of the chat and of `people`, and the lasting statements of the first of them.

    Facts that have a bit of `vital` in their traits come first.
    """
    if not people:
        return []
    values = reading.values(tx, grant)
    return tx.rows(
        _background(Shape.of(grant)), people=listed(people), speaker=people[0], vital=vital, **values
    )


def _ids(rows: list[Any]) -> Ids:
    """One string crosses into Python several times faster than its rows would."""
    return np.fromstring(rows[0][0] or "", np.int64, sep=",")


def _in_one_string(query: Select[Any]) -> Prepared:
    return Prepared(select(CommaJoined(query.subquery().c[0])))


def _rows_of(shape: Shape, *lists: Select[Any]) -> Prepared:
    ids = union_all(*(select(query.subquery()) for query in lists))
    return Prepared(SELECT_WITH_VECTORS.where(shape.condition(by_id=True), items.c.id.in_(ids)))


@cache
def _passing(shape: Shape, where: tuple[str, ...]) -> Prepared:
    conditions = shape.condition(), *shape.index_hint(), *Filter.conditions(where)
    return _in_one_string(select(items.c.id).where(*conditions).limit(bindparam("most")))


@cache
def _holders(shape: Shape, where: tuple[str, ...] | None) -> Prepared:
    query = select(words.c.item_id).where(shape.in_chats(words.c.chat_id), words.c.term == bindparam("term"))
    if shape.sole_author:
        query = query.where(words.c.sole_author == bindparam("hash"))
    if where is None:
        query = query.where(among(words.c.item_id, "ids"))
    elif where:
        query = query.where(
            select(items).where(items.c.id == words.c.item_id, *Filter.conditions(where)).exists()
        )
    most = _MAX_FILTERED_HOLDERS if where else MAX_HOLDERS
    return _in_one_string(query.order_by(words.c.item_id.desc()).limit(most))


@cache
def _speakers(shape: Shape) -> Prepared:
    newest = select(func.max(words.c.item_id)).where(
        shape.in_chats(words.c.chat_id), among(words.c.term, "terms")
    )
    # The hash tells people apart without a look at each item. Forwarded and protected messages have none.
    by_hash = newest.where(words.c.sole_author != 0).group_by(words.c.term, words.c.sole_author)
    author = select(items.c.author).where(items.c.id == words.c.item_id).correlate(words).scalar_subquery()
    others = newest.where(words.c.sole_author == 0).group_by(author)
    return _rows_of(shape, by_hash.limit(_MAX_OF_A_KIND), others.limit(_MAX_OF_A_KIND))


@cache
def _by_ids(shape: Shape) -> Prepared:
    return Prepared(SELECT_WITH_VECTORS.where(shape.condition(by_id=True), among(items.c.id, "ids")))


@cache
def _by_positions(shape: Shape) -> Prepared:
    return Prepared(SELECT_WITH_VECTORS.where(shape.condition(), among(items.c.position, "positions")))


@cache
def _linked(shape: Shape) -> Prepared:
    """Replies both ways, the memories' topics and their other memories, the authors' newest statements."""
    other, link = items.alias(), sources.alias()
    topics = (
        select(link.c.item_id)
        .join(other, other.c.id == link.c.item_id)
        .where(among(link.c.source_id, "memories"), other.c.kind == Kind.TOPIC.value)
    )
    lasting = select(other.c.id).where(
        shape.in_chats(other.c.chat_id), among(other.c.author, "authors"), LASTING
    )
    lists = (
        select(other.c.id).where(among(other.c.id, "parents")),
        select(other.c.id).where(among(other.c.parent_id, "messages"), other.c.parent_id.is_not(None)),
        topics,
        select(sources.c.source_id).where(sources.c.item_id.in_(topics)),
        lasting.order_by((other.c.id + 0).desc()),
    )
    return _rows_of(shape, *(query.limit(_MAX_LINKED) for query in lists))


@cache
def _background(shape: Shape) -> Prepared:
    about_people, about_chat = among(items.c.subject, "people"), items.c.subject.is_(None)
    learnt = select(items.c.id).where(shape.condition(), IS_LEARNT, CURRENT)
    newest = (items.c.at + 0).desc()
    lists = [
        learnt.where(about, items.c.kind == kind.value).order_by(newest)
        for about, kind in (
            (about_people, Kind.USER_PROFILE),
            (about_people, Kind.MEMBER_PROFILE),
            (about_chat, Kind.GROUP_PROFILE),
            (about_chat, Kind.SUMMARY),
        )
    ]
    facts = learnt.where(items.c.subject == bindparam("speaker"), items.c.kind == Kind.FACT.value)
    is_vital = or_(items.c.traits.op("&")(bindparam("vital")) != 0, items.c.category == "communication")
    lists.append(facts.order_by(is_vital.desc().nulls_last(), items.c.usefulness.desc(), newest))
    said = select(items.c.id).where(
        shape.in_chats(items.c.chat_id), items.c.author == bindparam("speaker"), LASTING
    )
    lists += said.order_by(items.c.traits.desc()), said.order_by((items.c.id + 0).desc())
    return _rows_of(shape, *(query.limit(_MAX_OF_A_KIND) for query in lists))
