"""The database's record of what Chroma holds, is owed, and must drop."""

from itertools import accumulate
from typing import NamedTuple
from uuid import uuid4

from sqlalchemy import ColumnElement, and_, bindparam, delete, func, or_, select, true, update

from memory_plugin.model.limits import WORKING_SIZE
from memory_plugin.providers.vectors import passages_of
from memory_plugin.storage.rows import ALIVE
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.prepared import Prepared, one_of
from memory_plugin.storage.sql.schema import UNARCHIVED, chats, contents, items, stale_vectors
from memory_plugin.storage.sql.session import Transaction

_PREFIX = "chroma_prefix"
_CHECKSUMS = "chroma_checksums"
_STAY_BEHIND = 750  # items; adding runs ahead of need, so that it comes in batches
_BATCH_SIZE = 1000  # vectors
_OWE_AGAIN_BATCH = 5000


class LargeChat(NamedTuple):
    id: int
    version: int
    length: int


def _owed(newest: int) -> tuple[ColumnElement[bool], ...]:
    """The chat's vectors that are not in Chroma, from its `newest`th item back."""
    other = items.alias()
    by_time = select(other.c.at).where(other.c.chat_id == bindparam("chat")).order_by(other.c.at.desc())
    edge = by_time.offset(newest - 1).limit(1).scalar_subquery()
    return and_(items.c.chat_id == bindparam("chat"), UNARCHIVED), items.c.at <= edge, ALIVE


_QUEUED = select(stale_vectors.c.item_id).where(stale_vectors.c.chat_id == bindparam("chat"))
_BEHIND = Prepared(select(or_(select(items.c.id).where(*_owed(WORKING_SIZE)).exists(), _QUEUED.exists())))
_BATCH = Prepared(
    select(items.c.id, contents.c.data)
    .join_from(items, contents, contents.c.id == items.c.vector_id)
    .where(*_owed(_STAY_BEHIND), items.c.id.not_in(_QUEUED))  # an edited item's old vector goes first
    .order_by(items.c.at.desc())
    .limit(_BATCH_SIZE)
)
_LARGE = Prepared(
    select(*chats.c["id", "version", "length"])
    .where(chats.c.length >= WORKING_SIZE, chats.c.version > bindparam("seen"))
    .order_by(chats.c.version.desc())
)


def prefix(tx: Transaction) -> str:
    """Starts this store's collection names, as stores may share a server."""
    if (found := state.get(tx, _PREFIX)) is None:
        state.put(tx, _PREFIX, found := f"memory-{uuid4().hex[:8]}-")
    return str(found)


def large_chats(tx: Transaction, changed_after: int = -1) -> list[LargeChat]:
    """Those that have outgrown working memory, the latest changed first."""
    return list(map(LargeChat._make, tx.rows(_LARGE, seen=changed_after)))


def known_chats(tx: Transaction) -> set[int]:
    """Those that may have a collection."""
    queued = tx.execute(select(stale_vectors.c.chat_id).distinct()).scalars()
    return {*(chat.id for chat in large_chats(tx)), *queued}


def is_behind(tx: Transaction, chat_id: int) -> bool:
    """Whether a vector has left working memory and is not in Chroma, or one there is out of date."""
    return bool(tx.rows(_BEHIND, chat=chat_id)[0][0])


def take_batch(tx: Transaction, chat_id: int) -> dict[int, bytes]:
    """Vectors to add. They count as archived from now on, so an erasure in the meantime removes them too."""
    rows = tx.rows(_BATCH, chat=chat_id)
    before = accumulate((1 + len(passages_of(blob)) for _, blob in rows), initial=0)
    batch = {
        item_id: blob for (item_id, blob), count in zip(rows, before, strict=False) if count < _BATCH_SIZE
    }
    tx.execute(update(items).where(one_of(items.c.id, batch)).values(archived=True))
    return batch


def any_stale(tx: Transaction) -> bool:
    return tx.execute(select(stale_vectors).limit(1)).first() is not None


def stale(tx: Transaction) -> dict[int, list[int]]:
    by_chat: dict[int, list[int]] = {}
    for row in tx.execute(select(stale_vectors)):
        by_chat.setdefault(row.chat_id, []).append(row.item_id)
    return by_chat


def clear_stale(tx: Transaction, chat_id: int, item_ids: list[int]) -> None:
    chosen = stale_vectors.c.chat_id == chat_id, one_of(stale_vectors.c.item_id, item_ids)
    tx.execute(delete(stale_vectors).where(*chosen))


def expected_count(tx: Transaction, chat_id: int) -> int:
    """How many items the chat's collection should hold."""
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
