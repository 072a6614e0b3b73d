import asyncio
from collections import Counter

import pytest

from memory_plugin.learning import claims
from memory_plugin.model.items import Learning
from memory_plugin.storage import writing
from memory_plugin.storage.sql import state
from tests.learning.scene import ANN, ANN_DM, BOB, member, numbered
from tests.support.model_server import Status, Truncated, echoing_answers, hang
from tests.support.stores import embedded_only

ECHO = echoing_answers()["notes"]


async def assert_learnt_once(scene, texts):
    assert await scene.pending() == 0
    assert sorted(fact.details["quote"] for fact in await scene.stored()) == sorted(texts)
    assert {fact.details["evidence_count"] for fact in await scene.stored()} == {1}


async def test_a_quiet_chat_is_learnt_from_after_an_hour(scene):
    await scene.say(ANN, *numbered(1))
    await scene.tick(after=3500)
    assert await scene.pending() == 1
    await scene.tick(after=101)
    await assert_learnt_once(scene, numbered(1))


async def test_three_important_messages_make_a_batch(scene):
    await scene.say(ANN_DM, "I work at Acme", "I live in Oslo")
    await scene.tick()
    assert await scene.pending() == 2
    await scene.say(ANN_DM, "Remember that the deadline is in May")
    await scene.tick()
    assert await scene.pending() == 0


async def test_a_busy_chat_fills_its_batches(scene):
    for text in numbered(72):
        await scene.say(ANN, text)
        await scene.tick()
    assert [len(call.lines) for call in scene.server.calls_for("notes")] == [10, 30, 30]
    await scene.tick(after=3600)
    assert scene.learnt_from() == numbered(72)


async def test_the_background_learns_by_itself(scene):
    await scene.say(ANN, *numbered(12))
    await scene.memory.flush()
    await scene.restart(background=True)
    while await scene.pending():
        await asyncio.sleep(0.02)
    await assert_learnt_once(scene, numbered(12))


