"""Erasure by the clock: disappearing messages, retention, and groups that removed the bot."""

from sqlalchemy import ColumnElement, select

from memory_plugin.erasure.eraser import erase_chat
from memory_plugin.erasure.purge import is_due, purge
from memory_plugin.storage import removal
from memory_plugin.storage.rows import ALIVE
from memory_plugin.storage.sql.schema import chats, items
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_BATCH = 2000


async def erase_expired(store: Store) -> None:
    """Reads skip an expired item from the moment it expires; this takes its bytes. It also ends any erasure
    that a crash or an edit left unfinished."""
    await _erase_all(store, items.c.expires_at <= store.erasure_clock())
    if await store.db.read(is_due):
        await purge(store)


async def apply_retention(store: Store) -> None:
    now = store.erasure_clock()
    while await store.db.read(_abandoned, now):
        await store.db.write(_erase_abandoned, now)
    for chat_id, cutoff in await store.db.read(_cutoffs, now):
        await _erase_all(store, items.c.chat_id == chat_id, items.c.at < cutoff)
    await erase_expired(store)


async def _erase_all(store: Store, *conditions: ColumnElement[bool]) -> None:
    while await store.db.read(_first, *conditions):
        await store.db.write(_erase_first, *conditions)


def _abandoned(tx: Transaction, now: float) -> int | None:
    return tx.execute(select(chats.c.id).where(chats.c.erase_at <= now).limit(1)).scalar()


def _erase_abandoned(tx: Transaction, now: float) -> None:
    if chat_id := _abandoned(tx, now):  # the bot may have been added again since the look
        erase_chat(tx, chat_id, now)


def _cutoffs(tx: Transaction, now: float) -> list[tuple[int, float]]:
    limited = tx.execute(select(chats.c.id, chats.c.retention).where(chats.c.retention > 0))
    return [(chat.id, now - chat.retention) for chat in limited]


def _first(tx: Transaction, *conditions: ColumnElement[bool]) -> list[int]:
    chosen = select(items.c.id).where(*conditions, ALIVE)
    return list(tx.execute(chosen.limit(_BATCH)).scalars())


def _erase_first(tx: Transaction, *conditions: ColumnElement[bool]) -> None:
    removal.erase(tx, items.c.id.in_(_first(tx, *conditions)))
