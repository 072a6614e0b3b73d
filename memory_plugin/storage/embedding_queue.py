"""The items that wait for a vector, and which model made the stored ones."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import orjson
from sqlalchemy import Text, bindparam, cast, func, select, update

from memory_plugin.model.items import Item
from memory_plugin.providers import vectors
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage import chats, contents, writing
from memory_plugin.storage.rows import ALIVE, SELECT_ITEMS, selected_item
from memory_plugin.storage.sql import schema, state
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import UNLEARNT, items
from memory_plugin.storage.sql.session import Transaction

_EMBEDDER = "embedder"
_REPLACED_UP_TO = "vectors_replaced_up_to"
_BATCH = 96
_BATCH_CHARACTERS = 12_000  # a live message waits for one batch at most, so long texts make it smaller
_DROP_BATCH = 2000
_TEXT_TRAITS = 7  # the bits of `traits` that come from the text; the others come with the vector

_STORED_EMBEDDER = Prepared(select(cast(schema.state.c.value, Text)).where(schema.state.c.key == _EMBEDDER))
_WAITING = items.c.vector_id.is_(None), ALIVE
_NEXT = Prepared(SELECT_ITEMS.where(*_WAITING).order_by(items.c.at.desc()).limit(_BATCH))
_ANY_UP_TO = Prepared(select(items.c.id).where(*_WAITING, items.c.id + 0 <= bindparam("last")).limit(1))
_STILL_WAITING = Prepared(select(items.c.content_id).where(*_WAITING, among(items.c.id, "ids")))
_SET_VECTOR = Prepared(
    update(items)
    .where(items.c.id == bindparam("item"))
    .values(vector_id=bindparam("vector"), version=bindparam("tick"))
    .values(traits=items.c.traits.bitwise_and(_TEXT_TRAITS) + bindparam("added"))
)


class Embedded(NamedTuple):
    vectors: Vector
    traits: int = 0


def embedder(tx: Transaction) -> str | None:
    """None in a store that has never had a vector."""
    return next((str(orjson.loads(value)) for (value,) in tx.rows(_STORED_EMBEDDER)), None)


def is_comparable(tx: Transaction, version: str) -> bool:
    """Whether the stored vectors are this embedder's. If not, a read must go by words."""
    return embedder(tx) in (None, version)


def set_embedder(tx: Transaction, version: str, replacing: str | None) -> None:
    if embedder(tx) == replacing:
        state.put(tx, _EMBEDDER, version)


def replaced_up_to(tx: Transaction) -> int:
    """Items up to this id were in the store when its vectors were last dropped: they are not new arrivals."""
    return int(state.get(tx, _REPLACED_UP_TO, 0))


def backlog(tx: Transaction) -> dict[str, int]:
    counted = select(func.count()).select_from(items)
    stages = {"embedding": counted.where(_WAITING[0]), "learning": counted.where(UNLEARNT)}
    return {stage: tx.execute(query).scalar_one() for stage, query in stages.items()}


def waits_up_to(tx: Transaction, last: int) -> bool:
    return bool(tx.rows(_ANY_UP_TO, last=last))


def next_batch(tx: Transaction) -> list[Item]:
    """Newest first, so that live chats do not wait behind imported history."""
    batch = [selected_item(row) for row in tx.rows(_NEXT)]
    before = accumulate((len(item.text) for item in batch), initial=0)
    return [item for item, size in zip(batch, before, strict=False) if size < _BATCH_CHARACTERS]


def store(tx: Transaction, version: str, batch: Sequence[Item], made: Sequence[Embedded]) -> None:
    """Items that were erased, edited or embedded meanwhile are left out."""
    if embedder(tx) != version:
        return
    unchanged = {revision for (revision,) in tx.rows(_STILL_WAITING, ids=listed(item.id for item in batch))}
    kept = [
        (item, embedded) for item, embedded in zip(batch, made, strict=True) if item.revision in unchanged
    ]
    set_vectors(tx, {item.id: embedded for item, embedded in kept})
    chats.mark_changed(tx, {item.chat_id for item, _ in kept})


def set_vectors(tx: Transaction, made: Mapping[int, Embedded]) -> None:
    blobs = {item_id: blob for item_id, each in made.items() if (blob := vectors.pack(each.vectors))}
    stored = dict(zip(blobs, contents.append(tx, ((blob, b"") for blob in blobs.values())), strict=True))
    rows = [
        {"item": item_id, "vector": stored.get(item_id, 0), "added": each.traits, "tick": tx.tick}
        for item_id, each in made.items()
    ]
    tx.run_many(_SET_VECTOR, rows)


def begin_dropping(tx: Transaction) -> None:
    state.put(tx, _EMBEDDER, "")  # no model's, should the dropping be interrupted
    state.put(tx, _REPLACED_UP_TO, tx.last_id)


def drop_batch(tx: Transaction, after: int) -> int | None:
    """Drop the vectors of the next items by id. Returns where to go on, or None at the end."""
    following = select(*items.c["id", "chat_id", "vector_id", "archived"]).where(items.c.id > after, ALIVE)
    rows = tx.execute(following.order_by(items.c.id).limit(_DROP_BATCH)).all()
    writing.mark_stale(tx, ((row.chat_id, row.id) for row in rows if row.archived))
    contents.erase(tx, (row.vector_id for row in rows))
    writing.change(tx, [row.id for row in rows], vector_id=None, archived=False)
    return rows[-1].id if rows else None
