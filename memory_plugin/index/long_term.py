"""Candidates from beyond working memory: by words, by date, by links, and what a context always needs."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import bindparam, func, select, union_all

from memory_plugin.index.columns import ItemColumns
from memory_plugin.model.items import Kind
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import reading
from memory_plugin.storage.reading import Shape
from memory_plugin.storage.rows import COLUMNS, CURRENT, WITH_CONTENTS, Row
from memory_plugin.storage.sql.prepared import CommaJoined, Prepared, among, listed
from memory_plugin.storage.sql.schema import UNARCHIVED, contents, items, sources, words
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import author_hash

_vectors = contents.alias("vectors")
SELECT_WITH_VECTORS = select(*COLUMNS, contents.c.terms, _vectors.c.data).select_from(
    WITH_CONTENTS.outerjoin(_vectors, _vectors.c.id == items.c.vector_id)
)
BY_MEANING = 16
_BY_WORDS = 24
_WITH_NEIGHBOURS = 8  # of each of the two lists
_NEIGHBOURS = (-2, -1, 1, 2)
_MAX_TERMS = 12
_MAX_HOLDERS = 1500  # of a common term, only the newest holders count
_MAX_LINKED = 16
_MAX_IN_PERIOD = 3000
_MAX_OF_A_KIND = 40

_UNARCHIVED = Prepared(
    select(items.c.id)
    .where(items.c.chat_id == bindparam("chat"), UNARCHIVED, items.c.at < bindparam("oldest"))
    .limit(1)
)


class WordMatches(NamedTuple):
    best: list[int]
    holders: dict[int, float]  # about how many items outside the shelf hold each term


def by_words(
    tx: Transaction, grant: Grant, shelf: ItemColumns, terms: Sequence[int], total: int
) -> WordMatches:
    """The items outside the shelf that hold the rarest of the terms."""
    on_shelf = {term: int(np.count_nonzero(shelf.terms == term)) for term in terms}
    query, values = (
        _holders(Shape.of(grant)),
        {**reading.values(tx, grant), "hash": author_hash(grant.sole_author)},
    )
    holders = {term: count / len(shelf.rows) * total for term, count in on_shelf.items()}
    found, weights = [], []
    for term in sorted(terms, key=on_shelf.__getitem__)[:_MAX_TERMS]:
        ((joined,),) = tx.rows(query, term=term, **values)
        ids = np.fromstring(joined or "", np.int64, sep=",")
        count = len(ids) if len(ids) < _MAX_HOLDERS else max(len(ids), holders[term])
        holders[term] = max(count - on_shelf[term], 0)
        found.append(ids)
        weights.append(np.full(len(ids), math.log(1 + total / (count + 0.5))))
    if not found:
        return WordMatches([], holders)
    candidates, where = np.unique(np.concatenate(found), return_inverse=True)
    scores = np.bincount(where, np.concatenate(weights), len(candidates))
    outside = np.flatnonzero(
        ~np.isin(candidates, shelf.number("id").astype(np.int64), assume_unique=True, kind="sort")
    )
    newest_of_the_best = outside[np.argsort(scores[outside], kind="stable")[::-1][:_BY_WORDS]]
    return WordMatches(candidates[newest_of_the_best].tolist(), holders)


def by_period(
    tx: Transaction,
    grant: Grant,
    shelf: ItemColumns,
    terms: Sequence[int],
    periods: Iterable[tuple[float, float]],
) -> list[int]:
    """For a query that names a time: the items of that time, older than the shelf, with most of its terms."""
    query, oldest = _in_period(Shape.of(grant)), float(shelf.number("at")[0])
    values = {**reading.values(tx, grant), "terms": listed(terms[:_MAX_TERMS])}
    found: list[int] = []
    for start, end in periods:
        if start <= oldest and len(found) < _BY_WORDS:
            found += (row[0] for row in tx.rows(query, start=start, end=min(end, oldest), **values))
    return found


def awaits_chroma(tx: Transaction, grant: Grant, shelf: ItemColumns) -> bool:
    """Whether a vector older than the shelf is not in Chroma yet."""
    return bool(tx.rows(_UNARCHIVED, chat=grant.chats[0], oldest=float(shelf.number("at")[0])))


def around(tx: Transaction, grant: Grant, lists: Sequence[list[int]]) -> list[Any]:
    """The listed items that the grant allows, and what is next to or linked with the first of each list."""
    if not any(lists):
        return []
    shape, values = Shape.of(grant), reading.values(tx, grant)
    ids = [each for best in lists for each in best]
    leading = {each for best in lists for each in best[:_WITH_NEIGHBOURS]}
    rows = tx.rows(_by_ids(shape), ids=listed(ids), **values)
    if not shape.many_chats:
        positions = {row[2] + step for row in rows if row[0] in leading for step in _NEIGHBOURS}
        rows += tx.rows(
            _by_positions(shape), positions=listed(positions - {row[2] for row in rows}), **values
        )
    leaders = [Row._make(row[: len(Row._fields)]) for row in rows if row[0] in leading]
    return rows + tx.rows(
        _linked(shape),
        parents=listed(row.parent_id for row in leaders if row.parent_id),
        messages=listed(row.id for row in leaders if row.key),
        memories=listed(row.id for row in leaders if not row.key),
        **values,
    )


def backdrop(tx: Transaction, grant: Grant, people: Sequence[str]) -> list[Any]:
    """What is known of `people` and of the chat."""
    if not people:
        return []
    return tx.rows(_backdrop(Shape.of(grant)), people=listed(people), **reading.values(tx, grant))


def picked(shelf: ItemColumns, rows: Iterable[Any]) -> ItemColumns:
    """Those of the rows that are not on the shelf, each once."""
    by_id: dict[int, Any] = {row[0]: row for row in rows}
    for on_shelf in by_id.keys() & {row[0] for row in shelf.rows}:
        del by_id[on_shelf]
    return ItemColumns.of(list(by_id.values()), picked=True)


@cache
def _holders(shape: Shape) -> Prepared:
    chosen = [shape.in_chats(words.c.chat_id), words.c.term == bindparam("term")]
    if shape.sole_author:
        chosen.append(words.c.sole_author == bindparam("hash"))
    newest = (
        select(words.c.item_id).where(*chosen).order_by(words.c.item_id.desc()).limit(_MAX_HOLDERS).subquery()
    )
    # One string crosses into Python several times faster than its rows would.
    return Prepared(select(CommaJoined(newest.c.item_id)))


@cache
def _by_ids(shape: Shape) -> Prepared:
    return Prepared(SELECT_WITH_VECTORS.where(shape.condition(by_id=True), among(items.c.id, "ids")))


@cache
def _by_positions(shape: Shape) -> Prepared:
    return Prepared(SELECT_WITH_VECTORS.where(shape.condition(), among(items.c.position, "positions")))


@cache
def _in_period(shape: Shape) -> Prepared:
    during = items.c.at.between(bindparam("start"), bindparam("end"))
    said = select(items.c.id, items.c.chat_id).where(shape.condition(), *shape.index_hint(), during)
    then = said.limit(_MAX_IN_PERIOD).subquery()
    its_words = words.c.chat_id == then.c.chat_id, words.c.item_id == then.c.id, among(words.c.term, "terms")
    held = select(func.count()).where(*its_words).scalar_subquery()
    return Prepared(select(then.c.id).order_by(held.desc(), then.c.id).limit(_BY_WORDS))


@cache
def _linked(shape: Shape) -> Prepared:
    """What the messages answer and their answers; the memories' topics and those topics' other memories."""
    other, link = items.alias(), sources.alias()
    topics = (
        select(link.c.item_id)
        .join(other, other.c.id == link.c.item_id)
        .where(among(link.c.source_id, "memories"), other.c.kind == Kind.TOPIC.value)
    )
    lists = (
        select(other.c.id).where(among(other.c.id, "parents")),
        select(other.c.id).where(among(other.c.parent_id, "messages"), other.c.parent_id.is_not(None)),
        topics,
        select(sources.c.source_id).where(sources.c.item_id.in_(topics)),
    )
    ids = union_all(*(select(query.limit(_MAX_LINKED).subquery()) for query in lists))
    return Prepared(SELECT_WITH_VECTORS.where(shape.condition(by_id=True), items.c.id.in_(ids)))


@cache
def _backdrop(shape: Shape) -> Prepared:
    about_people, about_chat = among(items.c.subject, "people"), items.c.subject.is_(None)
    groups = (
        (about_people, items.c.kind == Kind.USER_PROFILE.value),
        (about_people, items.c.kind == Kind.MEMBER_PROFILE.value),
        (about_people, items.c.kind == Kind.FACT.value),
        (about_chat, items.c.kind == Kind.GROUP_PROFILE.value),
        (about_chat, items.c.kind == Kind.SUMMARY.value),
    )
    current = select(items.c.id).where(shape.condition(), items.c.key.is_(None), CURRENT)
    newest = (
        current.where(*group).order_by((items.c.at + 0).desc()).limit(_MAX_OF_A_KIND) for group in groups
    )
    ids = union_all(*(select(query.subquery()) for query in newest))
    return Prepared(SELECT_WITH_VECTORS.where(items.c.id.in_(ids)))
