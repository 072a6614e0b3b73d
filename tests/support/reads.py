"""Every way that there is to read. A new one joins the leak and erasure properties by being added here."""

from memory_plugin.storage import audiences, reading
from tests.commands.world import everything_shown

PEOPLE = ["1", "2", "3"]


async def everything_read(memory, identity, query, *, commands=False):
    reader, tools = memory.reader(identity), memory.tools(identity)
    context = await memory.context(
        identity, query, budget=100_000, recent_limit=100, memory_limit=100, involved_users=PEOPLE
    )
    read = [
        context.formatted,
        context.items,
        context.as_messages()[:-1],
        [hit.item for hit in await memory.search(identity, query, limit=100)],
        [hit.item for hit in await memory.recall.working_set(reader, query, 64)],
        await memory.store.db.read(lambda tx: reading.find(tx, audiences.of(tx, reader).grants)),
        [await memory.browse.message(identity, str(key)) for key in range(1, 25, 6)],
        (await memory.preload(identity)).items,
        await memory.messages(identity),
        [await memory.facts(identity, person) for person in PEOPLE],
        [
            hit.item
            for hit in await memory.search(identity, query, limit=100, author="1", kinds=["message", "fact"])
        ],
        await memory.who_knows(identity, "stamps"),
        await tools.call("search_memory", {"query": query, "limit": 50}),
        await tools.call("read_messages", {"limit": 200}),
    ]
    if identity.chat:
        read += await memory.history.export_person(identity), await memory.learning.group_notes(identity)
    if commands:
        read += await memory.digest(identity), await everything_shown(memory, identity, query)
    return repr(read)
