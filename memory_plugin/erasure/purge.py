"""The second step of every erasure: the rows that were marked as deleted leave every file."""

from memory_plugin.erasure import resemblance
from memory_plugin.storage import contents, erasing, removal
from memory_plugin.storage.sql import files, state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store


async def purge(store: Store) -> int:
    """Finish every erasure that was begun: when this returns, no file holds a deleted item's bytes.

    Returns how many more items went because their meaning resembles a deleted one.
    """
    db, more = store.db, 0
    while True:
        waiting = await db.read(erasing.waiting_comparisons)
        if waiting.pairs:
            more += await db.write(
                erasing.settle_comparisons, waiting.pairs, await resemblance.alike(store, waiting)
            )
        elif not await db.write(lambda tx: erasing.any_comparison(tx) or removal.purge(tx)):
            break
    purged_at = await db.read(state.get, removal.PURGING)
    await db.read(store.working_memory.drop_outdated)
    if await db.read(state.get, contents.COMPACTING):
        await db.bare(contents.compact)
        await db.write(state.put, contents.COMPACTING, None)
    await db.empty_log()
    if purged_at:
        await db.write(_end_purge, purged_at)
    await store.chroma.drop_stale()
    return more


async def purge_if_due(store: Store) -> None:
    if await store.db.read(is_due):
        await purge(store)


async def compact(store: Store) -> None:
    """Give back the space of erased items, once it is much."""
    has_room = store.settings.database_url or files.has_room_to_compact(store.settings.data_dir)
    if has_room and await store.db.read(contents.is_wasteful):
        await store.db.write(contents.drop_erased)
    await purge(store)


def is_due(tx: Transaction) -> bool:
    return removal.any_deleted(tx) or any(
        state.get(tx, key) for key in (removal.PURGING, contents.COMPACTING)
    )


def _end_purge(tx: Transaction, purged_at: int) -> None:
    if state.get(tx, removal.PURGING) == purged_at:
        state.put(tx, removal.PURGING, None)
