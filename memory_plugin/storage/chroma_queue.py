"""The database's record of what Chroma holds, is owed, and must drop."""

from typing import Any
from uuid import uuid4

from sqlalchemy import Select, delete, func, select, true, update

from memory_plugin.model.limits import WORKING_SIZE
from memory_plugin.storage.rows import ALIVE
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.prepared import among, listed
from memory_plugin.storage.sql.schema import UNARCHIVED, chats, contents, items, stale_vectors
from memory_plugin.storage.sql.session import Transaction

_WRITING = "chroma_writing"  # the chat being written to; left behind, it tells of a crash
_PREFIX = "chroma_prefix"
_CHECKSUMS = "chroma_checksums"
_STAY_BEHIND = 750  # archiving runs ahead of need, so that it comes in batches
BATCH = 1000
_OWE_AGAIN_BATCH = 5000


def prefix(tx: Transaction) -> str:
    """Starts this store's collection names, as stores may share a server."""
    if (found := state.get(tx, _PREFIX)) is None:
        state.put(tx, _PREFIX, found := f"memory-{uuid4().hex[:8]}-")
    return str(found)


def large_chats(tx: Transaction, changed_after: int = -1) -> dict[int, int]:
    """The version of each chat that has outgrown working memory."""
    chosen = select(chats.c.id, chats.c.version).where(
        chats.c.length >= WORKING_SIZE, chats.c.version > changed_after
    )
    return {chat.id: chat.version for chat in tx.execute(chosen)}


def known_chats(tx: Transaction) -> set[int]:
    """Those that may have a collection."""
    return {*large_chats(tx), *tx.execute(select(stale_vectors.c.chat_id).distinct()).scalars()}


def is_due(tx: Transaction, chat_id: int) -> bool:
    """Whether a vector has left working memory, and is not in Chroma."""
    edge = _time_of(tx, chat_id, WORKING_SIZE)
    return edge is not None and tx.execute(_owed(chat_id, edge).limit(1)).first() is not None


def take_batch(tx: Transaction, chat_id: int) -> dict[int, bytes]:
    """Vectors to add. They count as archived from now on, so an erasure in the meantime removes them too."""
    if (edge := _time_of(tx, chat_id, _STAY_BEHIND)) is None:
        return {}
    queued = select(stale_vectors.c.item_id).where(stale_vectors.c.chat_id == chat_id)
    owed = _owed(chat_id, edge).where(items.c.id.not_in(queued))  # an edited item's old vector goes first
    with_data = owed.add_columns(contents.c.data).join(contents, contents.c.id == items.c.vector_id)
    batch = {row.id: row.data for row in tx.execute(with_data.order_by(items.c.at.desc()).limit(BATCH))}
    if batch:
        tx.execute(
            update(items).where(among(items.c.id, "ids")).values(archived=True), {"ids": listed(batch)}
        )
        begin_writing(tx, chat_id)
    return batch


def any_stale(tx: Transaction) -> bool:
    return tx.execute(select(stale_vectors).limit(1)).first() is not None


def stale(tx: Transaction) -> dict[int, list[int]]:
    by_chat: dict[int, list[int]] = {}
    for row in tx.execute(select(stale_vectors)):
        by_chat.setdefault(row.chat_id, []).append(row.item_id)
    return by_chat


def clear_stale(tx: Transaction, chat_id: int, item_ids: list[int]) -> None:
    chosen = stale_vectors.c.chat_id == chat_id, among(stale_vectors.c.item_id, "ids")
    tx.execute(delete(stale_vectors).where(*chosen), {"ids": listed(item_ids)})


def expected_count(tx: Transaction, chat_id: int) -> int:
    """How many vectors the chat's collection should hold."""
    archived = select(func.count()).where(items.c.chat_id == chat_id, items.c.archived == true())
    queued = select(func.count()).where(stale_vectors.c.chat_id == chat_id)
    return int(tx.execute(archived).scalar_one() + tx.execute(queued).scalar_one())


def owe_again(tx: Transaction, chat_id: int, position: int) -> int | None:
    """The chat's collection is gone. Handles a batch of items, and returns where the next one begins."""
    following = position + _OWE_AGAIN_BATCH
    batch = items.c.chat_id == chat_id, items.c.position >= position, items.c.position < following
    tx.execute(update(items).where(*batch, items.c.archived == true()).values(archived=False))
    if following < (tx.execute(select(chats.c.length).where(chats.c.id == chat_id)).scalar() or 0):
        return following
    tx.execute(delete(stale_vectors).where(stale_vectors.c.chat_id == chat_id))
    return None


def checksums(tx: Transaction) -> dict[str, int]:
    return dict(state.get(tx, _CHECKSUMS, {}))


def keep_checksums(tx: Transaction, of_indexes: dict[str, int]) -> None:
    state.put(tx, _CHECKSUMS, of_indexes)


def begin_writing(tx: Transaction, chat_id: int) -> None:
    state.put(tx, _WRITING, chat_id)


def end_writing(tx: Transaction) -> None:
    state.put(tx, _WRITING, None)


def interrupted(tx: Transaction) -> set[int]:
    return {state.get(tx, _WRITING)} - {None}


def _time_of(tx: Transaction, chat_id: int, newest: int) -> float | None:
    by_time = select(items.c.at).where(items.c.chat_id == chat_id).order_by(items.c.at.desc())
    return tx.execute(by_time.offset(newest - 1).limit(1)).scalar()


def _owed(chat_id: int, edge: float) -> Select[Any]:
    return select(items.c.id).where(items.c.chat_id == chat_id, UNARCHIVED, items.c.at <= edge, ALIVE)
