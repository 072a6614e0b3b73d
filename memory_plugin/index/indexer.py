"""Gives every item its vector. The backlog is the rows that have none, so a restart loses nothing."""

import asyncio
from collections.abc import Sequence

from sqlalchemy import bindparam, func, select, update

from memory_plugin.model.items import Item
from memory_plugin.providers import vectors
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage import chats, contents, writing
from memory_plugin.storage.rows import ALIVE, SELECT_ITEMS, selected_item
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.leadership import Leadership
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import UNLEARNT, items
from memory_plugin.storage.sql.session import Transaction

EMBEDDER_KEY = "embedder"
_BATCH = 128
_HURRIED_BATCH = 512
_LIVE_SECONDS = 3600
_DROP_BATCH = 2000

_WAITING = items.c.vector_id.is_(None), ALIVE
# Newest first, so that live chats do not wait behind imported history.
_NEXT = Prepared(SELECT_ITEMS.where(*_WAITING).order_by(items.c.at.desc()).limit(bindparam("most")))
_ANY_UP_TO = Prepared(select(items.c.id).where(*_WAITING, items.c.id + 0 <= bindparam("last")).limit(1))
_STILL_WAITING = Prepared(select(items.c.content_id).where(*_WAITING, among(items.c.id, "ids")))
_SET_VECTOR = Prepared(
    update(items)
    .where(items.c.id == bindparam("item"))
    .values(vector_id=bindparam("vector"), version=bindparam("tick"))
)


class Indexer:
    def __init__(self, db: Database, embeddings: Embeddings, leadership: Leadership) -> None:
        self._db, self._embeddings, self._leadership = db, embeddings, leadership
        self.busy = asyncio.Lock()
        self._same_model: bool | None = None  # whether the stored vectors are our embedder's

    async def query_vector(self, text: str) -> Vector | None:
        if self._same_model is None:
            await self._compare_models()
        return await self._embeddings.query(text) if self._same_model else None

    async def embed_batch(self) -> list[Item]:
        """Embed the next batch and return it. Hold `busy` meanwhile. Raises `EmbedderError`."""
        if await self._embeddings.model() is None or not await self._adopt_our_model():
            return []
        if batch := await self._db.read(_next_batch):
            texts, authors = [item.text for item in batch], [item.name for item in batch]
            matrix = await self._embeddings.embed(texts, authors, hurry=len(batch) > _BATCH)
            await self._db.write(_store, self._embeddings.name, batch, matrix)
        return batch

    async def drop_vectors(self) -> None:
        """Forget every vector, so that all are made again."""
        self._same_model = False
        await self._db.write(state.put, EMBEDDER_KEY, "")  # no model's, should this be interrupted
        after: int | None = 0
        while after is not None:
            after = await self._db.write(_drop_batch, after)
        await self._db.write(state.put, EMBEDDER_KEY, self._embeddings.name)
        self._same_model = True

    def reset(self) -> None:
        self.busy, self._same_model = asyncio.Lock(), None

    async def _compare_models(self) -> str | None:
        stored: str | None = await self._db.read(state.get, EMBEDDER_KEY)
        self._same_model = stored in (None, self._embeddings.name)
        return stored

    async def _adopt_our_model(self) -> bool:
        """Only the leader replaces another model's vectors, or two processes would undo each other's work."""
        stored = await self._compare_models()
        if stored is None:
            await self._db.write(_claim, self._embeddings.name)
        elif not self._same_model and await self._leadership.take():
            await self.drop_vectors()
        return bool(self._same_model)


def backlog(tx: Transaction) -> dict[str, int]:
    counted = select(func.count()).select_from(items)
    stages = {"embedding": counted.where(_WAITING[0]), "learning": counted.where(UNLEARNT)}
    return {stage: tx.execute(query).scalar_one() for stage, query in stages.items()}


def set_vectors(tx: Transaction, item_ids: Sequence[int], matrix: Vector) -> None:
    packed = {
        item_id: data for item_id, row in zip(item_ids, matrix, strict=True) if (data := vectors.pack(row))
    }
    stored = dict(zip(packed, contents.append(tx, ((data, b"") for data in packed.values())), strict=True))
    tx.run_many(
        _SET_VECTOR, [{"item": each, "vector": stored.get(each, 0), "tick": tx.tick} for each in item_ids]
    )


def waits_up_to(tx: Transaction, last: int) -> bool:
    return bool(tx.rows(_ANY_UP_TO, last=last))


def _claim(tx: Transaction, model: str) -> None:
    state.put(tx, EMBEDDER_KEY, state.get(tx, EMBEDDER_KEY, model))


def _next_batch(tx: Transaction) -> list[Item]:
    """A larger one, to be hurried, where live talk outruns the embedder. History can wait."""
    batch = [selected_item(row) for row in tx.rows(_NEXT, most=_BATCH)]
    if len(batch) == _BATCH and batch[-1].at.timestamp() > tx.now - _LIVE_SECONDS:
        return [selected_item(row) for row in tx.rows(_NEXT, most=_HURRIED_BATCH)]
    return batch


def _store(tx: Transaction, model: str, batch: Sequence[Item], matrix: Vector) -> list[int]:
    """Returns the places in the batch of the items that were not erased, edited or embedded meanwhile."""
    if state.get(tx, EMBEDDER_KEY) != model:
        return []
    unchanged = {revision for (revision,) in tx.rows(_STILL_WAITING, ids=listed(item.id for item in batch))}
    kept = [index for index, item in enumerate(batch) if item.revision in unchanged]
    set_vectors(tx, [batch[index].id for index in kept], matrix[kept])
    chats.mark_changed(tx, {batch[index].chat_id for index in kept})
    return kept


def _drop_batch(tx: Transaction, after: int) -> int | None:
    following = select(*items.c["id", "chat_id", "vector_id", "archived"]).where(items.c.id > after, ALIVE)
    rows = tx.execute(following.order_by(items.c.id).limit(_DROP_BATCH)).all()
    writing.mark_stale(tx, ((row.chat_id, row.id) for row in rows if row.archived))
    contents.erase(tx, (row.vector_id for row in rows))
    writing.change(tx, [row.id for row in rows], vector_id=None, archived=False)
    return rows[-1].id if rows else None
