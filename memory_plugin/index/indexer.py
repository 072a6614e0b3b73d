"""Gives every item its vector. The backlog is the rows that have none, so a restart loses nothing."""

from memory_plugin.index import intents
from memory_plugin.model.concurrency import LoopLock
from memory_plugin.model.items import Item
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.storage import embedding_queue as queue
from memory_plugin.storage.embedding_queue import Embedded
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.leadership import Leadership


class Indexer:
    busy = LoopLock()

    def __init__(self, db: Database, embeddings: Embeddings, leadership: Leadership) -> None:
        self._db, self._embeddings, self._leadership = db, embeddings, leadership

    async def embed_batch(self) -> list[Item]:
        """Embed the next batch and return it. Hold `busy` meanwhile. Raises `EmbedderError`."""
        if await self._embeddings.model() is None or not await self._adopt_our_model():
            return []
        classifier = await intents.classifier(self._embeddings)
        if batch := await self._db.read(queue.next_batch):
            matrices = await self._embeddings.embed_passages([item.text for item in batch])
            made = [
                Embedded(rows, classifier.read(item.text, rows[0]).traits)
                for item, rows in zip(batch, matrices, strict=True)
            ]
            await self._db.write(queue.store, self._embeddings.version, batch, made)
        return batch

    async def drop_vectors(self) -> None:
        """Forget every vector, so that all are made again."""
        await self._db.write(queue.begin_dropping)
        after: int | None = 0
        while after is not None:
            after = await self._db.write(queue.drop_batch, after)
        await self._db.write(queue.set_embedder, self._embeddings.version, "")

    async def _adopt_our_model(self) -> bool:
        """Only the leader replaces another model's vectors, or two processes would undo each other's work."""
        stored = await self._db.read(queue.embedder)
        if stored is None:
            await self._db.write(queue.set_embedder, self._embeddings.version, None)
        elif stored != self._embeddings.version:
            if not await self._leadership.take():
                return False
            await self.drop_vectors()
        return True
