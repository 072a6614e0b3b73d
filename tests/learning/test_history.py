"""What replaces what, and what the model is shown to decide it."""

from datetime import UTC, datetime, timedelta

import pytest

from memory_plugin.model.errors import InputError
from memory_plugin.model.items import Kind
from tests.learning.scene import ANN, ANN_DM, BOB, member

BOWLING, KARAOKE = "Bowling is on the 25th", "Karaoke is on the 26th"


def now(scene, **later):
    return datetime.fromtimestamp(scene.now, UTC) + timedelta(**later)


async def plan_bowling(scene, **fields):
    return await scene.learn(ANN, "bowling on the 25th", BOWLING, type="group", replaces=[], **fields)


async def test_any_member_changes_the_groups_plan(scene):
    await plan_bowling(scene)
    await scene.learn(BOB, "no bowling; karaoke on the 26th", KARAOKE, type="group", replaces=[BOWLING])
    old, new = await scene.stored()
    assert (old.superseded_at, new.superseded_at) == (new.at, None)


@pytest.mark.parametrize("undo", ["edit", "erase"])
async def test_a_retraction_stores_nothing_and_is_undone_with_its_message(scene, undo):
    await plan_bowling(scene)
    said = await scene.learn(BOB, "bowling is off", "Bowling is off", type="retraction", replaces=[BOWLING])
    await scene.memory.learning.run_job("consolidate")
    assert (await scene.current(), len(await scene.stored())) == ([], 1)
    scene.server.answers["notes"] = {"notes": []}
    if undo == "edit":
        await scene.say(BOB, "bowling is on", message_id=said, edited_at=now(scene))
        await scene.memory.learn()
    else:
        await scene.memory.erase.message(BOB, said)
        await scene.memory.learning.run_job("consolidate")
    assert await scene.current() == [BOWLING]


async def test_a_plan_is_history_once_its_day_is_over_in_the_chats_time_zone(scene):
    await scene.restart(timezone="Asia/Tokyo")
    await plan_bowling(scene, until="2030-03-25")
    await scene.learn(ANN, "I moved last week", "Ann moved on 1 March", replaces=[], until="2030-03-01")
    scene.now = datetime(2030, 3, 25, 14, 59, tzinfo=UTC).timestamp()
    await scene.tick()
    assert BOWLING in await scene.current()
    await scene.tick(after=120)
    assert await scene.current() == ["Ann moved on 1 March"]


async def test_erasing_the_middle_of_three_does_not_bring_back_the_first(scene):
    said, before = [], []
    for city in ("Oslo", "Lima", "Kyiv"):
        said.append(await scene.learn(ANN, f"I stay in {city}", f"Ann stays in {city}", replaces=before))
        before = [f"Ann stays in {city}"]
    await scene.memory.erase.message(ANN, said[1])
    await scene.memory.learning.run_job("consolidate")
    assert await scene.current() == ["Ann stays in Kyiv"]


async def test_neither_hearsay_nor_a_guess_replaces_a_persons_own_word(scene):
    own = "Ann is in Oslo"
    await scene.learn(ANN, "now in Oslo", own, replaces=[])
    await scene.say(ANN, "hello")
    await scene.learn(BOB, "Ann is in Lima", "Ann is in Lima", replaces=[own])
    await scene.learn(ANN, "Kyiv is cold", "Ann is in Kyiv", basis="guessed", replaces=[own])
    assert own in await scene.current()


@pytest.mark.meaning
async def test_a_note_replaces_only_one_that_is_related_in_words_or_meaning(scene):
    known = ["Ann drives a Skoda", "Ann collects medieval manuscripts"]
    for text in known:
        await scene.memory.remember(ANN, text)
    await scene.learn(ANN, "sold my car", "Ann has no car", replaces=known)
    assert await scene.current() == [known[1], "Ann has no car"]


async def test_of_many_notes_the_model_sees_those_that_bear_on_the_batch(scene):
    await scene.memory.remember(ANN_DM, "I sail a dinghy")
    for number in range(60):
        await scene.memory.remember(ANN_DM, f"I built gadget{number}")
    await scene.learn(ANN_DM, "sold the dinghy", "Ann sold her dinghy", replaces=["I sail a dinghy"])
    assert len(scene.server.calls[0].known) == 40


async def answer_the_bot(scene, who, question="Are you vegetarian?", **reply):
    asked = await scene.learn(who, "plan my dinners", "Ann wants dinners", type="chatter")
    await scene.memory.record_reply(who, question, message_id="bot", answers=asked, **reply)
    await scene.learn(who, "yes", "Ann is vegetarian", replaces=[])


async def test_an_answer_to_the_bot_is_learnt_and_goes_with_the_question(scene):
    await answer_the_bot(scene, ANN_DM)
    assert await scene.current() == ["Ann is vegetarian"]
    await scene.memory.erase.message(ANN_DM, "bot")
    assert await scene.current() == []


async def test_the_bots_words_are_no_source(scene):
    await scene.memory.record_reply(ANN, "You own a yacht")
    await scene.learn(ANN, "I keep bees", "Ann owns a yacht", quote="You own a yacht")
    await scene.learn(ANN, "I keep wasps", "Ann owns a yacht")
    assert await scene.stored() == []


async def test_a_choice_among_the_bots_offers_is_learnt(scene):
    await scene.memory.record_reply(ANN, "I suggest Hotel Amano or Michelberger.")
    await scene.learn(ANN, "I'll take the second one", "Ann chose Michelberger")
    assert await scene.current() == ["Ann chose Michelberger"]


