import pytest

from memory_plugin.commands import Role
from tests.commands.world import ADMIN, ANN, ANN_DM, BOB, GROUP, World, dm_of


async def chatter(world):
    await world.say(ANN, "I planted tulips", message_id="1")
    await world.say(BOB, "I planted leeks", message_id="2")
    await world.say(ANN_DM, "I planted poppies")


async def planted(world):
    found = await world.finds(BOB, "planted") + await world.finds(ANN_DM, "planted")
    return {text.split()[-1] for text in found}


async def test_a_chat_is_forgotten_only_once_its_asker_confirms(world):
    await chatter(world)
    question = await world.say(ANN, "/memory forget")
    await world.press(ANN, question, "This chat")
    assert await world.press(BOB, question, "Yes, erase") == "That question is for someone else."
    assert await planted(world) == {"tulips", "leeks", "poppies"}
    await world.press(ANN, question, "Yes, erase")
    assert await planted(world) == {"leeks", "poppies"}
    assert not question.buttons


async def test_everything_can_be_forgotten_or_the_question_cancelled(world):
    await chatter(world)
    await world.press(ANN, await world.say(ANN, "/memory forget everything"), "Cancel")
    await world.say(ANN, "/memory erase all")
    assert await planted(world) == {"tulips", "leeks", "poppies"}
    await world.press(ANN, await world.say(ANN, "/memory forget all"), "Yes, erase")
    assert await planted(world) == {"leeks"}


async def test_a_message_is_forgotten_for_its_author_or_an_admin(world):
    await chatter(world)
    assert "Only its author" in (await world.say(ANN, "/memory forget", reply_to="2")).text
    await world.say(ANN, "/memory forget", reply_to="1")
    assert await planted(world) == {"leeks", "poppies"}
    await world.say(ADMIN, "/memory forget", reply_to="2")
    assert await planted(world) == {"poppies"}


async def test_an_item_is_forgotten_for_its_subject_or_an_admin_of_its_group(world):
    tulips = await world.memory.remember(ANN, "I grow tulips")
    roses = await world.memory.remember(ANN, "My roses won a medal")
    await world.say(BOB, f"/memory forget {tulips.id}")
    assert await world.finds(BOB, "tulips")
    await world.say(ANN, f"/memory forget {tulips.id}")
    await world.say(ADMIN, f"/memory forget {roses.id}")
    assert not await world.finds(BOB, "tulips") + await world.finds(BOB, "roses")


async def test_a_reset_needs_an_admin_at_the_moment_of_the_press(world):
    await chatter(world)
    question = await world.say(ADMIN, "/memory reset")
    assert "Only the admins" in await world.forge(BOB, f"mem_wipe___{GROUP}")
    world.roles[GROUP, ADMIN.user_id] = Role.MEMBER
    assert "Only the admins" in await world.press(ADMIN, question, "Yes, erase")
    assert await planted(world) == {"tulips", "leeks", "poppies"}
    world.roles[GROUP, ADMIN.user_id] = Role.MODERATOR
    await world.press(ADMIN, question, "Yes, erase")
    assert await planted(world) == {"poppies"}


async def test_without_buttons_a_question_is_answered_by_reply_and_only_once(memory):
    world = World(memory, has_buttons=False)
    await chatter(world)
    panel = await world.say(ANN, "/memory")
    assert "5. Forget" in panel.text
    menu = await world.say(ANN, "5", reply_to=panel.id)
    question = await world.say(ANN, "1", reply_to=menu.id)
    assert "someone else" in (await world.say(BOB, "yes", reply_to=question.id)).text
    assert (await world.say(ANN, "yes")).stored
    assert await planted(world) == {"tulips", "leeks", "poppies"}
    await world.say(ANN, "Yes!", reply_to=question.id)
    assert await planted(world) == {"leeks", "poppies"}
    assert (await world.say(ANN, "yes", reply_to=question.id)).stored


@pytest.mark.parametrize(
    ("who", "command", "amount"),
    [
        (ANN, "forget here", "1,"),
        (ANN, "forget all", "1 here"),
        (ANN_DM, "forget all", "2,"),
        (ADMIN, "reset", "2,"),
    ],
)
async def test_a_bulk_erasure_says_how_much_and_tells_a_group_nothing_of_other_chats(
    world, who, command, amount
):
    await chatter(world)
    assert f"Items to erase: {amount}" in (await world.say(who, f"/memory {command}")).text


@pytest.mark.parametrize(
    ("named", "fields"), [("@bob_u", {}), ("Bob", {"reply_to_user_id": "2"}), ("@bob_u", {"reply_to": "2"})]
)
async def test_naming_someone_else_erases_nobody(world, named, fields):
    await chatter(world)
    answer = await world.say(ADMIN, f"/memory forget {named}", **fields)
    assert "only have themselves" in answer.text and not answer.buttons
    assert await planted(world) == {"tulips", "leeks", "poppies"}


@pytest.mark.parametrize("has_buttons", [True, False])
async def test_words_list_a_persons_own_matches_to_choose_from(memory, has_buttons):
    world = World(memory, has_buttons=has_buttons)
    await chatter(world)
    assert "privately" in (await world.say(ANN, "/memory forget planted")).text
    found = world.last(ANN_DM)
    assert "tulips" in found.text and "leeks" not in found.text
    assert await planted(world) == {"tulips", "leeks", "poppies"}
    if has_buttons:
        await world.press(ANN_DM, found, next(iter(found.buttons)))
    else:
        await world.say(ANN_DM, "1", reply_to=found.id)
    assert await planted(world) == {"leeks", "poppies"}
    await world.say(ADMIN, "/memory forget planted")
    assert "nothing of yours" in world.last(dm_of(ADMIN)).text


async def test_a_number_that_was_said_and_its_hidden_copy_can_be_forgotten(world):
    for _ in range(2):
        await world.say(ANN, "The code of my front door is 48217")
    await world.say(ANN, "/memory forget 48217")
    found = world.last(ANN_DM)
    assert "hidden as a repeat" in found.text
    for button in found.buttons.values():
        await world.forge(ANN_DM, button.payload)
    assert (await world.memory.stats()).messages == 0
