import asyncio

import pytest

from memory_plugin import Memory
from memory_plugin.recall import planner
from memory_plugin.testing import FakeEmbedder
from tests.recall.chat import say
from tests.support.model_server import ModelServer, Status
from tests.support.people import ann, bob, found


@pytest.fixture
async def server():
    async with ModelServer() as server:
        server.answers["plan"] = lambda call: {"queries": ["passport", "ferry"]}
        yield server


@pytest.fixture
def with_model(settings, server):
    return lambda **values: Memory(
        type(settings)(**dict(settings) | server.settings | values), embedder=FakeEmbedder(), background=False
    )


async def tell(memory):
    for days, text in enumerate(["My passport expired", "The ferry is full", "I keep bees"], 1):
        await say(memory, bob, text, days=days)


async def test_sub_queries_are_merged_after_one_call(with_model, server, monkeypatch):
    monkeypatch.setattr(planner, "TIMEOUT", 120)  # the first call imports litellm
    async with with_model(planner=True) as memory:
        await tell(memory)
        assert await found(memory, ann, "bees") == ["I keep bees", "My passport expired", "The ferry is full"]
        assert [call.prompt for call in server.calls] == ["bees"]
        assert "ferry" in (await memory.context(ann, "bees", recent_limit=0)).formatted


async def test_it_is_off_by_default(with_model, server):
    async with with_model() as memory:
        await tell(memory)
        assert (await found(memory, ann, "bees"), server.calls) == (["I keep bees"], [])


@pytest.mark.parametrize("answer", [Status(500), "no JSON", lambda call: asyncio.sleep(60)])
async def test_a_slow_or_failing_model_leaves_the_plain_query(with_model, server, monkeypatch, answer):
    monkeypatch.setattr(planner, "TIMEOUT", 1)
    server.script.append(answer)
    async with with_model(planner=True) as memory:
        await tell(memory)
        assert await found(memory, ann, "bees") == ["I keep bees"]