FAULTS = {
    "429": Status(429),
    "500": Status(500),
    "401": Status(401),
    "prose": "Sure! Ann built a gadget0.",
    "cut off": Truncated('{"notes": []}'),
    "invalid": '{"notes": [{"quote": }',
    "wrong shape": {"facts": ["gadget0"]},
    "time-out": hang,
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_fault_shows_and_leaves_the_batch_pending(scene, caplog, fault):
    await scene.restart(llm_timeout=0.3 if fault == "time-out" else 60)
    await scene.say(ANN, *numbered(3))
    scene.server.script.append(FAULTS[fault])
    await scene.memory.learn()
    stats = await scene.memory.stats()
    assert (stats.pending, stats.llm_calls, stats.llm_faults) == (3, 1, 1)
    assert "Learning failed" in caplog.text
    assert "gadget" not in caplog.text + stats.last_llm_fault and "test-key" not in caplog.text
    await scene.restart()
    await scene.memory.learn()
    await assert_learnt_once(scene, numbered(3))


async def test_notes_that_the_checks_drop_are_counted(scene):
    await scene.say(ANN, *numbered(1))
    scene.server.script.append({"notes": [{"quote": "I own a yacht", "note": "Ann owns a yacht"}]})
    await scene.memory.learn()
    stats = await scene.memory.stats()
    assert (stats.pending, stats.llm_dropped_notes, await scene.stored()) == (0, 1, [])


async def test_the_breaker_opens_after_three_failures_for_a_minute(scene):
    await scene.say(ANN, *numbered(3))
    scene.server.script += [Status(503)] * 3
    for _ in range(6):
        await scene.memory.learn()
        scene.now += 10
    assert len(scene.server.calls) == 3
    scene.now += 21
    await scene.memory.learn()
    await assert_learnt_once(scene, numbered(3))


async def test_a_providers_retry_after_is_kept(scene):
    await scene.say(ANN, *numbered(1))
    scene.server.script.append(Status(429, retry_after=300))
    for wait, pending in ((0, 1), (299, 1), (2, 0)):
        scene.now += wait
        await scene.memory.learn()
        assert await scene.pending() == pending


async def test_a_long_outage_backs_off_and_skips_nothing(scene):
    await scene.say(ANN, *numbered(12))
    scene.server.answers["notes"] = Status(500)
    for _ in range(100):
        await scene.tick(after=5)
    assert 3 <= len(scene.server.calls) <= 8
    scene.server.answers["notes"] = ECHO
    await scene.tick(after=3000)
    await assert_learnt_once(scene, numbered(12))


@pytest.mark.parametrize("fault", ["prose", "500"])
async def test_a_message_that_always_fails_holds_up_nothing_else(scene, fault):
    scene.server.answers["notes"] = lambda call: FAULTS[fault] if "poison" in call.prompt else ECHO(call)
    await scene.say(ANN, *numbered(4), "I brew poison", *numbered(5, start=4))
    for _ in range(10):
        await scene.tick(after=1000)
    await scene.say(ANN, *numbered(2, start=9))
    await scene.tick(after=3600)
    assert (len(await scene.stored()), await scene.pending()) == (11, 1)


async def test_a_restart_in_mid_batch(scene):
    await scene.say(ANN, *numbered(60))
    scene.server.script.append(ECHO)
    scene.server.answers["notes"] = hang
    await scene.memory.flush()
    await scene.restart(background=True)
    while len(scene.server.calls_for("notes")) < 2:
        await asyncio.sleep(0.01)
    await scene.restart()
    scene.server.answers["notes"] = ECHO
    await scene.memory.learn()
    await assert_learnt_once(scene, numbered(60))


@embedded_only  # on PostgreSQL, leases go by the server's clock
async def test_a_killed_process_holds_its_chat_only_until_its_lease_ends(scene):
    await scene.say(ANN, *numbered(12))
    await scene.memory.store.db.write(state.take_lease, "chat:1", "killed", claims.LEASE_SECONDS)
    await scene.tick()
    assert scene.server.calls == []
    await scene.tick(after=claims.LEASE_SECONDS)
    await assert_learnt_once(scene, numbered(12))


async def test_two_processes_share_the_work_and_repeat_none(scene):
    for group in range(3):
        await scene.say(member("Ann", str(group)), *numbered(35, start=35 * group))
    other = scene.open()
    await asyncio.gather(scene.memory.learn(), other.learn(), other.learning.tick())
    assert Counter(scene.learnt_from()) == Counter(numbered(105))
    await asyncio.gather(*(memory.learning.run_job("profiles") for memory in (scene.memory, other)))
    assert len(scene.server.calls_for("group_profile")) == 3


async def test_an_erasure_during_the_call_discards_its_result(scene):
    async def erase_first(call):
        await scene.memory.forget(BOB)
        return ECHO(call)

    await scene.say(BOB, "I hoard zeppelins")
    await scene.say(ANN, *numbered(2))
    scene.server.script.append(erase_first)
    await scene.memory.learn()
    await assert_learnt_once(scene, numbered(2))


async def test_the_daily_cap_outlives_a_restart(scene):
    await scene.say(ANN, *numbered(35))
    for wait, pending in ((0, 5), (60, 5), (86_400, 0)):
        scene.now += wait
        await scene.restart(llm_daily_calls=1)
        await scene.memory.learn()
        assert await scene.pending() == pending


async def test_tokens_and_cost_are_counted(scene):
    await scene.restart(llm_model="openai/gpt-4o-mini")
    await scene.say(ANN, *numbered(2))
    await scene.memory.learn()
    stats = await scene.memory.stats()
    assert stats.llm_tokens > 500 and 0 < stats.llm_cost < 0.01


async def test_a_provider_that_refuses_schemas(scene):
    scene.server.script += [Status(400, message="response_format json_schema is unavailable"), ECHO, ECHO]
    for text in numbered(2):
        await scene.say(ANN, text)
        await scene.memory.learn()
    assert [call.task for call in scene.server.calls] == ["notes", None, None]
    await assert_learnt_once(scene, numbered(2))


async def test_an_owner_replaces_a_prompt(scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prompts")
    (folder / "notes.txt").write_bytes("\ufeffOnly {recipes}.\r\n".encode())
    await scene.restart(prompts_dir=folder, llm_api_key=None)
    await scene.say(ANN, *numbered(1))
    await scene.memory.learn()
    assert scene.server.calls[0].body["messages"][0]["content"] == "Only {recipes}."

    (folder / "notes.txt").write_text("Only recipes.", encoding="utf-16")
    await scene.say(ANN, *numbered(1, start=1))
    await scene.memory.learn()
    assert "save it as UTF-8" in (await scene.memory.stats()).last_llm_fault


async def test_held_history_reaches_no_model_until_it_is_released(scene):
    await scene.restart(llm_model="openai/gpt-4o-mini")
    ids = [(await scene.memory.record(ANN, text, spam_exempt=True)).item_id for text in numbered(120)]
    await scene.memory.store.db.write(writing.set_learning, ids, Learning.HELD)
    await scene.say(ANN, "I keep bees")
    await scene.memory.learn()
    for job in ("consolidate", "profiles", "cross-group"):
        await scene.memory.learning.run_job(job)
    assert ["gadget" in call.prompt for call in scene.server.calls] == [False]

    estimate = await scene.memory.learning.estimate_held()
    assert await scene.memory.learning.release_held(ANN.chat) == estimate.messages == 120
    await scene.memory.learn()
    await scene.memory.learning.run_job("profiles")
    stats = await scene.memory.stats()
    assert stats.pending == 0
    assert estimate.calls == pytest.approx(stats.llm_calls, rel=0.5)
    assert estimate.cost == pytest.approx(stats.llm_cost, rel=1)
