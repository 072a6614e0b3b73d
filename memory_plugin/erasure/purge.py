"""The second step of every erasure: the rows that were marked as deleted leave every file."""

from memory_plugin.storage import contents, removal
from memory_plugin.storage.sql import files, state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_PURGING = "purging"  # the last write that deleted rows, until the log that still holds them is emptied


async def purge(store: Store) -> None:
    """Finish every erasure that was begun: when this returns, no file holds a deleted item's bytes."""
    db = store.db
    while await db.write(_purge_batch):
        pass
    purged_at = await db.read(state.get, _PURGING)
    await db.read(store.working_memory.drop_outdated)
    if await db.read(state.get, contents.COMPACTING):
        await db.bare(contents.compact)
        await db.write(state.put, contents.COMPACTING, None)
    await db.empty_log()
    if purged_at:
        await db.write(_end_purge, purged_at)
    await store.chroma.drop_stale()


async def compact(store: Store) -> None:
    """Give back the space of erased items, once it is much."""
    has_room = store.settings.database_url or files.has_room_to_compact(store.settings.data_dir)
    if has_room and await store.db.read(contents.is_wasteful):
        await store.db.write(contents.drop_erased)
    await purge(store)


def is_due(tx: Transaction) -> bool:
    return removal.any_deleted(tx) or any(state.get(tx, key) for key in (_PURGING, contents.COMPACTING))


def _purge_batch(tx: Transaction) -> int:
    if purged := removal.purge(tx):
        state.put(tx, _PURGING, tx.tick)
    return purged


def _end_purge(tx: Transaction, purged_at: int) -> None:
    if state.get(tx, _PURGING) == purged_at:
        state.put(tx, _PURGING, None)
