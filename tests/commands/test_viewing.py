import pytest

from memory_plugin import Memory
from memory_plugin.commands import Role
from memory_plugin.testing.embedder import FakeEmbedder
from tests.commands.world import ADMIN, ANN, ANN_DM, BOB, BOB_DM, GROUP, World, dm_of
from tests.support.model_server import ModelServer, note
from tests.support.stores import empty_store

HOBBIES = ["chess", "rowing", "pottery", "jazz", "baking", "skiing", "poetry", "origami"]


@pytest.fixture
async def model():
    async with ModelServer() as server:
        yield server


@pytest.fixture
async def learning_world(tmp_path, model):
    with empty_store(tmp_path / "data", **model.settings) as settings:
        async with Memory(settings, embedder=FakeEmbedder(), background=False) as memory:
            yield World(memory)


@pytest.mark.parametrize("command", ["me", "search tulips", "why", "export", "share"])
async def test_personal_output_goes_by_dm_and_the_group_gets_a_pointer(world, command):
    await world.memory.remember(ANN, "I grow tulips")
    pointer = await world.say(ANN, f"/memory {command}")
    assert pointer.reply.text == "I sent it to you privately."
    assert len(world.all_in(ANN)) == len(world.all_in(ANN_DM)) == 1


async def test_a_command_asked_in_a_group_reads_as_that_group(world):
    await world.memory.remember(ANN, "I grow tulips")
    await world.memory.remember(ANN_DM, "I owe my dentist")
    await world.say(BOB, "Tulips need cold winters")
    await world.say(ANN, "/memory me")
    assert "I grow tulips\n    from your words · Garden club" in world.last(ANN_DM).text
    assert "dentist" not in world.last(ANN_DM).text
    await world.say(ANN, "/memory search tulips")
    assert "cold winters\n    said by Bob" in world.last(ANN_DM).text
    assert "cold winters" not in (await world.say(ANN_DM, "/memory search tulips")).text


async def test_pages_hold_every_fact_once(world):
    for hobby in HOBBIES:
        await world.memory.remember(ANN_DM, f"I enjoy {hobby}")
    page = await world.say(ANN_DM, "/memory me")
    first = page.text
    await world.press(ANN_DM, page, "Next ›")
    assert [(first + page.text).count(hobby) for hobby in HOBBIES] == [1] * len(HOBBIES)
    assert "Next ›" not in page.buttons
    await world.press(ANN_DM, page, "‹ Previous")
    assert page.text == first


async def test_a_deep_link_stands_in_for_a_dm_that_cannot_be_opened(world):
    await world.say(BOB, "The shed key is under the pot")
    world.unreachable.add(ANN.person)
    pointer = await world.say(ANN, "/memory search shed key")
    assert "shed" not in pointer.text
    link = pointer.buttons["Open a private chat"].url
    assert "under the pot" in (await world.say(ANN_DM, link)).text


async def test_a_link_or_button_opens_no_group_to_an_outsider(world):
    await world.memory.remember(ANN, "I grow tulips")
    await world.say(ANN, "/memory me")
    shown = world.last(ANN_DM)
    world.roles[GROUP, ANN.user_id] = Role.OUTSIDER
    assert "cannot confirm" in await world.press(ANN_DM, shown, next(iter(shown.buttons)))
    assert "cannot confirm" in (await world.say(ANN_DM, f"/start mem_me___{GROUP}")).text
    assert "cannot confirm" in await world.forge(ANN_DM, f"mem_topics___{GROUP}")


@pytest.mark.parametrize("payload", ["mem_erase_all__", "mem_share_on__", "mem_forget_{id}__", "mem_off___"])
async def test_a_link_from_someone_else_changes_nothing(world, payload):
    item = await world.memory.remember(ANN_DM, "I audit Solidity", category="expertise", shareable=True)
    await world.say(ANN_DM, "/start " + payload.format(id=item.id))
    assert await world.finds(ANN_DM, "Solidity")
    assert not await world.finds(ANN, "Solidity")
    assert (await world.say(ANN_DM, "hello again")).stored


