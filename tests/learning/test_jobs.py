import asyncio

import pytest

from memory_plugin.learning.jobs import summaries, topics
from memory_plugin.learning.jobs.steps import HOUR, JOBS
from memory_plugin.model.errors import InputError
from memory_plugin.model.items import Kind
from memory_plugin.model.limits import DAY
from memory_plugin.providers.models import ModelError
from tests.learning.scene import ANN, ANN_DM, BOB, member, numbered
from tests.support.model_server import hang


@pytest.fixture
def run(scene):
    scene.server.answers["notes"] = {"notes": []}
    return lambda name: scene.memory.learning.run_job(name)


async def ladder(scene):
    return [(item.category, item.details["message_range"]) for item in await scene.stored(Kind.SUMMARY)]


async def test_micros_come_every_20_dm_or_50_group_messages(scene, run):
    await scene.say(ANN_DM, *numbered(45))
    await scene.say(ANN, *numbered(60))
    await scene.memory.learn()
    assert await ladder(scene) == [("micro", "0-19"), ("micro", "20-39"), ("micro", "0-49")]


async def test_the_ladder_climbs_to_an_era_and_is_rebuilt_cheaply_after_an_erasure(scene, run, monkeypatch):
    monkeypatch.setattr(summaries, "micro_size", lambda place: 3)
    monkeypatch.setattr(summaries, "PARTS", 2)
    await scene.say(BOB, "I hoard zeppelins")
    await scene.say(ANN, *numbered(33))
    await scene.memory.learn()
    assert await ladder(scene) == [("era", "0-23"), ("chunk", "24-29"), ("micro", "30-32")]

    await scene.memory.forget(BOB)
    assert await ladder(scene) == [("chunk", "24-29"), ("micro", "30-32")]
    scene.server.calls.clear()
    await run("consolidate")
    assert (await ladder(scene))[0] == ("block", "0-22")
    assert ["zeppelins" in call.prompt for call in scene.server.calls] == [False]


async def test_profiles_are_for_those_who_talk_to_the_bot_or_write_much(scene, run):
    cara = member("Cara")
    await scene.say(ANN, *numbered(30))
    await scene.say(BOB, *numbered(5))
    await scene.memory.record_reply(cara, "Welcome", answers=await scene.say(cara, *numbered(3)))
    assert await run("profiles") == {"group_profiles": 1, "member_profiles": 2, "user_profiles": 2}
    assert len(scene.server.calls) == 3  # one call serves both profiles of someone in a single group

    profiles = await scene.stored(Kind.USER_PROFILE)
    assert [item.home for item in profiles] == ["dm_telegram:ann", "dm_telegram:cara"]
    assert profiles[0].details["total_messages_processed"] == 30
    assert (await scene.stored(Kind.GROUP_PROFILE))[0].details["active_users"][0] == ANN.person


async def test_a_profile_is_replaced_and_rebuilt(scene, run):
    first = await scene.say(ANN_DM, "I hoard zeppelins")
    for start in (0, 10):
        await scene.say(ANN_DM, *numbered(10, start))
        assert (await run("profiles"))["user_profiles"] == 1
    await scene.memory.erase.message(ANN_DM, first)
    assert await scene.stored(Kind.USER_PROFILE) == []
    await run("profiles")
    assert ["zeppelins" in item.text for item in await scene.stored(Kind.USER_PROFILE)] == [False]


async def test_a_profile_keeps_no_sensitive_guess(scene, run):
    await scene.say(ANN_DM, *numbered(3))
    scene.server.script.append(
        {"summary": "Ann builds things. She may be depressed.", "traits": ["anxious", "calm"]}
    )
    await run("profiles")
    (profile,) = await scene.stored(Kind.USER_PROFILE)
    assert (profile.text, list(profile.details["traits"])) == ("Ann builds things.", ["calm"])


async def test_a_pattern_needs_own_words_from_two_chats(scene, run):
    await scene.say(ANN, "I ski a lot", "and I bake")
    await scene.say(BOB, "I hoard zeppelins")
    await scene.say(ANN_DM, "skiing again")
    patterns = [{"messages": [1, 3], "pattern": "Ann skis"}, {"messages": [2, 99], "pattern": "Ann bakes"}]
    scene.server.answers["patterns"] = {"patterns": patterns}
    await run("cross-group")
    assert [(item.text, item.home) for item in await scene.stored(Kind.CROSS_GROUP_MEMORY)] == [
        ("Ann skis", ANN_DM.chat)
    ]
    assert ["zeppelins" in call.prompt for call in scene.server.calls] == [False]


