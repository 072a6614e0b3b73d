"""What a store holds, in the owner's view."""

from memory_plugin import Memory
from memory_plugin.model import privacy
from memory_plugin.storage import chats, reading
from memory_plugin.testing.embedder import FakeEmbedder


def fake_memory(settings=None, **options):
    return Memory(settings, embedder=FakeEmbedder(), **options)


async def stored(memory):
    return await memory.store.db.read(
        lambda tx: reading.find(tx, privacy.owners_view(chats.of_agent(tx, memory.agent_id)))
    )


async def texts(memory):
    return [item.text for item in await stored(memory)]
