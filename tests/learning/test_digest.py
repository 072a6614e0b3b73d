import asyncio
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from memory_plugin.learning import digest
from memory_plugin.model.items import Learning
from memory_plugin.providers.models import ModelError
from memory_plugin.storage import writing
from tests.learning.scene import ANN, ANN_DM, BOB, START, member

BEGINNING = datetime.fromtimestamp(START, UTC)


async def flood(scene, texts):
    await asyncio.gather(*(scene.memory.record(BOB, text, spam_exempt=True) for text in texts))


async def test_it_covers_this_chat_since_they_last_spoke_by_topic_and_stores_nothing(scene):
    trips, food = (replace(BOB, thread_id=thread) for thread in "12")
    await scene.say(BOB, "old news")
    await scene.say(ANN, "good night")
    for who, text in (
        (trips, "we go to Oslo"),
        (food, "pizza on Friday"),
        (trips, "by train"),
        (ANN_DM, "a secret"),
    ):
        await scene.say(who, text)
    await scene.say(member("Bob", "-2"), "elsewhere")
    scene.now += 3600
    await scene.say(ANN, "morning!")
    written = await scene.memory.learning.digest(ANN, language="es")
    assert [(point.thread_id, point.text, point.sources[0].text == point.text) for point in written.points] == [
        ("1", "we go to Oslo", True), ("1", "by train", True), ("2", "pizza on Friday", True), (None, "morning!", True),
    ]  # fmt: skip
    assert (written.by_model, written.messages, len(written.read)) == (True, 4, 4)
    assert scene.server.calls[0].prompt.startswith('Language: "es"')
    assert await scene.stored() == []


@pytest.mark.parametrize("changed", [{"llm_model": None}, {"llm_daily_calls": 0}, {}])
async def test_without_a_working_model_it_picks_the_main_threads(scene, changed):
    await scene.restart(**changed)
    scene.server.answers["digest"] = ModelError("It is down.")
    for number in range(12):
        await scene.say(BOB, f"lol {number}")
        scene.now += 900
    asked = await scene.say(BOB, "Shall we move the meetup to Thursday?")
    for name in ("Cara", "Dan"):
        await scene.say(member(name), "Thursday suits me", reply_to=asked)
    written = await scene.memory.learning.digest(ANN)
    assert not written.by_model and len(written.points) == 10
    assert written.points[-1].text == "Bob: Shall we move the meetup to Thursday?"


async def test_300_long_messages_are_all_read(scene):
    await flood(scene, [f"{number} " + "сообщение " * 100 for number in range(300)])
    written = await scene.memory.learning.digest(ANN, since=BEGINNING)
    assert len(written.read) == sum(len(call.lines) for call in scene.server.calls[:-1]) == 300


async def test_more_messages_stay_within_the_stated_calls(scene, monkeypatch):
    monkeypatch.setattr(digest, "_CALL_BYTES", 1600)
    await flood(scene, [f"{number} says something of the usual length for a chat" for number in range(600)])
    written = await scene.memory.learning.digest(ANN, since=BEGINNING)
    assert len(scene.server.calls) <= digest.MAX_CALLS + 1
    assert written.by_model and 300 < len(written.read) < written.messages == 600


async def test_what_is_erased_during_the_call_is_left_out(scene):
    async def erase_first(call):
        await scene.memory.forget(BOB)
        return {"points": [{"messages": [2], "point": "Bob hoards zeppelins"}]}

    await scene.say(BOB, "I hoard zeppelins")
    await scene.say(member("Cara"), "I keep bees")
    scene.server.script.append(erase_first)
    assert "zeppelins" not in str(await scene.memory.learning.digest(ANN))


async def test_held_history_reaches_no_model(scene):
    receipt = await scene.memory.record(BOB, "I hoard zeppelins")
    await scene.memory.store.db.write(writing.set_learning, [receipt.item_id], Learning.HELD)
    assert len((await scene.memory.learning.digest(ANN)).points) == 1
    assert scene.server.calls == []
