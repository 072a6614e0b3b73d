"""Large stores, built quickly: real texts, with vectors blended from a sample of real ones."""

from itertools import islice

import numpy as np

from benchmarks import data
from memory_plugin.intake import admission, indexing
from memory_plugin.intake.message import Message
from memory_plugin.providers import vectors
from memory_plugin.storage import chats, embedding_queue, writing

_SAMPLE = 3000
_BATCH = 2000


class Builder:
    def __init__(self, messages):
        self.messages = messages
        self._sample = None
        self._random = np.random.default_rng(0)

    async def add(self, memory, chat, messages, *, seat=data.identity):
        """Store `messages` in `chat`, with vectors. `flush` then fills Chroma."""
        if self._sample is None:
            sample = self.messages[:_SAMPLE]
            matrix = await memory.store.embeddings.embed([each.text for each in sample])
            self._sample = matrix[matrix.any(axis=1)]
        await indexing.index_batch(memory.store)  # names the embedder in a new store
        remaining = iter(messages)
        while batch := list(islice(remaining, _BATCH)):
            await memory.store.db.write(
                self._add, memory, [(seat(chat, each.author), each) for each in batch]
            )

    def _add(self, tx, memory, batch):
        home = chats.ensure(tx, memory.agent_id, batch[0][0])
        for person in {who.person for who, _ in batch}:
            chats.ensure_member(tx, home.id, person)
        said = ((Message(identity=who, text=each.text, sent_at=each.time), each.id) for who, each in batch)
        ids = writing.add(
            tx, home.id, [admission.new_item(home, message, key, tx.now) for message, key in said]
        )
        first, second = self._sample[self._random.integers(len(self._sample), size=(2, len(ids)))]
        blended = map(embedding_queue.Embedded, vectors.normalised(first + second / 2))
        embedding_queue.set_vectors(tx, dict(zip(ids, blended, strict=True)))