@pytest.mark.meaning
async def test_topics_gather_related_memories(scene, run):
    texts = [
        "I grow tomatoes in my garden", "I planted tomatoes and basil", "I tune Postgres indexes",
        "I run Postgres replicas", "I bake sourdough bread", "I sell sourdough bread loaves", "I own a kayak",
    ]  # fmt: skip
    ids = [(await scene.memory.remember(ANN, text)).id for text in texts]
    assert (await run("consolidate"))["topics"] == 3
    found = {item.text.split(",")[0]: item for item in await scene.stored(Kind.TOPIC)}
    members = {label: topic.details["members"] for label, topic in found.items()}
    assert members == {"tomatoes": ids[:2], "Postgres": ids[2:4], "sourdough": ids[4:6]}

    await scene.memory.erase.item(ids[2])
    assert (await run("consolidate"))["topics"] == 0
    assert len(await scene.stored(Kind.TOPIC)) == 2


@pytest.mark.meaning
async def test_neighbouring_topics_are_linked(scene, run):
    texts = [
        "I play jazz piano",
        "I tune my piano",
        "I collect vinyl records",
        "I sell old vinyl",
        "I run Postgres",
        "I back up Postgres",
    ]
    for text in texts:
        await scene.memory.remember(ANN, text)
    await run("consolidate")
    piano, vinyl, postgres = await scene.stored(Kind.TOPIC)
    assert [topic.details.get("links") for topic in (piano, vinyl, postgres)] == [
        [vinyl.id],
        [piano.id],
        None,
    ]


async def test_usefulness_decays_once_unused_for_90_days(scene, run):
    await scene.memory.remember(ANN, "I keep bees")
    for days, usefulness in ((89, 10), (2, 9.9), (1, 9.8)):
        scene.now += days * DAY
        await run("maintenance")
        assert (await scene.stored())[0].usefulness == pytest.approx(usefulness)


async def test_no_job_calls_the_model_where_nothing_changed(scene):
    await scene.say(ANN, *numbered(55))
    await scene.say(ANN_DM, "I like green tea", "I no longer like green tea")
    await scene.memory.learn()
    calls = []
    for _ in range(3):
        for name in JOBS:
            await scene.memory.learning.run_job(name)
        calls.append(len(scene.server.calls))
    assert {call.task for call in scene.server.calls} == {
        "notes",
        "summary",
        "person_profile",
        "group_profile",
        "patterns",
        "changes",
    }
    assert calls[0] == calls[-1]


async def test_the_schedule_outlives_restarts(scene, run):
    await scene.say(ANN, "hello")
    await scene.tick()
    for _ in range(6):
        await scene.restart()
        await scene.tick(after=HOUR)
    runs = {name: job["runs"] for name, job in (await scene.memory.stats()).jobs.items()}
    assert runs == {
        "consolidate": 6,
        "facts": 3,
        "profiles": 3,
        "cross-group": 1,
        "maintenance": 0,
        "cleanup": 0,
    }


async def test_a_failed_job_says_so_and_is_taken_up_again(scene, run):
    await scene.say(ANN_DM, *numbered(3))
    scene.server.script.append(ModelError("It answered 500."))
    assert "500" in (await run("profiles"))["error"]
    assert "500" in (await scene.memory.learning.job_stats())["profiles"]["last_error"]
    assert await run("profiles") == {"user_profiles": 1}


@pytest.mark.parametrize("has_model", [True, False])
async def test_jobs_visit_only_the_chats_that_changed(scene, run, monkeypatch, has_model):
    await scene.restart(**{} if has_model else {"llm_model": None})
    for group in "123":
        await scene.memory.remember(member("Ann", group), "I keep bees")
    await run("consolidate")
    scene.now += 91 * DAY
    assert (await run("maintenance"))["decayed"] == 3
    await scene.say(member("Ann", "2"), "hello")
    visited = []

    async def regroup(store, chat):
        visited.append(chat.key)
        return 0

    monkeypatch.setattr(topics, "regroup", regroup)
    await run("consolidate")
    assert visited == ["telegram_2"]


async def test_a_summary_keeps_what_plainly_follows(scene, run):
    scene.server.answers["summary"] = {"summary": "Ann has a shellfish allergy and carries an EpiPen."}
    await scene.say(ANN_DM, "Shellfish. Badly, I carry an EpiPen", *numbered(19))
    await scene.memory.learn()
    assert "allergy" in (await scene.stored(Kind.SUMMARY))[0].text


async def test_an_unknown_job(run):
    with pytest.raises(InputError, match="consolidate"):
        await run("tidy")


async def test_the_background_runs_the_jobs_while_a_batch_hangs(scene):
    await scene.say(ANN, *numbered(12))
    scene.server.script.append(hang)
    await scene.memory.learning.run_job("maintenance")
    await scene.memory.flush()
    scene.now += DAY
    await scene.restart(background=True)
    async with asyncio.timeout(20):
        while not scene.server.calls or (await scene.memory.stats()).jobs["maintenance"]["runs"] < 2:
            await asyncio.sleep(0.02)
    assert await scene.pending() == 12
