import pytest

from tests.commands.world import ADMIN, ANN, ANN_DM, BOB, World, dm_of, in_group

RULE = "Club rule: no dogs in the greenhouse"


async def subjects(memory, words):
    return [hit.item.subject for hit in await memory.search(BOB, words) if words in hit.text]


@pytest.mark.parametrize("command", ["note", "notes add", "remember"])
async def test_an_admin_adds_lists_and_removes_the_groups_notes(world, command):
    added = await world.say(ADMIN, f"/memory {command} {RULE}")
    number = added.text.split("#")[1].rstrip(".")
    assert f"#{number} {RULE}" in (await world.say(ANN, "/memory notes")).text
    assert await subjects(world.memory, "dogs") == [None]
    assert RULE in (await world.memory.context(BOB, "Are dogs allowed in the greenhouse?")).formatted
    assert not await world.finds(in_group("2", "Bob", chat_id="-5"), "dogs")
    for removal in (f"notes remove {number}", f"note remove {number}", f"forget {number}"):
        await world.say(ANN, f"/memory {removal}")
    assert await world.finds(BOB, "dogs")
    await world.say(ADMIN, f"/memory notes remove {number}")
    assert "none yet" in (await world.say(ANN, "/memory notes")).text


async def test_a_member_writes_no_note_for_the_group(world):
    for command in ("note", "notes add"):
        assert "Only the admins" in (await world.say(ANN, f"/memory {command} {RULE}")).text
    assert not (await world.say(ANN, f"/memory remember {RULE}")).buttons
    assert await subjects(world.memory, "dogs") == [ANN.person]
    assert "only in a group" in (await world.say(ANN_DM, "/memory notes")).text


async def test_removing_a_note_removes_nothing_else(world):
    fact = await world.memory.remember(ANN, "I grow tulips")
    assert "no note" in (await world.say(ADMIN, f"/memory notes remove {fact.id}")).text
    assert await world.finds(BOB, "tulips")


async def test_an_admin_says_whether_it_is_about_them_or_for_the_group(world):
    told = await world.say(ADMIN, "/memory remember We meet on Fridays")
    assert await subjects(world.memory, "Fridays") == [ADMIN.person]
    await world.press(ADMIN, told, "Make it the group's note")
    assert await subjects(world.memory, "Fridays") == [None]
    await world.press(ADMIN, told, "It is about me")
    assert await subjects(world.memory, "Fridays") == [ADMIN.person]


async def test_the_choice_works_without_buttons(memory):
    world = World(memory, has_buttons=False)
    told = await world.say(ADMIN, "/memory remember Allergy: peanuts")
    await world.say(ADMIN, "yes", reply_to=told.id)
    assert "peanuts" not in (await world.say(ANN, "/memory notes")).text
    assert "peanuts" in (await world.say(dm_of(ADMIN), "/memory me")).text
