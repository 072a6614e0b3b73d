import asyncio
from collections import Counter

import pytest

from memory_plugin.learning import claims
from memory_plugin.providers.models import Completion, ModelError
from memory_plugin.storage.sql import state
from tests.learning.scene import ANN, ANN_DM, BOB, assert_learnt_once, member, numbered
from tests.support.model_server import echoing_answers, hang
from tests.support.stores import embedded_only

DOWN = ModelError("It is down.")
ECHO = echoing_answers()["notes"]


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
    assert [len(call.lines) for call in scene.server.calls_for("notes")] == [10, 50]
    await scene.tick(after=3600)
    assert scene.learnt_from() == numbered(72)


async def test_the_background_learns_by_itself(scene):
    await scene.say(ANN, *numbered(12))
    await scene.memory.flush()
    await scene.restart(background=True)
    while await scene.pending():
        await asyncio.sleep(0.02)
    await assert_learnt_once(scene, numbered(12))


async def test_notes_that_the_checks_drop_are_counted(scene):
    await scene.say(ANN, *numbered(1))
    scene.server.script.append({"notes": [{"quote": "I own a yacht", "note": "Ann owns a yacht"}]})
    await scene.memory.learn()
    stats = await scene.memory.stats()
    assert (stats.pending, stats.llm_dropped_notes, await scene.stored()) == (0, 1, [])


async def test_the_breaker_opens_after_three_failures_for_a_minute(scene):
    await scene.say(ANN, *numbered(3))
    scene.server.script += [DOWN] * 3
    for _ in range(6):
        await scene.memory.learn()
        scene.now += 10
    assert len(scene.server.calls) == 3
    scene.now += 21
    await scene.memory.learn()
    await assert_learnt_once(scene, numbered(3))


async def test_a_long_outage_backs_off_and_skips_nothing(scene):
    await scene.say(ANN, *numbered(12))
    scene.server.answers["notes"] = DOWN
    for _ in range(100):
        await scene.tick(after=5)
    assert 3 <= len(scene.server.calls) <= 8
    scene.server.answers["notes"] = ECHO
    await scene.tick(after=3000)
    await assert_learnt_once(scene, numbered(12))


@pytest.mark.parametrize("fault", ["Sure!", DOWN], ids=["prose", "down"])
async def test_a_message_that_always_fails_holds_up_nothing_else(scene, fault):
    scene.server.answers["notes"] = lambda call: fault if "poison" in call.prompt else ECHO(call)
    await scene.say(ANN, *numbered(4), "I brew poison", *numbered(5, start=4))
    for _ in range(10):
        await scene.tick(after=1000)
    await scene.say(ANN, *numbered(2, start=9))
    await scene.tick(after=3600)
    assert (len(await scene.stored()), await scene.pending()) == (11, 1)


async def test_a_restart_in_mid_batch(scene):
    await scene.say(ANN, *numbered(100))
    scene.server.script.append(ECHO)
    scene.server.answers["notes"] = hang
    await scene.memory.flush()
    await scene.restart(background=True)
    while len(scene.server.calls_for("notes")) < 2:
        await asyncio.sleep(0.01)
    await scene.restart()
    scene.server.answers["notes"] = ECHO
    await scene.memory.learn()
    await assert_learnt_once(scene, numbered(100))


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
    await scene.say(ANN, *numbered(55))
    for wait, pending in ((0, 5), (60, 5), (86_400, 0)):
        scene.now += wait
        await scene.restart(llm_daily_calls=1)
        await scene.memory.learn()
        assert await scene.pending() == pending


async def test_a_refused_message_holds_up_neither_its_batch_nor_other_chats(scene):
    refusal = Completion("", finish_reason="content_filter")

    async def complete(messages, schema, answer=scene.server.complete):
        return refusal if "poison" in messages[-1]["content"] else await answer(messages, schema)

    scene.server.complete = complete
    await scene.say(ANN, *numbered(9), "I brew poison", *numbered(6, start=9))
    await scene.say(ANN_DM, *numbered(1, start=15))
    await scene.memory.learn()
    stats = await scene.memory.stats()
    assert (len(await scene.stored()), stats.pending) == (16, 1)
    assert "safety filter" in stats.last_llm_fault


async def test_a_known_note_that_the_model_rejects_does_not_block_its_chat(scene):
    await scene.memory.remember(ANN, "I brew poison")
    scene.server.answers["notes"] = lambda call: "No." if "poison" in call.prompt else ECHO(call)
    await scene.say(ANN, *numbered(2))
    for _ in range(8):
        await scene.tick(after=3600)
    assert await scene.pending() == 0


async def test_a_slow_call_holds_up_no_other_chat_or_agent(scene):
    others_done = asyncio.Event()

    async def answer(call):
        if "slow" in call.prompt:
            await others_done.wait()
        elif len(scene.server.calls_for("notes")) == 8:
            others_done.set()
        return ECHO(call)

    scene.server.answers["notes"] = answer
    await scene.say(ANN, "I am slow")
    for group in range(6):
        await scene.say(member("Bob", str(group)), "I keep bees")
    await scene.memory.agent("other").record(ANN, "I keep wasps")
    async with asyncio.timeout(20):
        await scene.tick(after=3601)
    assert await scene.pending() == (await scene.memory.agent("other").stats()).pending == 0


async def test_a_small_agent_does_not_wait_for_a_big_ones_backlog(scene):
    for group in range(12):
        await scene.say(member("Bob", str(group)), "I keep bees")
    await scene.memory.agent("other").record(ANN, "I keep wasps")
    await scene.tick(after=3601)
    assert scene.learnt_from().index("I keep wasps") < 4


async def test_calls_at_once_share_the_daily_cap(scene):
    await scene.restart(llm_daily_calls=3)
    for group in range(8):
        await scene.say(member("Bob", str(group)), "I keep bees")
    await scene.tick(after=3601)
    assert (len(scene.server.calls), await scene.pending()) == (3, 5)


async def test_an_own_model_that_raises_is_a_fault_without_its_text(scene):
    scene.server.script.append(KeyError("gadget0"))
    await scene.say(ANN, *numbered(1))
    await scene.memory.learn()
    stats = await scene.memory.stats()
    assert stats.pending == 1 and "KeyError" in stats.last_llm_fault and "gadget" not in stats.last_llm_fault


async def test_a_planner_that_keeps_timing_out_is_left_alone_for_a_while(scene):
    scene.server.answers["plan"] = hang
    for wait, calls in ((0, 1), (0, 2), (59, 2), (2, 3), (119, 3), (2, 4)):
        scene.now += wait
        planning = asyncio.create_task(scene.memory.learning.model.plan_searches("where?"))
        while len(scene.server.calls) < calls and not planning.done():
            await asyncio.sleep(0.001)
        await asyncio.wait([planning], timeout=0.02)
        planning.cancel()
        await asyncio.gather(planning, return_exceptions=True)
        assert len(scene.server.calls) == calls
