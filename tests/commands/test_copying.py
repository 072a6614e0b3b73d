"""What may be copied from a group into a DM, and for whom."""

import pytest

from memory_plugin.commands import Role
from tests.commands.world import ANN, ANN_DM, BOB, GROUP, World

COPYING = ["me", "search tulips", "why", "export", "digest 2h", "who tulips", "forget tulips"]


async def talk(memory, **fields):
    await memory.record(BOB, "I breed tulips for a living: plant them in zanzibar soil", **fields)
    await memory.record(ANN, "How do I plant tulips?", message_id="2", **fields)
    context = await memory.context(ANN, "How do I plant tulips?", message_id="2")
    await memory.record_reply(ANN, "Bob says zanzibar soil.", answers="2", context=context)
    await memory.flush()


async def ask_everything(world):
    for command in COPYING:
        await world.say(ANN, f"/memory {command}")
    return world.all_in(ANN_DM)


@pytest.mark.parametrize(("stored_as_protected", "protected_now"), [(True, False), (False, True)])
async def test_what_comes_from_a_protected_group_cannot_be_forwarded(
    world, stored_as_protected, protected_now
):
    await talk(world.memory, confined=stored_as_protected)
    world.is_protected = protected_now
    sent = await ask_everything(world)
    assert [each.reply.protected for each in sent] == [True] * len(COPYING)
    assert "zanzibar" in repr(sent)


async def test_other_groups_answers_can_be_forwarded(world):
    await talk(world.memory)
    assert [each.reply.protected for each in await ask_everything(world)] == [False] * len(COPYING)


async def test_an_unknown_protection_counts_as_protection(world, faults):
    world.is_protected = TimeoutError()
    await world.say(ANN, "/memory me")
    assert world.last(ANN_DM).reply.protected


async def test_a_button_never_writes_protected_words_into_an_unprotected_message(world):
    await world.memory.remember(ANN, "I grow tulips")
    await world.say(ANN, "/memory me")
    shown = world.last(ANN_DM)
    before, world.is_protected = shown.reply, True
    await world.press(ANN_DM, shown, next(iter(shown.buttons)))
    assert shown.reply is before
    assert world.last(ANN_DM).reply.protected


@pytest.mark.parametrize("verb", ["notes", "topics", "summary", "members"])
async def test_a_forged_button_makes_no_unprotected_copy(world, verb):
    world.is_protected, world.roles[GROUP, ANN.user_id] = True, Role.MODERATOR
    await world.forge(ANN_DM, f"mem_{verb}___{GROUP}")
    assert world.last(ANN_DM).reply.protected


async def test_a_platform_that_cannot_protect_copies_nothing_protected(memory):
    world = World(memory, has_buttons=False)
    await talk(memory, confined=True)
    await memory.remember(ANN_DM, "I keep bees")
    shown = repr(await ask_everything(world))
    assert "bees" in shown and "zanzibar" not in shown and "How do I" not in shown


async def test_a_commenter_who_is_no_member_gets_their_own_words_alone(world):
    await talk(world.memory)
    world.roles[GROUP, ANN.user_id] = Role.OUTSIDER
    shown = repr(await ask_everything(world))
    assert "How do I plant" in shown and "zanzibar" not in shown
    for verb in ("topics", "notes"):
        assert "cannot confirm" in (await world.say(ANN, f"/memory {verb}")).text


async def test_a_commenter_sees_and_erases_their_data_through_a_link(world):
    await talk(world.memory)
    world.roles[GROUP, ANN.user_id] = Role.OUTSIDER
    world.unreachable.add(ANN.person)
    pointer = await world.say(ANN, "/memory forget tulips")
    found = await world.say(ANN_DM, pointer.buttons["Open a private chat"].url)
    assert "How do I plant" in found.text and "zanzibar" not in found.text
    await world.press(ANN_DM, found, next(iter(found.buttons)))
    assert not await world.finds(BOB, "How do I plant")
    await world.say(ANN, "I like leeks")
    await world.press(ANN, await world.say(ANN, "/memory forget here"), "Yes, erase")
    assert not await world.finds(BOB, "leeks")
