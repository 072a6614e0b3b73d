from datetime import UTC, datetime, timedelta

import pytest

from memory_plugin import Memory, SettingsError
from memory_plugin.commands import CommandNames, Incoming, Role
from memory_plugin.commands.router import MAX_PER_MINUTE
from memory_plugin.commands.verbs import VERBS, Answer
from memory_plugin.testing.embedder import FakeEmbedder
from tests.commands.world import ADMIN, ANN, ANN_DM, BOB, BOB_DM, GROUP, Way, World, in_group

FOR_ADMINS = [
    *("stats", "summary", "profile", "members", "blocked", "process", "pause", "resume"),
    *("retention 30", "history off", "reset", "unblock 2", "language en", "timezone UTC", "note Hello"),
]


async def test_admin_commands_are_denied_to_members_and_on_error(world, faults):
    world.roles[GROUP, BOB.user_id] = TimeoutError()
    for command in FOR_ADMINS:
        assert "Only the admins" in (await world.say(ANN, f"/memory {command}")).text
        assert "Only the admins" in (await world.say(BOB, f"/memory {command}")).text
        answer = (await world.say(ADMIN, f"/memory {command}")).text
        assert "Only the admins" not in answer and "went wrong" not in answer


async def test_an_anonymous_admin_moderates_but_has_no_memory_of_their_own(world):
    anonymous = in_group(GROUP, "Club")
    world.roles[GROUP, GROUP] = Role.MODERATOR
    await world.say(ANN, "I planted tulips")
    for command in ("me", "off", "forget all", "remember this"):
        assert "as yourself" in (await world.say(anonymous, f"/memory {command}", is_anonymous=True)).text
    question = await world.say(anonymous, "/memory reset", is_anonymous=True)
    assert "Only the admins" in await world.press(ANN, question, "Yes, erase")
    await world.press(ADMIN, question, "Yes, erase")
    assert not await world.finds(ANN, "tulips")


async def test_totals_are_for_owners_and_never_shown_in_a_group(settings):
    async with Memory(
        settings.model_copy(update={"owners": (ANN.person,)}), embedder=FakeEmbedder()
    ) as memory:
        world = World(memory)
        assert "Only the owners" in (await world.say(ADMIN, "/memory totals")).text
        assert "Model calls" not in (await world.say(ANN, "/memory totals")).text
        assert "Model calls: 0" in world.last(ANN_DM).text


async def test_a_forwarded_or_edited_command_does_nothing(world):
    assert await world.say(ANN, "/memory off", is_original=False) is None
    assert (await world.say(ANN, "hello")).stored


async def test_pause_stops_recording_and_remembering_until_resume(world):
    await world.say(ADMIN, "/memory pause")
    assert not (await world.say(ANN, "hello")).stored
    assert "paused" in (await world.say(ANN, "/memory remember I grow tulips")).text
    await world.say(ADMIN, "/memory resume")
    assert (await world.say(ANN, "hello")).stored


async def test_retention_says_how_much_it_erases_and_asks(world):
    await world.memory.record(ANN, "I planted tulips", sent_at=datetime.now(UTC) - timedelta(days=9))
    await world.memory.record(ANN, "I planted leeks")
    for bad in ("-1", "soon", "1.5", "99999999"):
        assert "retention DAYS" in (await world.say(ADMIN, f"/memory retention {bad}")).text
    assert "until someone erases it" in (await world.say(ADMIN, "/memory retention 0")).text
    assert len(await world.finds(ANN, "planted")) == 2
    assert ": 30." in (await world.say(ADMIN, "/memory retention 30")).text
    await world.press(ADMIN, await world.say(ADMIN, "/memory retention 3"), "Cancel")
    assert ": 30." in (await world.say(ADMIN, "/memory retention")).text
    question = await world.say(ADMIN, "/memory retention 7")
    assert "Items to erase: 1," in question.text
    assert "Only the admins" in await world.forge(BOB, f"mem_expire_7__{GROUP}")
    await world.say(ADMIN, "/memory expire 7")
    assert len(await world.finds(ANN, "planted")) == 2
    await world.press(ADMIN, question, "Yes, erase")
    assert ": 7." in question.text
    assert await world.finds(ANN, "planted") == ["I planted leeks"]


