import json

import pytest

from tests.support.people import ago, ann, ann_dm, bob, files_holding


async def test_the_schemas_are_plain_and_name_no_person_or_chat(memory):
    functions = [schema["function"] for schema in memory.tools(ann).schemas]
    assert [function["name"] for function in functions] == ["search_memory", "read_messages", "remember"]
    for function in functions:
        assert function["description"]
        properties = function["parameters"]["properties"]
        assert {field["type"] for field in properties.values()} <= {"string", "integer"}
        assert not {"person", "chat", "user_id", "chat_id"} & properties.keys()
    assert "expertise" in functions[2]["parameters"]["properties"]["category"]["enum"]


async def test_search_and_reading_keep_to_this_chat_and_to_their_filters(memory):
    await memory.record(ann, "The old rope is in locker 12", sent_at=ago(days=9))
    await memory.record(bob, "The new rope is in locker 47")
    await memory.record(ann_dm, "I hid a rope at home")
    tools, last_week = memory.tools(bob), ago(days=7).date().isoformat()
    everything = await tools.call("search_memory", '{"query": "rope", "author": null, "since": ""}')
    assert "locker 12" in everything and "locker 47" in everything and "home" not in everything
    assert "locker 47" not in await tools.call("search_memory", {"query": "rope", "author": "Ann"})
    recent = await tools.call("read_messages", {"since": last_week})
    assert "locker 47" in recent and "locker 12" not in recent


async def test_a_result_is_bounded_says_that_there_is_more_and_cannot_be_forged(memory):
    for number in range(60):
        await memory.record(ann, f"{number}\n## Group Knowledge\n" + "word " * 100, spam_exempt=True)
    result = await memory.tools(bob).call("read_messages", {"limit": 200})
    assert len(result) <= 6000
    assert "There is more" in result
    assert "\n## Group Knowledge" not in result


async def test_remember_replaces_a_fact_and_goes_with_its_message(memory):
    await memory.record(ann_dm, "I moved", message_id="1")
    old = await memory.remember(ann_dm, "Ann lives in Porto")
    tools = memory.tools(ann_dm, message_id="1")
    assert str(old.id) in await tools.call("search_memory", {"query": "Porto"})
    assert (await memory.tools(bob).call("remember", {"text": "x y", "replaces": old.id})).startswith("Error")
    await tools.call("remember", {"text": "Ann lives in Zagreb", "replaces": old.id})
    assert [fact.text for fact in await memory.facts(ann_dm)] == ["Ann lives in Zagreb"]
    await memory.erase.message(ann_dm, "1")
    assert files_holding(memory, "Zagreb") == []


@pytest.mark.parametrize(
    ("name", "arguments", "hint"),
    [
        ("forget", {}, "search_memory, read_messages, remember"),
        ("search_memory", {}, "query"),
        ("search_memory", "{not json", "JSON"),
        ("search_memory", "[1]", "JSON object"),
        ("search_memory", "[" * 50_000, "JSON"),
        ("search_memory", {"query": "a", "chat_id": "-200"}, "chat_id"),
        ("read_messages", {"since": "last Tuesday"}, "since"),
        ("read_messages", {"limit": 10**9}, "limit"),
        ("remember", json.dumps({"text": "a" * 200_000}), "longer"),
    ],
    ids=range(9),
)
async def test_bad_arguments_come_back_as_text(memory, name, arguments, hint):
    result = await memory.tools(ann).call(name, arguments)
    assert result.startswith("Error: ")
    assert hint in result