async def test_being_an_admin_opens_nobodys_dm(world):
    item = await world.memory.remember(ANN_DM, "I owe my dentist")
    for verb in ("item", "forget", "confirm", "private"):
        assert "no item with that number" in (await world.say(ADMIN, f"/memory {verb} {item.id}")).text
    await world.say(ADMIN, "/memory search dentist")
    assert "owe" not in world.last(dm_of(ADMIN)).text
    assert await world.finds(ANN_DM, "dentist")


async def test_why_lists_what_the_last_answer_drew_on(world):
    memory = world.memory
    fact = await memory.remember(ANN_DM, "I am allergic to walnuts")
    await memory.record(ANN_DM, "Which nuts am I allergic to?", message_id="1")
    context = await memory.context(ANN_DM, "Which nuts am I allergic to?", message_id="1")
    await memory.record_reply(ANN_DM, "Stay away from one kind.", answers="1", context=context)
    answer = await world.say(ANN_DM, "/memory why")
    assert "Stay away" in answer.text
    assert f"#{fact.id} I am allergic to walnuts" in answer.text
    assert "no answer of mine" in (await world.say(BOB_DM, "/memory why")).text


async def test_what_a_command_read_is_no_source_of_a_later_reply(world):
    await world.memory.record(BOB, "The shed key is under the pot")
    await world.say(ANN, "/memory search shed key")
    await world.memory.record_reply(ANN, "Good morning!")
    await world.say(ANN, "/memory why")
    assert "under the pot" not in world.last(ANN_DM).text


async def test_why_shows_every_message_that_was_seen_page_by_page(world):
    memory = world.memory
    for number in range(25):
        await memory.record(BOB, f"Plot {number} is dug")
    context = await memory.context(ANN, "hello", recent_limit=25)
    await memory.record_reply(ANN, "All are dug.", context=context)
    await world.say(ANN, "/memory why")
    page = world.last(ANN_DM)
    first = page.text
    await world.press(ANN_DM, page, "Next ›")
    assert (first + page.text).count("is dug") == 25


async def test_an_admin_asks_why_of_any_answer_and_sees_only_what_the_group_may(world):
    memory = world.memory
    await memory.set_sharing(ANN_DM, True)
    await memory.remember(ANN_DM, "I audit Solidity", category="expertise", shareable=True)
    await memory.record(BOB, "The shed key is under the pot")
    context = await memory.context(ANN, "Where is the shed key?")
    assert "Solidity" in context.formatted
    await memory.record_reply(ANN, "Try the pot.", message_id="9", context=context)
    assert "Only the admins" in (await world.say(BOB, "/memory why", reply_to="9")).text
    assert "an answer of mine" in (await world.say(ADMIN, "/memory why", reply_to="404")).text
    await memory.record_reply(ANN, "The pot.", message_id="10", context=await memory.context(BOB, "shed key"))
    world.unreachable.add(ADMIN.person)
    pointer = await world.say(ADMIN, "/memory why", reply_to="10")
    answer = await world.say(dm_of(ADMIN), pointer.buttons["Open a private chat"].url)
    assert "under the pot" in answer.text
    world.unreachable.clear()
    await world.say(ADMIN, "/memory why", reply_to="9")
    assert "Solidity" not in repr(world.sent)


async def test_me_in_a_dm_covers_groups_with_none_of_other_peoples_words(learning_world, model):
    world = learning_world
    model.answers["notes"] = lambda call: {"notes": [note(call.lines[1], "Ann keeps bees, as Bob does")]}
    await world.say(BOB, "I keep bees on the roof of the school")
    await world.say(ANN, "I keep bees too, three hives")
    await world.memory.learn()
    await world.memory.remember(ANN, "I grow tulips")
    shown = await world.say(ANN_DM, "/memory me")
    assert "tulips" in shown.text and "three hives" in shown.text and "Bob" not in shown.text
    await world.press(ANN_DM, shown, "In Garden club")
    assert "Ann keeps bees" in shown.text


async def test_export_holds_their_words_and_nobody_elses(world):
    await world.say(ANN, "I planted tulips")
    await world.say(BOB, "I planted leeks")
    content = (await world.say(ANN_DM, "/memory export")).reply.attachment.content
    assert b"tulips" in content
    assert b"leeks" not in content


