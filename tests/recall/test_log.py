from dataclasses import replace

import pytest

from memory_plugin import InputError, Memory
from memory_plugin.testing import FakeEmbedder
from tests.recall.chat import cat, say
from tests.support.people import ago, ann, ann_dm, bob, bob_dm


@pytest.fixture
async def memory(settings):
    async with Memory(settings, embedder=FakeEmbedder()) as memory:
        await say(memory, ann, "boat one", days=9)
        await say(memory, cat, "boat two", days=5)
        await say(memory, replace(bob, thread_id="7"), "boat three", days=3)
        await say(memory, ann, "boat four", days=1)
        await say(memory, bob_dm, "boat secret", days=2)
        yield memory


async def log(memory, who=ann, **filters):
    return [
        item.text.removeprefix("boat ")
        for item in await memory.recall.messages(memory.reader(who), **filters)
    ]


async def test_the_log_runs_oldest_first_and_a_limit_keeps_the_newest(memory):
    assert await log(memory) == ["one", "two", "three", "four"]
    assert await log(memory, limit=2) == ["three", "four"]
    assert await log(memory, limit=0) == []
    assert await log(memory, since=ago(days=6), until=ago(days=2)) == ["two", "three"]
    assert await log(memory, thread_id="7") == ["three"]
    assert await log(memory, ann_dm) == ["one", "four"]


@pytest.mark.parametrize("author", ["telegram:3", "3", 3, "@kitty", "@Kitty", "catherine"])
async def test_ways_to_name_an_author(memory, author):
    assert await log(memory, author=author) == ["two"]
    await memory.remember(cat, "I row")
    assert await log(memory, author=author) == ["two"]
    hits = await memory.recall.search(memory.reader(ann), "boat", limit=5, author=author)
    assert [hit.text for hit in hits] == ["boat two"]
    assert await log(memory, ann_dm, author=author) == []


async def test_facts_are_those_that_the_reader_may_see(memory):
    await memory.remember(bob, "I row")
    await memory.remember(bob_dm, "I cannot swim")
    assert [item.text for item in await memory.recall.facts(memory.reader(ann), "Bob")] == ["I row"]
    assert len(await memory.recall.facts(memory.reader(bob_dm))) == 2
    assert await memory.recall.facts(memory.reader(ann)) == []


async def test_a_list_is_formatted_within_its_budget(memory):
    items = await memory.recall.messages(memory.reader(ann))
    shown = await memory.recall.format(memory.reader(ann), items[::-1], budget=150)
    assert len(shown.text) <= 150
    assert 0 < len(shown.items) < 4
    assert {item for item in ("one", "two", "three", "four") if item in shown.text} == {
        item.text.removeprefix("boat ") for item in shown.items
    }


@pytest.mark.parametrize("filters", [{"kinds": ["rumour"]}, {"since": "Monday"}, {"author": ""}])
async def test_a_bad_filter_is_refused(memory, filters):
    with pytest.raises(InputError):
        await memory.recall.search(memory.reader(ann), "boat", limit=5, **filters)
