import sys

import pytest
from mcp import Client, StdioServerParameters

from memory_plugin import Memory
from memory_plugin.mcp_server import create_server
from tests.support.people import ann, ann_dm, bob, found
from tests.support.stores import embedded_only


async def text_of(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


async def test_a_client_gets_the_tools_of_one_person_in_one_chat(memory):
    await memory.record(ann, "The rope is in locker 47")
    await memory.record(ann_dm, "My locker code is quetzal")
    async with Client(create_server(memory, bob)) as client:
        tools = (await client.list_tools()).tools
        assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
            "search_memory": True,
            "read_messages": True,
            "remember": False,
        }
        for seen in (
            await text_of(client, "search_memory", query="locker"),
            await text_of(client, "read_messages"),
        ):
            assert ("locker 47" in seen, "quetzal" in seen) == (True, False)
        for name, arguments in (("search_memory", {"query": "locker", "chat": ann_dm.chat}), ("forget", {})):
            assert (await client.call_tool(name, arguments)).is_error
        assert not (await client.call_tool("remember", {"text": "I own a red kayak"})).is_error
    assert [fact.text for fact in await memory.facts(bob)] == ["I own a red kayak"]


async def test_a_fact_that_repeats_a_result_is_erased_with_its_source(memory):
    await memory.record(ann, "I am expecting a baby in June")
    async with Client(create_server(memory, bob)) as client:
        await client.call_tool("read_messages", {})
        await client.call_tool("remember", {"text": "My friend is expecting a baby in June"})
    assert await memory.facts(bob)
    await memory.forget(ann)
    assert not await memory.facts(bob)


@embedded_only
@pytest.mark.slow
async def test_the_command_serves_beside_a_running_bot(tmp_path):
    arguments = ["-m", "memory_plugin.cli", "mcp", "--person", "2", "--chat", "-100"]
    async with Memory() as bot:
        await bot.record(bob, "Good morning")
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, cwd=tmp_path)
        ) as client:
            await bot.record(ann, "The rope is in locker 47")
            assert "locker 47" in await text_of(client, "search_memory", query="rope")
            await text_of(client, "remember", text="I own a red kayak")
            assert "I own a red kayak" in await found(bot, bob, "kayak")
            await bot.forget(ann)
            assert "locker 47" not in await text_of(client, "read_messages")
