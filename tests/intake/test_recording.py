import asyncio
import logging

import pytest

from memory_plugin import InputError, LimitError, Memory, PlatformIdentity
from memory_plugin.intake import recording
from memory_plugin.model.items import Refusal
from memory_plugin.model.limits import MAX_TEXT
from tests.support.people import ago, ann, ann_dm, bob, context_or_empty, found, shown


@pytest.mark.meaning
async def test_a_message_is_found_by_its_words_at_once_and_by_meaning_after_a_flush(memory):
    await memory.record(ann, "My dog is called Biscuit", message_id="7")
    await memory.record(bob, "The invoice is overdue")
    assert (await memory.search(bob, "biscuit"))[0].message_ids == ("7",)
    await memory.flush()
    assert (await found(memory, bob, "who has a puppy?"))[0] == "My dog is called Biscuit"


async def test_a_redelivery_is_stored_once(memory):
    receipts = await asyncio.gather(
        *(memory.record(ann, "hello there", message_id=key) for key in ("7", 7, "7"))
    )
    assert [receipt.stored for receipt in receipts] == [True, False, False]
    assert (await memory.record(ann_dm, "the same id in another chat", message_id="7")).stored
    assert (await memory.stats()).messages == 2


async def test_messages_survive_a_restart(settings):
    async with Memory(settings) as memory:
        await memory.record(ann, "The meetup is in Lisbon")
    async with Memory(settings) as memory:
        assert await found(memory, bob, "meetup") == ["The meetup is in Lisbon"]


async def test_each_instance_sees_the_others_writes_at_its_next_read(memory, settings):
    async with Memory(settings, background=False) as other:
        await memory.record(ann, "The meetup is in Lisbon")
        assert await found(other, bob, "meetup") == await found(memory, bob, "meetup") != []
        await other.forget(ann)
        assert await found(memory, bob, "meetup") == []


async def test_the_newest_edit_wins_in_whatever_order_they_arrive(memory):
    await memory.record(ann, "We meet in Porto", message_id="1")
    await memory.record(ann, "We meet in Madrid", message_id="1", edited_at=ago(seconds=1))
    await memory.record(ann, "We meet in Braga", message_id="1", edited_at=ago(seconds=2))
    await memory.record(ann, "We meet in Porto", message_id="1")
    await memory.record(bob, "We meet at my place", message_id="1", edited_at=ago(seconds=0))
    assert await found(memory, bob, "meet Porto Madrid Braga") == ["We meet in Madrid"]


async def test_a_streamed_reply_ends_as_one_message(memory):
    for text in ("The capital", "The capital of Peru", "The capital of Peru is Lima"):
        await memory.record_reply(ann, text, message_id="9")
    assert await found(memory, ann, "capital") == ["The capital of Peru is Lima"]


@pytest.mark.parametrize(
    "text",
    [
        "🎉🎉",
        "مرحبا بالعالم",
        "שלום עולם",
        "a\0b nul",
        'NEAR("x" OR) AND * ^ -y',
        "'; DROP TABLE items; --",
        "long " * 50_000,
    ],
    ids=range(7),
)
async def test_odd_texts_are_ordinary_input(memory, text):
    assert (await memory.record(ann, text)).stored
    await memory.flush()
    assert await found(memory, bob, text) == [text]
    assert len((await memory.context(bob, text, budget=500)).formatted) <= 500


async def test_half_an_emoji_is_stored(memory):
    await memory.record(ann, "party \ud83c")
    assert await found(memory, bob, "party \ud83c") == ["party ?"]


async def test_nothing_is_stored_of_an_empty_text_or_an_unknown_audience(memory):
    assert (await memory.record(ann, " \n")).refusal is Refusal.EMPTY
    assert (await memory.record(PlatformIdentity.unknown("telegram", "1"), "hi")).refusal is Refusal.NO_CHAT
    assert (await memory.stats()).messages == 0
    assert await shown(memory, ann, "") == (await memory.context(ann, "")).formatted


async def test_bad_input_is_named(memory):
    with pytest.raises(LimitError, match="1,000,000"):
        await memory.record(ann, "x" * (MAX_TEXT + 1))
    with pytest.raises(LimitError, match="query"):
        await memory.search(ann, "x" * (MAX_TEXT + 1))
    with pytest.raises(InputError, match="sent_at"):
        await memory.record(ann, "hi", sent_at="yesterday")
    with pytest.raises(InputError, match="message_id"):
        await memory.record(ann, "hi", message_id="")
    with pytest.raises(InputError, match="chat_id"):
        PlatformIdentity.in_group("telegram", "1", None)


async def test_a_flood_is_refused_past_the_limit_and_does_not_starve_another_chat(memory, monkeypatch):
    monkeypatch.setattr(recording, "MAX_WAITING", 1000)
    flood = [asyncio.ensure_future(memory.record(ann, f"line {n}", spam_exempt=True)) for n in range(1001)]
    assert (await asyncio.ensure_future(memory.record(ann_dm, "hello"))).stored
    assert sum(task.done() for task in flood) < 500
    outcomes = await asyncio.gather(*flood, return_exceptions=True)
    assert [type(each) for each in outcomes if isinstance(each, Exception)] == [LimitError]


def test_keys_are_as_people_see_them_and_never_collide():
    assert (ann.person, ann.chat, ann_dm.chat) == ("telegram:1", "telegram_-100", "dm_telegram:1")
    lookalikes = [
        PlatformIdentity.in_group(*each)
        for each in [("a_b", "1", "c"), ("a", "1", "b_c"), ("dm_a", "1", "b")]
    ]
    assert len({each.chat for each in lookalikes}) == 3
    with pytest.raises(InputError):
        PlatformIdentity.in_group("dm", "2", "telegram:1")


async def test_no_text_reaches_the_log(memory, caplog):
    caplog.set_level(logging.DEBUG)
    await memory.record(ann, "my password is hunter2")
    await memory.flush()
    await memory.context(ann, "hunter2")
    await context_or_empty(memory, ann, "hunter2" * 200_000)
    assert caplog.records
    assert "hunter2" not in caplog.text


async def test_the_first_account_is_the_default_agent_and_others_are_their_own(settings):
    async with Memory(settings) as memory:
        first, second = [await memory.for_account("telegram", account) for account in ("10", "20")]
        assert first is memory is await memory.for_account("xmtp", "30")
        await first.record(ann_dm, "told to the first bot", message_id="1")
        assert (await second.record(ann_dm, "told to the second bot", message_id="1")).stored
    async with Memory(settings) as memory:
        assert await found(await memory.for_account("telegram", "20"), ann_dm, "told") == [
            "told to the second bot"
        ]