async def test_commands_can_be_renamed_or_switched_off(memory):
    world = World(memory, CommandNames(memory="brain", privacy=None))
    assert "/brain me" in (await world.say(ANN_DM, "/Brain@Our_Bot")).text
    for others in ("/memory", "/privacy", "/brain@other_bot", "/brainy", "/start", "/start ref_7"):
        assert not world.commands.claims(Incoming(ANN_DM, others, bot_username="our_bot"))
    assert [name for name, _ in world.commands.menu("es")] == ["brain", "unblock"]
    without = World(memory, CommandNames(memory=None))
    assert "no longer works" in await without.forge(ANN_DM, "mem_export___")


async def test_a_missed_command_is_honoured_in_silence_only_if_it_narrows(world):
    for who, text in [
        (ANN, "/memory off"),
        (BOB, "/memory off @ann"),
        (ANN, "/memory on"),
        (BOB, "/memory pause"),
    ]:
        await world.commands.run_missed(Incoming(who, text), Way(world, who))
    assert not world.sent
    assert not (await world.say(ANN, "hello")).stored
    assert (await world.say(BOB, "hello")).stored


async def test_one_person_cannot_make_the_bot_flood_a_chat(world):
    for _ in range(MAX_PER_MINUTE + 20):
        await world.say(ANN_DM, "/privacy")
    assert len(world.sent) == MAX_PER_MINUTE + 1
    assert "Too many commands" in world.last(ANN_DM).text
    assert await world.say(BOB_DM, "/privacy")


@pytest.mark.parametrize("command", ["/memory", "/memory search swordfish"])
async def test_a_fault_is_logged_without_text_and_never_raised(world, faults, command):
    world.is_mute = True
    assert await world.say(ANN_DM, command) is None
    assert "ConnectionError" in faults.text
    assert "swordfish" not in faults.text


@pytest.mark.parametrize("name", ["my-memory", "two words", "", "start", "Privacy"])
def test_a_name_that_cannot_work_is_refused(name):
    with pytest.raises(SettingsError, match="command name"):
        CommandNames(memory=name)


async def test_no_verb_ignores_its_argument(settings):
    take_words = {"search", "matches", "who", "remember", "note", "unblock"}
    typed = [name for name, verb in VERBS.items() if verb.answer is not Answer.VERDICT]
    async with Memory(
        settings.model_copy(update={"owners": (ADMIN.person,)}), embedder=FakeEmbedder()
    ) as memory:
        world = World(memory)
        await world.say(ADMIN, "I planted tulips")
        await memory.flush()
        before = await memory.browse.state(ADMIN)
        for name in set(typed) - take_words:
            answer = await world.say(ADMIN, f"/memory {name} @bob_u")
            assert not (answer.buttons or answer.reply.title or "privately" in answer.text), name
        assert "takes nothing" in (await world.say(ADMIN, "/privacy off")).text
        assert await memory.browse.state(ADMIN) == before
        assert await world.finds(ANN, "tulips")


async def test_an_unknown_verb_is_named_as_such(world):
    assert "do not know that command" in (await world.say(ANN, "/memory delete everything")).text


async def test_times_follow_the_chats_zone(world):
    await world.memory.record(ANN, "I planted tulips", sent_at=datetime(2025, 3, 1, 22, tzinfo=UTC))
    assert "Europe/Berlin" in (await world.say(ADMIN, "/memory timezone Mars")).text
    for zone, day in [("asia/tokyo", "2025-03-02"), ("default", "2025-03-01")]:
        await world.say(ADMIN, f"/memory timezone {zone}")
        await world.say(ANN, "/memory search tulips")
        assert day in world.last(ANN_DM).text