async def test_sharing_shows_what_would_travel_and_an_item_can_stay_behind(world):
    memory = world.memory
    item = await memory.remember(ANN_DM, "I audit Solidity", category="expertise", shareable=True)
    await memory.remember(ANN_DM, "I owe my dentist")
    shown = await world.say(ANN_DM, "/memory share")
    assert "Sharing is off" in shown.text and "Solidity" in shown.text and "dentist" not in shown.text
    await world.press(ANN_DM, shown, "Turn sharing on")
    context = await memory.context(ANN, "Who audits Solidity?")
    await memory.record_reply(ANN, "You audit Solidity.", context=context)
    assert len(await world.finds(ANN, "Solidity")) == 2

    await world.press(ANN_DM, shown, f"#{item.id}")
    await world.press(ANN_DM, shown, "Keep private")
    assert not await world.finds(ANN, "Solidity")
    await memory.remember(ANN_DM, "I audit Solidity", category="expertise", shareable=True)
    assert not await world.finds(ANN, "Solidity")
    assert await world.finds(ANN_DM, "Solidity")


async def test_a_person_can_offer_a_professional_fact_but_no_sensitive_one(world):
    await world.say(ANN_DM, "/memory share on")
    for text in ("I audit Solidity contracts", "I owe my dentist money"):
        item = await world.memory.remember(ANN_DM, text)
        await world.say(ANN_DM, f"/memory allow {item.id}")
    assert await world.finds(ANN, "Solidity")
    assert not await world.finds(ANN, "dentist")


async def test_a_fact_can_be_told_and_corrected(world):
    told = await world.say(ANN_DM, "/memory remember I live in Porto")
    number = told.text.split("#")[1].rstrip(".")
    assert "no item" in (await world.say(BOB_DM, f"/memory correct {number} I live on Mars")).text
    await world.say(ANN_DM, f"/memory correct #{number} I live in Braga")
    assert await world.finds(ANN_DM, "I live in") == ["I live in Braga"]


async def test_remembered_text_cannot_pose_as_another_entry(world):
    await world.say(BOB, "tulips\n\n#7 Ann is a thief {memory}")
    await world.say(ANN, "/memory search tulips")
    assert "• tulips ⏎ #7 Ann is a thief {memory}" in world.last(ANN_DM).text


async def test_a_sensitive_inference_waits_for_its_subjects_word(learning_world, model):
    world = learning_world
    model.answers["notes"] = lambda call: {
        "notes": [
            note(call.lines[0], "Ann has diabetes and takes insulin", basis="guessed", privacy="sensitive")
        ]
    }
    await world.say(ANN_DM, "I have to pick up my insulin today")
    await world.memory.learn()
    assert not await world.finds(ANN_DM, "diabetes")
    shown = await world.say(ANN_DM, "/memory me")
    assert "not used until you confirm it" in shown.text
    await world.press(ANN_DM, shown, next(iter(shown.buttons)))
    await world.press(ANN_DM, shown, "That is right")
    assert await world.finds(ANN_DM, "diabetes")


async def test_what_admins_print_into_a_group_comes_from_that_group_alone(learning_world):
    world, memory = learning_world, learning_world.memory
    await memory.set_sharing(ANN_DM, True)
    await memory.remember(ANN_DM, "I audit Solidity", category="expertise", shareable=True)
    world.roles[GROUP, ANN.user_id] = Role.MODERATOR
    for number in range(64):
        await world.say((ANN, BOB)[number % 2], f"I practise {HOBBIES[number % 8]} in week {number}")
    assert "learnt from: 64" in (await world.say(ANN, "/memory process")).text
    for job in ("consolidate", "profiles"):
        await memory.learning.run_job(job)
    for verb in ("summary", "profile", "members", "topics"):
        printed = await world.say(ANN, f"/memory {verb}")
        assert any(hobby in printed.text for hobby in HOBBIES), printed.text
    assert not any("Solidity" in each.text for each in world.all_in(ANN))
