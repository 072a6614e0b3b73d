import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from memory_plugin import Memory
from memory_plugin.testing.embedder import FakeEmbedder
from tests.commands.world import ADMIN, ADVERT, ANN, ANN_DM, BOB, World, in_group

REWORDED = [
    "Earn free crypto from home today, join our channel now",
    "Join our channel now and earn free crypto today from home",
    "From home today, earn crypto for free: join our channel",
    "Our channel: join now, free crypto to earn from home today",
    "Free crypto today! Earn it from home, now join our channel",
]


async def flood(world, who, times=5):
    return [await world.say(who, f"{ADVERT} {number}") for number in range(times)]


async def test_a_flooder_is_blocked_by_the_fifth_message_in_that_chat_alone_and_told_once(world):
    receipts = await flood(world, ANN, 8)
    assert [receipt.is_spam for receipt in receipts[:4]] == [False, True, True, True]
    assert receipts[4].is_blocked and not receipts[5].stored
    assert sum("keep repeating" in each.text for each in world.sent) == 1
    assert not await world.finds(BOB, "dollars")
    assert (await world.memory.stats()).pending == 0
    for who in (BOB, ANN_DM, in_group("1", "Ann", chat_id="-5")):
        assert (await world.say(who, "hello")).stored
    assert "while you are blocked" in (await world.say(ANN, "/memory remember buy now")).text


async def test_a_block_survives_a_restart_and_erasure_and_then_expires(settings):
    now = [datetime.now(UTC).timestamp()]
    async with Memory(settings, embedder=FakeEmbedder(), clock=lambda: now[0]) as memory:
        await flood(World(memory), ANN)
        await memory.forget(ANN, everywhere=True)
    async with Memory(settings, embedder=FakeEmbedder(), clock=lambda: now[0]) as memory:
        world = World(memory)
        now[0] += 3599
        assert (await world.say(ANN, "hello")).is_blocked
        assert not world.sent
        now[0] += 2
        assert (await world.say(ANN, "hello")).stored


@pytest.mark.parametrize(
    ("command", "fields"),
    [
        ("/unblock @ANN_u", {}),
        ("/unblock 1", {}),
        ("/unblock Ann", {}),
        ("/unblock", {"reply_to_user_id": "1"}),
    ],
)
async def test_only_an_admin_lifts_a_block(world, command, fields):
    await flood(world, ANN)
    assert "Ann (id 1)" in (await world.say(ADMIN, "/memory blocked")).text
    for who in (ANN, BOB):
        await world.say(who, command, **fields)
    assert "not blocked" in (await world.say(ADMIN, "/unblock @someone_else", **fields)).text
    assert "not blocked" in (await world.say(ADMIN, "/unblock Zed", reply_to="1", reply_to_user_id="1")).text
    assert await world.commands.is_blocked(ANN)
    assert "Ann is no longer blocked" in (await world.say(ADMIN, command, **fields)).text
    assert (await world.say(ANN, "sorry about that")).stored


async def test_nobody_lifts_the_block_of_their_own_dm(world):
    await flood(world, ANN_DM)
    assert "5 min" in world.last(ANN_DM).text
    await world.say(ANN_DM, "/unblock 1")
    assert await world.commands.is_blocked(ANN_DM)


async def test_an_admin_is_never_blocked(world):
    assert all(receipt.stored and not receipt.is_blocked for receipt in await flood(world, ADMIN, 10))


async def test_an_admins_burst_leaves_them_unblocked(world):
    receipts = await asyncio.gather(*(world.say(ADMIN, ADVERT) for _ in range(8)))
    assert not any(receipt.is_blocked for receipt in receipts)
    assert not any("keep repeating" in each.text for each in world.sent)
    assert (await world.say(ADMIN, "hello")).stored


async def test_of_a_few_copies_the_newest_counts(memory):
    for number in "12":
        await memory.record(ANN, "The plant sale is behind the old library", message_id=number)
    assert [hit.message_ids for hit in await memory.search(BOB, "plant sale")] == [("2",)]
    assert (await memory.stats()).pending == 1


async def test_replies_albums_edits_and_redeliveries_block_nobody(memory):
    for number in range(6):
        await memory.record_reply(ANN, ADVERT)
        await memory.record(ANN, ADVERT, spam_exempt=True)
        await memory.record(BOB, ADVERT, message_id="1")
        await memory.record(BOB, f"{ADVERT} {number}", message_id="1", edited_at=datetime.now(UTC))
    await memory.flush()
    for who in (ANN, BOB):
        assert (await memory.spam.status(who.person)).total_spam_count == 0


@pytest.mark.parametrize(
    "pattern",
    [
        "Note {n}: nothing much happened at the depot this week",
        "Invoice {n} was paid in full by the customer, and the receipt went out with the morning post as usual",
        "message number {n}",
        "Reminder: {name} waters the greenhouse plants this week",
        "Напоминание: на этой неделе теплицу поливает {name}",
    ],
)
@pytest.mark.meaning
async def test_look_alike_notes_all_stay(memory, pattern):
    for number, name in enumerate(["Rosa", "Ivan", "Mei", "Omar", "Lena", "Kofi", "Juan", "Asha"]):
        assert (await memory.record(ANN, pattern.format(n=number, name=name))).stored
        await memory.flush()
    assert (await memory.stats()).spam == (await memory.spam.status(ANN.person)).total_spam_count == 0


async def test_a_reworded_flood_is_caught_once_it_is_embedded(settings):
    async with Memory(settings, background=False) as memory:
        assert not any([(await memory.record(ANN, text)).is_spam for text in REWORDED])
        await memory.flush()
        assert (await memory.record(ANN, "hello")).is_blocked
        assert not await memory.search(BOB, "free crypto")


