"""Finds stored items by their keys, ids and slots, for a write that may repeat, edit or answer one."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, bindparam, null, select

from memory_plugin.model.items import Item, Status
from memory_plugin.storage.rows import ALIVE, SELECT_ITEMS, WITH_CONTENTS, decode_body, selected_item
from memory_plugin.storage.sql.prepared import Prepared, among, listed, one_of
from memory_plugin.storage.sql.schema import contents, items, tombstones
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import NewItem


class Stored(NamedTuple):
    id: int
    key: str | None
    author: str | None
    subject: str | None
    thread_id: str | None
    edited_at: float | None
    learning: int
    status: int = Status.VISIBLE
    at: float = 0.0
    body: bytes = b"{}"

    @classmethod
    def of(cls, new: NewItem) -> Self:
        return cls(*map(new.columns.__getitem__, cls._fields[:7]))

    @property
    def text(self) -> str:
        return str(decode_body(self.body).get("text", ""))

    @property
    def details(self) -> dict[str, Any]:
        return dict(decode_body(self.body).get("details", {}))


SELECT_STORED = (
    select(*items.c[Stored._fields[:-1]], contents.c.data)
    .select_from(WITH_CONTENTS)
    .where(items.c.chat_id == bindparam("chat"))
)
_WITH_KEYS = SELECT_STORED.where(among(items.c.key, "keys"))
_TOMBSTONES = select(*(tombstones.c.key if name == "key" else null() for name in Stored._fields)).where(
    tombstones.c.chat_id == bindparam("chat"), among(tombstones.c.key, "keys")
)
_BY_KEYS, _STORED_AND_ERASED = Prepared(_WITH_KEYS), Prepared(_WITH_KEYS.union_all(_TOMBSTONES))


def by_keys(tx: Transaction, chat_id: int, keys: Iterable[str]) -> dict[str, Stored]:
    return {row[1]: Stored(*row) for row in tx.rows(_BY_KEYS, chat=chat_id, keys=listed(keys))}


def stored_and_erased(
    tx: Transaction, chat_id: int, keys: Collection[str]
) -> tuple[dict[str, Stored], set[str]]:
    """`by_keys`, and the keys that have a tombstone. It is one query, as every message asks it."""
    rows = tx.rows(_STORED_AND_ERASED, chat=chat_id, keys=listed(keys)) if keys else ()
    stored = {row[1]: Stored(*row) for row in rows if row[0] is not None}
    return stored, {row[1] for row in rows if row[0] is None}


def by_id(tx: Transaction, item_id: int) -> Item | None:
    row = tx.execute(SELECT_ITEMS.where(items.c.id == item_id, ALIVE)).first()
    return selected_item(row) if row else None


def by_slots(tx: Transaction, chat_id: int, slots: Iterable[str]) -> dict[str, int]:
    return _slots(tx, chat_id, one_of(items.c.slot, slots))


def slots_under(tx: Transaction, chat_id: int, prefix: str) -> dict[str, int]:
    return _slots(tx, chat_id, items.c.slot.is_not(None) & items.c.slot.startswith(prefix))


def _slots(tx: Transaction, chat_id: int, condition: ColumnElement[bool]) -> dict[str, int]:
    held = select(items.c.slot, items.c.id).where(items.c.chat_id == chat_id)
    return dict(map(tuple, tx.execute(held.where(condition))))
