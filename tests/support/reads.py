"""Every way that there is to read. A new one joins the leak and erasure properties by being added here."""

from memory_plugin.history import export_person
from memory_plugin.storage import audiences, quoting, reading
from tests.commands.world import everything_shown


async def everything_read(memory, identity, query, *, commands=False):
    reader = memory.reader(identity)
    context = await memory.context(
        identity, query, budget=100_000, recent_limit=100, memory_limit=100, involved_users=["1", "2", "3"]
    )
    hits = await memory.search(identity, query, limit=100)
    granted = await memory.store.db.read(lambda tx: reading.find(tx, audiences.of(tx, reader).grants))
    by_id = await memory.store.db.read(
        lambda tx: [quoting.message(tx, reader, str(key)) for key in range(1, 25, 3)]
    )
    read = [context.formatted, context.items, [hit.item for hit in hits], granted, by_id]
    read += (
        (await memory.preload(identity)).items,
        [hit.item for hit in await memory.recall.working_set(reader, query, 64)],
    )
    if identity.chat:
        read.append(await export_person(memory.store, reader))
    if commands:
        read.append(await everything_shown(memory, identity, query))
    return repr(read)
