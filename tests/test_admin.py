from datetime import UTC, datetime

import pytest

from memory_plugin import InputError, PlatformIdentity, admin
from memory_plugin.admin import Admin, NotFoundError
from memory_plugin.model.overview import Audience
from tests.support.looking import texts
from tests.support.people import ann, ann_dm, bob


@pytest.fixture
def owner(memory):
    return Admin(memory)


async def all_pages(read):
    entries, after = [], None
    while True:
        page = await read(after=after)
        entries += page.entries
        if (after := page.next) is None:
            return entries


async def test_pages_leave_out_nothing_and_repeat_nothing(memory, owner, monkeypatch):
    monkeypatch.setattr(admin, "PAGE_SIZE", 2)
    same_moment = datetime.now(UTC)
    for number in range(5):
        await memory.record(
            PlatformIdentity.in_group("telegram", number, f"-{number + 1}", chat_title="Клуб"), "Hi"
        )
        await memory.record(ann, f"Rope {number} is long", sent_at=same_moment, spam_exempt=True)
        await memory.remember(ann, f"I own kayak{number}")
    ropes = [f"Rope {number} is long" for number in reversed(range(5))]
    for search in ("", "long ropes"):
        assert [
            each.text
            for each in await all_pages(lambda after, q=search: owner.log(ann.chat, search=q, after=after))
        ] == ropes
    assert (await owner.log(ann.chat, search="rope kayak")).entries == []
    assert len(await all_pages(owner.chats)) == 6
    assert len(await all_pages(lambda after: owner.chats("клуб", after))) == 5
    assert len(await all_pages(lambda after: owner.people(after=after, limit=2))) == 5

    async def facts(after):
        return (await owner.person(ann.person, after)).learnt

    assert len(await all_pages(facts)) == 5
    overview = await owner.overview()
    assert overview.messages == sum(overview.messages_by_day.values()) == overview.unlearnt == 10


@pytest.mark.meaning
async def test_where_an_item_can_be_seen_follows_the_audience_rule(memory, owner):
    async def seen(item_id):
        return set((await owner.item(item_id)).seen_by)

    skill = await memory.remember(ann_dm, "I audit Solidity contracts", category="expertise", shareable=True)
    assert await seen(skill.id) == {Audience(ann_dm.chat)}
    await memory.set_sharing(ann_dm, True)
    assert await seen(skill.id) == {Audience(ann_dm.chat), Audience(None, ann.person)}
    assert await seen((await memory.record(ann, "Hello")).item_id) == {
        Audience(ann.chat),
        Audience(ann_dm.chat),
    }
    assert await seen((await memory.record(ann, "Secret", confined=True)).item_id) == {Audience(ann.chat)}
    assert await seen((await memory.knowledge.add("We open at nine"))[0].id) == {Audience(None)}
    with pytest.raises(NotFoundError):
        await owner.agent("sales").item(skill.id)


async def test_an_answer_shows_what_it_was_shown_then_and_not_what_would_match_now(memory, owner):
    await memory.record(ann, "The rope is in locker 47", message_id="1")
    await memory.knowledge.add("Where is the rope? Ask Ann.", source="faq")
    await memory.record(bob, "Where is the rope?", message_id="3")
    context = await memory.context(bob, "Where is the rope?", message_id="3")
    reply = await memory.record_reply(bob, "Ask Ann", answers="3", context=context)
    await memory.record(ann, "The rope is in the attic now")
    await memory.record(
        ann, "The rope is in locker 47, top shelf", message_id="1", edited_at=datetime.now(UTC)
    )
    await memory.knowledge.add("We open at nine", source="faq")
    answer = await owner.answer((await owner.item(reply.item_id)).item)
    assert (answer.question.text, answer.gone) == ("Where is the rope?", 1)
    assert [(each.item.message_ids, *each[1:]) for each in answer.shown] == [(("1",), True, True)]


@pytest.mark.parametrize("right", ["I have 3 cats", "I have 2 Cats", "I have no pets"])
async def test_a_correction_takes_the_wrong_texts_place(memory, owner, right):
    wrong = await memory.remember(ann, "I have 2 cats")
    with pytest.raises(InputError):
        await owner.correct(wrong.id, " ")
    assert await texts(memory) == ["I have 2 cats"]
    await owner.correct(wrong.id, right)
    assert await texts(memory) == [right]


async def test_counting_an_erasure_changes_nothing(memory, owner):
    said = await memory.record(ann, "The rope is in locker 47", message_id="1")
    await memory.record_reply(ann, "Noted", answers="1")
    item = (await owner.item(said.item_id)).item
    assert await owner.count_erasure(item) == len(await texts(memory)) == await owner.erase_item(item) == 2


async def test_people_are_found_by_the_names_that_they_go_by_now(memory, owner):
    for user_id, group, name, username in (
        ("1", "-1", "Ann", "old_name"),
        ("1", "-2", "Анна Ли", "ann_99"),
        ("2", "-2", "Bob", "___"),
    ):
        await memory.record(
            PlatformIdentity.in_group("telegram", user_id, group, name, username=username), "Hello"
        )
    for search in ("анна", "Anna", "@ANN_99", "1", "telegram:1"):
        assert [each.person for each in (await owner.people(search)).entries] == ["telegram:1"]
    assert [await owner.person_named(typed) for typed in ("@Ann_99", "@___")] == ["telegram:1", "telegram:2"]
    for typed in ("@old_name", "@ann", "@"):
        with pytest.raises(NotFoundError):
            await owner.person_named(typed)
