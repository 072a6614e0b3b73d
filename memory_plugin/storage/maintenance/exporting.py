"""Whole rows for the owner's export, a page at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import Column, Table, or_, select

from memory_plugin.model.items import Item
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import reading
from memory_plugin.storage.maintenance.overview import kept
from memory_plugin.storage.rows import WITH_CONTENTS, decode_body
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import (
    chats,
    contents,
    items,
    members,
    sources,
    state,
    tombstones,
    votes,
)
from memory_plugin.storage.sql.session import Transaction

_PAGE = 2000


def moved_chats(tx: Transaction, chat_ids: Collection[int]) -> Iterator[dict[str, Any]]:
    """The rows of the chats that became these."""
    return _rows(tx, chats.c.moved_to, chat_ids)


def chat_rows(tx: Transaction, chat_ids: Collection[int]) -> Iterator[dict[str, Any]]:
    return _rows(tx, chats.c.id, chat_ids)


def member_rows(tx: Transaction, chat_ids: Collection[int]) -> Iterator[dict[str, Any]]:
    return _rows(tx, members.c.chat_id, chat_ids)


def concerning(tx: Transaction, grants: Iterable[Grant], person: str, own_dms: Iterable[int]) -> list[Item]:
    """The granted items that a person said, that are about them, or that lie in their DM."""
    theirs = or_(items.c.author == person, items.c.subject == person, one_of(items.c.chat_id, own_dms))
    return reading.find(tx, grants, theirs)


def whole_items(tx: Transaction, chat_ids: Collection[int]) -> Iterator[dict[str, Any]]:
    """In order of arrival, each with its text, details, sources and votes."""
    alive = one_of(items.c.chat_id + 0, list(chat_ids)), kept(tx)
    query = select(items, contents.c.data).select_from(WITH_CONTENTS).where(*alive).order_by(items.c.id)
    after = 0
    while page := tx.execute(query.where(items.c.id > after).limit(_PAGE)).all():
        ids = [row.id for row in page]
        linked, voted = _by_item(tx, sources, ids), _by_item(tx, votes, ids)
        for row in page:
            yield row._asdict() | decode_body(row.data) | {"sources": linked[row.id], "votes": voted[row.id]}
        after = ids[-1]


def tombstone_pages(tx: Transaction, chat_id: int) -> Iterator[list[str]]:
    """Ids of learnt items come last, since only their fingerprints tell which items they mean."""
    keys = select(tombstones.c.key).where(tombstones.c.chat_id == chat_id)
    is_id = tombstones.c.key.startswith("#")
    for chosen in (~is_id, is_id):
        yield from map(list, tx.execute(keys.where(chosen)).scalars().partitions(_PAGE))


def states_under(tx: Transaction, prefix: str) -> dict[str, Any]:
    found = tx.execute(select(state).where(state.c.key.startswith(prefix, autoescape=True)))
    # SQLite's LIKE ignores case.
    return {row.key.removeprefix(prefix): row.value for row in found if row.key.startswith(prefix)}


def _rows(tx: Transaction, column: Column[int], ids: Collection[int]) -> Iterator[dict[str, Any]]:
    for row in tx.execute(select(column.table).where(one_of(column, list(ids)))).mappings():
        yield dict(row)


def _by_item(tx: Transaction, table: Table, ids: list[int]) -> dict[int, list[tuple[Any, ...]]]:
    found = defaultdict[int, list[tuple[Any, ...]]](list)
    for row in tx.execute(select(table).where(one_of(table.c.item_id, ids))):
        found[row.item_id].append(tuple(row)[1:])
    return found
