"""Every way that there is to read. A new one joins the leak and erasure properties by being added here."""

from memory_plugin.storage import reading


async def everything_read(memory, identity, query):
    reader = memory.reader(identity)
    context = await memory.context(
        identity, query, budget=100_000, recent_limit=100, memory_limit=100, involved_users=["1", "2", "3"]
    )
    hits = await memory.search(identity, query, limit=100)
    granted = await memory.store.db.read(lambda tx: reading.find(tx, reading.audience(tx, reader).grants))
    return repr([context.formatted, context.items, [hit.item for hit in hits], granted])
