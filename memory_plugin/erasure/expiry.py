"""Erasure by the clock: disappearing messages, retention, and chats that removed the bot."""

from memory_plugin.erasure import purge
from memory_plugin.storage import chat_events, erasing
from memory_plugin.storage.removal import Reach
from memory_plugin.store import Store


async def erase_expired(store: Store) -> None:
    """Reads skip an expired item from the moment it expires; this takes its bytes. It also ends any erasure
    that a crash or an edit left unfinished."""
    while ids := await store.db.read(erasing.expired, store.erasure_clock()):
        await store.db.write(erasing.erase_ids, ids, Reach.EXPIRED)
    await purge.purge_if_due(store)


async def apply_retention(store: Store) -> None:
    db, now = store.db, store.erasure_clock()
    for chat_id in await db.read(chat_events.abandoned_with_nobody_to_ask, now):
        await db.write(erasing.erase_abandoned, chat_id, now)
    for chat_id, retention in await db.read(erasing.retentions):
        while ids := await db.read(erasing.older_than, chat_id, now - retention):
            await db.write(erasing.erase_ids, ids, Reach.EXPIRED)
    await erase_expired(store)
