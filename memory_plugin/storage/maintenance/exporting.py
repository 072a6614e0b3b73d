"""Whole rows for the owner's export, a page at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Column, Table, or_, select

from memory_plugin.model.items import Chat
from memory_plugin.storage.chats import SELECT_CHATS
from memory_plugin.storage.rows import ALIVE, WITH_CONTENTS, decode_body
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


def rows_of(tx: Transaction, column: Column[int], ids: Collection[int]) -> Iterator[dict[str, Any]]:
    for row in tx.execute(select(column.table).where(one_of(column, list(ids)))).mappings():
        yield dict(row)


def whole_items(tx: Transaction, chat_ids: Collection[int]) -> Iterator[dict[str, Any]]:
    """In order of arrival, each with its text, details, sources and votes."""
    alive = (
        one_of(items.c.chat_id + 0, list(chat_ids)),
        ALIVE,
        or_(items.c.expires_at.is_(None), items.c.expires_at > tx.now),
    )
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


def chats_of(tx: Transaction, agent: str, person: str) -> list[Chat]:
    """Where a person has been, or something was learnt about them."""
    theirs = select(members.c.chat_id).where(members.c.person == person)
    about = select(items.c.id).where(
        items.c.chat_id == chats.c.id, items.c.subject == person, items.c.key.is_(None)
    )
    chosen = SELECT_CHATS.where(chats.c.agent == agent, or_(chats.c.id.in_(theirs), about.exists()))
    return [Chat._make(row) for row in tx.execute(chosen)]


def _by_item(tx: Transaction, table: Table, ids: list[int]) -> dict[int, list[tuple[Any, ...]]]:
    found = defaultdict[int, list[tuple[Any, ...]]](list)
    for row in tx.execute(select(table).where(one_of(table.c.item_id, ids))):
        found[row.item_id].append(tuple(row)[1:])
    return found
