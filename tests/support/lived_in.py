"""A store with something of everything in it, and the contexts that it gives."""

from datetime import UTC, datetime, timedelta

from memory_plugin import PlatformIdentity
from tests.support.people import ann, ann_dm, ann_elsewhere, bob, bob_dm

START = datetime(2026, 3, 1, tzinfo=UTC)
cy = PlatformIdentity.in_group("telegram", "3", "-100", "Cy")
QUERIES = ("where is the rope", "what does Ann do for work", "refund policy", "who knows about the passport")


async def lived_in(memory):
    lines = [
        (ann, "The rope is in locker 47"),
        (bob, "I moved to Lisbon for the surfing"),
        (cy, "My passport number is quetzal"),
        (ann_dm, "I am allergic to peanuts"),
        (bob_dm, "I am planning a surprise party"),
        (ann_elsewhere, "Our choir rehearses on Thursdays"),
        (bob, "Thanks, I will fetch the rope"),
    ]
    for number, (who, text) in enumerate(lines, 1):
        at, parent = START + timedelta(minutes=number), "1" if number == 7 else None
        await memory.record(who, text, message_id=str(number), sent_at=at, reply_to=parent)
    await memory.remember(ann_dm, "I audit Solidity contracts", category="expertise", shareable=True)
    await memory.set_sharing(ann_dm, True)
    context = await memory.context(bob, "where is the rope")
    await memory.record_reply(bob, "Ann said locker 47", message_id="8", answers="7", context=context)
    await memory.knowledge.add("Our refund policy lasts thirty days", source="policy")
    await memory.knowledge.add("The office opens at nine", for_all_agents=True)
    await memory.forget(cy)


async def contexts(memory):
    await memory.flush()
    readers = (ann, bob, ann_dm, bob_dm, ann_elsewhere)
    return [(await memory.context(who, query)).formatted for who in readers for query in QUERIES]
