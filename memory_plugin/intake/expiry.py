"""Erasure by the clock: disappearing messages, retention, and groups that removed the bot."""

from sqlalchemy import ColumnElement, select

from memory_plugin.intake.erasure import erase_chat
from memory_plugin.items import Status
from memory_plugin.storage import removal
from memory_plugin.storage.schema import chats, items
from memory_plugin.storage.session import Transaction
from memory_plugin.storage.store import Store

_BATCH = 2000


async def erase_expired(store: Store) -> None:
    """Reads skip an expired item from the moment it expires; this takes its bytes. It also ends any erasure
    that a crash or an edit left unfinished."""
    while await store.db.read(lambda tx: _first(tx, items.c.expires_at <= tx.now)):
        await store.db.write(lambda tx: _erase_first(tx, items.c.expires_at <= tx.now))
    if await store.db.read(removal.any_doomed):
        await store.purge()


async def apply_retention(store: Store) -> None:
    for chat_id in await store.db.read(_abandoned):
        await store.db.write(erase_chat, chat_id, store.clock())
    for chat_id, cutoff in await store.db.read(_cutoffs):
        too_old = items.c.chat_id == chat_id, items.c.at < cutoff
        while await store.db.read(_first, *too_old):
            await store.db.write(_erase_first, *too_old)
    await erase_expired(store)


def _abandoned(tx: Transaction) -> list[int]:
    return list(tx.execute(select(chats.c.id).where(chats.c.erase_at <= tx.now)).scalars())


def _cutoffs(tx: Transaction) -> list[tuple[int, float]]:
    limited = tx.execute(select(chats.c.id, chats.c.retention).where(chats.c.retention > 0))
    return [(chat_id, tx.now - retention) for chat_id, retention in limited]


def _first(tx: Transaction, *conditions: ColumnElement[bool]) -> list[int]:
    chosen = select(items.c.id).where(*conditions, items.c.status != int(Status.DOOMED))
    return list(tx.execute(chosen.limit(_BATCH)).scalars())


def _erase_first(tx: Transaction, *conditions: ColumnElement[bool]) -> None:
    removal.erase(tx, items.c.id.in_(_first(tx, *conditions)))
