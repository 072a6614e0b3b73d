"""Finds stored items by their keys, ids and slots, for a write that may repeat, edit or answer one."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, bindparam, select

from memory_plugin.model.items import Item, Status
from memory_plugin.storage.rows import ALIVE, SELECT_ITEMS, WITH_CONTENTS, decode_body, selected_item
from memory_plugin.storage.sql.prepared import Prepared, among, listed, one_of
from memory_plugin.storage.sql.schema import contents, items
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
_BY_KEYS = Prepared(SELECT_STORED.where(among(items.c.key, "keys")))


def by_keys(tx: Transaction, chat_id: int, keys: Iterable[str]) -> dict[str, Stored]:
    return {row[1]: Stored(*row) for row in tx.rows(_BY_KEYS, chat=chat_id, keys=listed(keys))}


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