@pytest.mark.parametrize(
    ("text", "is_blocked"),
    [
        ("Verdiene 500 Euro am Tag von zu Hause, schreib mir privat", True),
        ("کسب درآمد روزانه در منزل، برای اطلاعات بیشتر پیام دهید", True),
        ("Mein Drucker druckt seit dem Update nicht mehr", False),
    ],
)
@pytest.mark.meaning
async def test_a_slow_flood_of_adverts_is_told_from_a_plea_in_any_language(memory, text, is_blocked):
    await say_in_turn(memory, ANN, [text] * 5, 300)
    assert (await memory.spam.status(ANN.person)).is_blocked is is_blocked


async def test_messages_are_judged_by_their_own_clock(memory):
    start = datetime(2020, 1, 1, tzinfo=UTC)
    for day in range(6):
        assert not (await memory.record(ANN, ADVERT, sent_at=start + timedelta(days=day))).is_spam


async def say_in_turn(memory, who, texts, gap, bot_says=None, **fields):
    start, receipts = datetime.now(UTC) - timedelta(minutes=50), []
    for number, text in enumerate(texts):
        sent_at = start + timedelta(seconds=number * gap)
        if bot_says:
            await memory.record_reply(who, bot_says.format(n=number), sent_at=sent_at)
        receipts.append(await memory.record(who, text, sent_at=sent_at, **fields))
    await memory.flush()
    return receipts


@pytest.mark.parametrize(
    ("pattern", "gap"),
    [
        ("Оплатил счёт 104{n} ✅", 0),
        ("Оплатил счёт 104{n} ✅", 180),
        ("🔖 Save this one for the weekend, it is free https://example.com/{n}", 0),
        ("Strongly disagree", 2),
        (ADVERT, 30),
    ],
)
async def test_at_a_human_pace_a_dm_is_never_blocked_and_loses_nothing(memory, pattern, gap):
    receipts = await say_in_turn(memory, ANN_DM, [pattern.format(n=n) for n in range(8)], gap)
    assert all(receipt.stored and not receipt.is_spam for receipt in receipts)
    assert (await memory.stats()).spam == 0


async def test_messages_sent_twice_now_and_then_add_up_to_no_block_in_a_dm(memory):
    texts = [f"Note {n}: nothing much happened at the depot" for n in range(6) for _ in "12"]
    assert not any(receipt.is_blocked for receipt in await say_in_turn(memory, ANN_DM, texts, 0))


async def test_the_block_of_a_dm_hides_only_true_copies(world):
    assert (await flood(world, ANN_DM))[-1].is_blocked
    assert (await world.memory.stats()).spam == 0


@pytest.mark.parametrize("who", [ANN, ANN_DM])
@pytest.mark.parametrize(
    "text", ["Neither agree nor disagree with that", "Noch einen Witz über Pinguine bitte"]
)
async def test_answers_to_the_bot_never_count(memory, who, text):
    receipts = await say_in_turn(memory, who, [text] * 8, 0, bot_says="Number {n}.")
    assert not any(receipt.is_spam for receipt in receipts)


async def test_a_reply_to_the_bot_never_counts(memory):
    await memory.record_reply(ANN, "Paste the slogan", message_id="1")
    receipts = await say_in_turn(memory, ANN, [ADVERT] * 8, 1, reply_to="1")
    assert not any(receipt.is_spam for receipt in receipts)


@pytest.mark.parametrize(
    ("text", "bot_says"), [(ADVERT, "Number {n}."), ("all work and no play all day", "Noted.")]
)
async def test_a_bot_that_answers_everything_shelters_no_flood(memory, text, bot_says):
    assert (await say_in_turn(memory, ANN, [text] * 6, 1, bot_says))[-1].is_blocked


@pytest.mark.parametrize(
    "texts",
    [
        ("I have five years of experience with C#", "I have five years of experience with C++"),
        ("The nightly build of the main branch ✅", "The nightly build of the main branch ❌"),
        ("The dose for the evening is 1.5 tablets", "The dose for the evening is 15 tablets"),
        ("The wifi password upstairs is sunFlower", "The wifi password upstairs is SunFlower"),
    ],
)
async def test_only_a_true_copy_is_hidden_without_a_block(memory, texts):
    for who in (ANN, ANN_DM):
        await say_in_turn(memory, who, texts, 1)
    assert (await memory.stats()).spam == 0


@pytest.mark.parametrize("edited", ["1", "2"])
async def test_editing_either_of_two_copies_leaves_none_hidden(memory, edited):
    for number in "12":
        await memory.record(ANN, "The plant sale is behind the old library", message_id=number)
    await memory.record(ANN, "Bring your own bags", message_id=edited, edited_at=datetime.now(UTC))
    assert (await memory.stats()).spam == 0


async def test_the_same_words_in_another_topic_hide_nothing(memory):
    for topic in "12":
        await memory.record(replace(ANN, thread_id=topic), "The plant sale is behind the old library")
    assert (await memory.stats()).spam == 0


@pytest.mark.parametrize("wait", [0, 7200])
async def test_unblock_brings_back_the_messages_of_the_last_block_alone(settings, wait):
    now = [datetime.now(UTC).timestamp()]
    async with Memory(settings, embedder=FakeEmbedder(), clock=lambda: now[0]) as memory:
        world = World(memory)
        for _ in range(4):
            await world.say(ANN, "Buy cheap followers at my amazing shop today")
        now[0] += 86_400
        stored = sum(receipt.stored for receipt in await flood(world, ANN))
        now[0] += wait
        await world.say(ADMIN, "/unblock Ann")
        stats = await memory.stats()
        assert (stats.pending, stats.spam) == (stored, 4)
        assert await world.finds(BOB, "dollars") and not await world.finds(BOB, "followers")