async def test_a_reply_that_was_shown_a_shared_item_is_left_out_in_the_group(scene):
    await scene.memory.remember(ANN_DM, "I audit Solidity", shareable=True)
    await scene.memory.set_sharing(ANN_DM, True)
    await answer_the_bot(
        scene, ANN, "Still on Solidity?", context=await scene.memory.context(ANN, "Solidity")
    )
    assert not any("Solidity" in call.prompt for call in scene.server.calls)


async def test_what_a_reply_brought_from_a_group_is_not_shared_from_the_dm(scene):
    await scene.learn(ANN, "I audit Solidity", "-", type="chatter")
    context = await scene.memory.context(ANN_DM, "Solidity")
    await scene.memory.record_reply(ANN_DM, "Do you audit Solidity?", context=context)
    await scene.learn(ANN_DM, "yes", "Ann audits Solidity", replaces=[])
    assert [(note.text, note.shareable) for note in await scene.stored()] == [("Ann audits Solidity", False)]


async def test_one_private_note_does_not_stop_later_ones_from_being_shared(scene):
    await scene.say(ANN_DM, "I work at Globex", "keep that between us", *map(str, range(12)))
    await scene.memory.learn()
    scene.now += 2 * 86_400
    await scene.learn(ANN_DM, "I audit Solidity", "Ann audits Solidity", replaces=[])
    assert (await scene.stored())[-1].shareable


async def test_where_history_is_hidden_a_newcomer_gets_new_notes_and_nothing_older(scene):
    zoe = member("Zoe")
    await scene.learn(ANN, "I hoard zeppelins", "Ann hoards zeppelins", replaces=[])
    await scene.memory.events.set_hides_history(ANN, True)
    await scene.say(ANN, "I bake bread")
    scene.now += 60
    await scene.memory.events.member_joined(zoe, now(scene))
    await scene.say(zoe, "I keep bees")
    await scene.say(ANN, "I keep wasps")
    await scene.memory.learn()
    assert not {"zeppelins", "bread"} & set(scene.server.calls[-1].prompt.replace('"', " ").split())
    seen = [fact.text for person in (zoe, ANN) for fact in await scene.memory.facts(zoe, about=person.person)]
    assert seen == ["Zoe: I keep bees", "Ann: I keep wasps"]


async def test_someone_first_seen_where_history_is_hidden_gets_their_own_facts(scene):
    await scene.learn(ANN, "I hoard zeppelins", "Ann hoards zeppelins", replaces=[])
    await scene.memory.events.set_hides_history(ANN, True)
    await scene.learn(BOB, "I keep bees", "Bob keeps bees", replaces=[])
    assert [fact.text for fact in await scene.memory.facts(BOB)] == ["Bob keeps bees"]


async def test_a_fact_said_again_after_a_closed_group_grew_is_recalled_again(scene):
    await scene.memory.controls.set_history_open(ANN, False)
    await scene.learn(ANN, "I keep bees", "Ann keeps bees", replaces=[])
    scene.now += 60
    await scene.memory.events.member_joined(BOB, now(scene))
    await scene.learn(ANN, "I keep bees", "Ann keeps bees", replaces=[])
    assert [len(fact.message_ids) for fact in await scene.memory.facts(ANN)] == [1]


async def test_remember_replaces_only_what_this_speaker_may(scene):
    remember = scene.memory.learning.remember
    tea, elsewhere, bobs = [await remember(who, "I like tea") for who in (ANN, ANN_DM, BOB)]
    rule = await scene.memory.learning.add_group_note(ANN, "No spoilers")
    await remember(ANN, "I like coffee", replaces=tea.id)
    for wrong in (tea.id, elsewhere.id, bobs.id, rule.id, 0, 10**30):
        with pytest.raises(InputError, match="current fact"):
            await remember(ANN, "I like cocoa", replaces=wrong)
    assert await scene.current() == ["I like tea", "I like tea", "No spoilers", "I like coffee"]


async def test_a_remembered_fact_goes_with_its_message(scene):
    said = await scene.say(ANN, "note that I like tea", expires_at=now(scene, hours=1))
    fact = await scene.memory.learning.remember(ANN, "Likes tea", message_id=said)
    assert (fact.message_ids, fact.expires_at) == ((said,), now(scene, hours=1, seconds=-1))
    with pytest.raises(InputError, match="not remembered"):
        await scene.memory.learning.remember(BOB, "Likes tea", message_id=said)
    await scene.memory.erase.message(ANN, said)
    assert await scene.stored() == []


async def test_remember_does_not_copy_a_shared_item_into_the_group(scene):
    shared = await scene.memory.remember(ANN_DM, "I audit Solidity", shareable=True)
    with pytest.raises(InputError, match="may not be kept"):
        await scene.memory.learning.remember(ANN, "Audits Solidity", shown=[shared])


async def test_a_groups_own_note_is_nobodys_and_learning_leaves_it_alone(scene):
    rule = await scene.memory.learning.add_group_note(ANN, BOWLING)
    assert (rule.kind, rule.subject) == (Kind.GROUP_MEMORY, None)
    await plan_bowling(scene, repeats=[BOWLING])
    await scene.learn(ANN, "karaoke on the 26th", KARAOKE, type="group", replaces=[])
    scene.server.script.append(
        lambda call: {"notes": [call.lines[0].note(type="retraction", replaces=list(call.known.values()))]}
    )
    await scene.say(ANN, "bowling and karaoke are off")
    await scene.memory.learn()
    assert await scene.current() == [BOWLING]
    assert await scene.memory.learning.group_notes(BOB) == [rule]
    with pytest.raises(InputError, match="only a group"):
        await scene.memory.learning.add_group_note(ANN_DM, "No spoilers")
