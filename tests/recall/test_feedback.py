import pytest

from memory_plugin import InputError, PlatformIdentity
from tests.recall.chat import learn, say
from tests.support.people import ago, ann, ann_dm, bob, found


async def answered(memory, query="standup"):
    """A reply with the id "r" that used one memory."""
    item = await learn(memory, ann, "group_memory", "The standup is at nine")
    context = await memory.context(ann, query)
    await memory.record_reply(ann, "At nine.", message_id="r", context=context)
    return item, context


async def usefulness(memory, item):
    return next(hit.item.usefulness for hit in await memory.search(ann, item.text) if hit.item.id == item.id)


async def test_a_person_has_one_reaction(memory):
    item, _ = await answered(memory)
    for emojis, expected in (
        (["👍"], 10.5),
        (["👍", "❤️"], 10.5),
        (["👎"], 9.7),
        (["🤔"], 10),
        ([":+1:"], 10.5),
        ([], 10),
    ):
        await memory.react(bob, "r", emojis)
        assert await usefulness(memory, item) == expected


async def test_repeats_pump_nothing_and_success_does_not_undo_a_complaint(memory):
    item, context = await answered(memory)
    await memory.rate(ann, 1, message_id="r")
    for _ in range(5):
        await memory.report(ann, context, success=True)
        await memory.rate(bob, 5, item_id=item.id)
    assert await usefulness(memory, item) == 10 - 1.5 + 0.5 + 2
    await memory.report(ann, context, success=False)
    assert await usefulness(memory, item) == 10 - 1.5 - 0.3 + 2


async def test_usefulness_stays_in_range_and_shapes_ranking(memory):
    first = await learn(memory, ann, "group_memory", "The standup is at nine")
    await learn(memory, ann, "group_memory", "The standup is in room four")
    before = await found(memory, ann, "standup at nine")
    for number in range(8):
        await memory.rate(PlatformIdentity.in_group("telegram", f"9{number}", "-100"), 1, item_id=first.id)
    assert await usefulness(memory, first) == 0
    assert await found(memory, ann, "standup") == before[::-1]


async def test_only_a_reply_of_the_bot_in_this_chat_takes_reactions(memory):
    await answered(memory)
    await say(memory, bob, "standup", message_id="m")
    assert [await memory.react(who, key, ["👍"]) for who, key in ((ann, "m"), (ann, "?"), (ann_dm, "r"))] == [
        0,
        0,
        0,
    ]


async def test_someone_who_opted_out_leaves_no_vote(memory):
    await answered(memory)
    await memory.controls.set_consent(bob, False)
    assert await memory.react(bob, "r", ["👍"]) == 0


async def test_bad_ratings_are_refused(memory):
    secret = await memory.remember(ann_dm, "I snore")
    for rating, target in ((5, {"item_id": secret.id}), (6, {"message_id": "r"}), (5, {})):
        with pytest.raises(InputError):
            await memory.rate(bob, rating, **target)


async def test_preload_is_the_same_for_everyone_until_its_items_change(memory):
    kept = await learn(memory, ann, "group_memory", "The standup is at nine", at=ago(days=3))
    doubted = await learn(memory, ann, "group_memory", "The standup is cancelled")
    await memory.remember(ann_dm, "I audit Solidity", category="expertise", shareable=True)
    await memory.set_sharing(ann_dm, True)
    await memory.rate(bob, 2, item_id=doubted.id)
    before = await memory.preload(ann)
    assert before.formatted == f"## Group Knowledge\n- [{kept.at.date()}] {kept.text}"
    await say(memory, bob, "Good morning")
    await memory.rate(bob, 5, item_id=kept.id)
    assert (await memory.preload(bob)).formatted == before.formatted


async def test_a_small_preload_keeps_the_most_useful(memory):
    notes = [
        await learn(memory, ann, "group_memory", f"Room {number} has a projector and a sofa")
        for number in range(5)
    ]
    await memory.rate(bob, 4, item_id=notes[1].id)
    assert (await memory.preload(ann, budget=100)).item_ids == (notes[1].id,)
