"""The background half of recording: a batch gets its vectors, and then the spam check by meaning."""

from memory_plugin.intake.spam import check
from memory_plugin.storage import embedding_queue
from memory_plugin.storage.sql.session import last_id
from memory_plugin.store import Store


async def index_batch(store: Store) -> int:
    """Returns the size of the batch, 0 when nothing waits. Raises `EmbedderError`."""
    async with store.indexer.busy:
        batch = await store.indexer.embed_batch()
        await check.check_meaning(store, batch)
    return len(batch)


async def catch_up(store: Store) -> None:
    """Index all that is in the store now, though more may keep coming."""
    last = await store.db.read(last_id)
    while await index_batch(store) and await store.db.read(embedding_queue.waits_up_to, last):
        pass
