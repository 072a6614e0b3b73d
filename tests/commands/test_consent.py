from datetime import UTC, datetime, timedelta

import pytest

from memory_plugin import Memory
from memory_plugin.commands import Incoming
from memory_plugin.testing.embedder import FakeEmbedder
from tests.commands.world import ADMIN, ANN, ANN_DM, BOB, Way, World


@pytest.fixture
async def asking(settings):
    async with Memory(settings.model_copy(update={"consent": "opt_in"}), embedder=FakeEmbedder()) as memory:
        yield memory


async def test_each_chat_is_told_once_even_across_a_restart(world):
    for who in (ANN, BOB, ANN_DM, ANN_DM):
        await world.say(who, "hello")
    assert [each.chat for each in world.sent] == [ANN.chat, ANN_DM.chat]
    assert "/memory off" in world.last(ANN).text and "join later" in world.last(ANN).text
    await world.memory.close()
    restarted = World(world.memory)
    await restarted.say(BOB, "hello again")
    assert not restarted.sent


async def test_a_notice_that_could_not_be_sent_stays_due(world, faults):
    world.is_mute = True
    assert (await world.say(ANN, "hello")).stored
    restarted = World(world.memory)
    await restarted.say(ANN, "hello again")
    assert len(restarted.sent) == 1


async def test_privacy_mode_is_warned_of_once(world):
    world.privacy_mode = True
    await world.commands.greet(Incoming(ANN), Way(world, ANN))
    await world.commands.greet(Incoming(ANN), Way(world, ANN))
    await world.say(ANN, "hello")
    assert ["Privacy mode" in each.text for each in world.sent] == [False, True]


async def test_off_and_on_hold_for_one_person_in_one_chat(world):
    panel = await world.say(BOB, "/memory")
    assert "stopped remembering" in await world.press(ANN, panel, "Stop remembering me")
    assert [(await world.say(who, "hello")).stored for who in (ANN, BOB, ANN_DM)] == [False, True, True]
    assert "/memory on" in (await world.say(ANN, "/memory remember I grow tulips")).text
    await world.say(ANN, "/memory on")
    assert (await world.say(ANN, "hello")).stored


async def test_with_opt_in_nothing_is_stored_until_that_person_agrees_there(asking):
    world = World(asking)
    assert [(await world.say(who, "I grow tulips")).stored for who in (ANN, ANN, BOB)] == [False] * 3
    (prompt,) = world.sent
    await world.press(ANN, prompt, "Remember me")
    assert [(await world.say(who, "hello")).stored for who in (ANN, BOB, ANN_DM)] == [True, False, False]
    await world.press(BOB, prompt, "Remember me")
    assert (await world.say(BOB, "hello")).stored
    assert not await world.finds(ANN, "tulips")


async def test_without_buttons_anyone_agrees_by_replying_to_the_prompt(asking):
    world = World(asking, has_buttons=False)
    await world.say(ANN, "hello")
    (prompt,) = world.sent
    for who in (ANN, BOB):
        await world.say(who, "yes", reply_to=prompt.id)
        assert (await world.say(who, "hello")).stored


async def test_closed_history_is_hinted_at_once_and_lifted_by_an_admin(world):
    memory, now = world.memory, datetime.now(UTC)

    async def recall():
        context = await memory.context(ANN, "What was planted?")
        await world.commands.after_recall(Incoming(ANN), context, Way(world, ANN))
        return context.formatted

    await world.say(ADMIN, "/memory history off")
    await memory.record(ANN, "I planted tulips", sent_at=now - timedelta(hours=2))
    assert "tulips" in await recall()
    world.sent.clear()
    await memory.events.member_joined(BOB, now - timedelta(hours=1))
    assert "tulips" not in await recall() + await recall()
    (hint,) = world.sent
    assert "/memory history on" in hint.text
    await world.say(ADMIN, "/memory history on")
    assert "tulips" in await recall()


async def test_in_privacy_mode_commands_are_spelt_so_that_they_reach_the_bot(world):
    world.privacy_mode = True
    await world.say(ANN, "hello")
    assert "/memory@our_bot off" in world.sent[0].text
    assert "/memory@our_bot me" in (await world.say(ANN, "/memory@our_bot")).text


async def test_history_says_which_rule_holds_and_goes_back_to_the_default(world):
    await world.say(ANN, "hello")
    rules = {"": "unless the group hides", "off": "newest member", "on": "said before.", "default": "unless"}
    for choice, rule in rules.items():
        assert rule in (await world.say(ADMIN, f"/memory history {choice}")).reply.text.split("\n")[0]
        assert rule in (await world.say(ANN, "/privacy")).text


async def test_where_telegram_hides_history_no_command_shows_a_newcomer_the_past(world):
    memory, now = world.memory, datetime.now(UTC)
    await memory.record(ANN, "My salary is zanzibar euros", sent_at=now - timedelta(hours=2))
    await memory.events.set_hides_history(ANN, True)
    await memory.events.member_joined(BOB, now - timedelta(hours=1))
    assert "since they joined" in (await world.say(BOB, "/privacy")).text
    for command in ("search salary", "digest 3 days", "who salary", "topics", "export"):
        await world.say(BOB, f"/memory {command}")
    assert "zanzibar" not in repr(world.sent)
    await world.say(ANN, "/memory search salary")
    assert "zanzibar" in world.last(ANN_DM).text
