"""A store for the benchmarks of the inspector, HTTP and MCP: two chats to measure in, and many around them."""

import itertools
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from benchmarks import data
from benchmarks.stores import Builder
from memory_plugin import Memory, Settings
from memory_plugin.intake import admission
from memory_plugin.intake.message import Message
from memory_plugin.storage import chats, writing

SMALL = 500
_PEOPLE_IN_A_CHAT = 5
_EMBEDDED = 300  # texts; the other vectors are blends of these


def speaker(size, author=None):
    """Someone in the chat of that size."""
    return replace(data.identity(f"chat of {size}", author), username=author)


async def built(folder, messages, *, large, other_chats=0, other_messages=0):
    """Settings for the store, which is built unless the folder exists."""
    settings = Settings(data_dir=folder)
    if folder.exists():
        return settings
    async with Memory(settings, background=False) as memory:
        for first in range(0, other_chats, 100):
            numbers = range(first, min(first + 100, other_chats))
            await memory.store.db.write(
                _add_chats, memory.agent_id, numbers, other_messages // other_chats, messages
            )
        builder, now = Builder(messages[:_EMBEDDED]), datetime.now(UTC)
        for size in (large, SMALL):
            said = (
                replace(each, id=str(number), time=now - timedelta(minutes=size - number))
                for number, each in zip(range(size), itertools.cycle(messages))
            )
            await builder.add(memory, size, said, seat=speaker)
            who = speaker(size, messages[0].author)
            for number, each in enumerate(messages[:30]):
                await memory.remember(who, f"Fact {number}: {each.text}")
            await memory.record(who, question := "How do I install the driver?", message_id="question")
            context = await memory.context(who, question, message_id="question")
            await memory.record_reply(who, "Use the package manager", answers="question", context=context)
        await memory.knowledge.add("Ask your question, and wait for an answer.", source="rules")
    return settings


def _add_chats(tx, agent, numbers, size, messages):
    """With words, and no vectors. Each has people of its own."""
    for number in numbers:
        names = (f"person{number}_{each}" for each in range(_PEOPLE_IN_A_CHAT))
        people = [
            replace(data.identity(f"other {number}", name), username=name, chat_title=f"Group {number}")
            for name in names
        ]
        home, new_items = chats.ensure(tx, agent, people[0]), []
        for who in people:
            chats.ensure_member(tx, home.id, who.person)
        for index, who in zip(range(size), itertools.cycle(people)):
            message = Message(identity=who, text=messages[(number * size + index) % len(messages)].text)
            new_items.append(
                admission.new_item(home, message, str(index), time.time() - (size - index) * 20_000)
            )
            new_items[-1].columns["vector_id"] = 0
        writing.add(tx, home.id, new_items)
