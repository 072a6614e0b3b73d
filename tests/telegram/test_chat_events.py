"""Upgrades, timers, removals, joins and reactions."""

import asyncio
import re
import time

import pytest
from aiogram.exceptions import TelegramMigrateToChat
from aiogram.filters import Command

from memory_plugin.erasure import expiry
from memory_plugin.model.items import START_USEFULNESS
from memory_plugin.model.limits import GRACE_AFTER_REMOVAL
from tests.telegram.harness import feed, identity, raw_message, stored

DAY = 24 * 3600


async def texts_after(host, seconds):
    host.clock.ahead = seconds
    await host.ask_before_erasing()
    await expiry.erase_expired(host.memory.store)
    await expiry.apply_retention(host.memory.store)
    return await host.texts()


async def test_an_upgraded_group_keeps_its_memory_and_choices_though_ids_restart(host):
    group = host.telegram.group("Small", basic=True)
    await host.bob.say("/memory off", group)
    await host.ann.say("We meet at the mill", group)

    supergroup = await host.telegram.upgrade(group, by=host.ann)
    later = ["Bring boots", "Trains leave hourly", "Who has a map", "Lunch is provided"]
    replies = [(await host.ann.say(text, supergroup)).replies for text in later]
    await host.bob.say("Not to be kept", supergroup)

    assert await host.texts() == ["We meet at the mill", *later]
    assert not any(replies)
    assert "mill" in await host.ask(host.ann, "Where do we meet?", supergroup)


async def test_an_upgrade_that_only_an_error_reveals_is_followed(host):
    group, supergroup = host.telegram.group("Small", basic=True), host.telegram.group("Big")
    await host.ann.say("We meet at the mill", group)
    group.moved_to = supergroup.id

    with pytest.raises(TelegramMigrateToChat):
        await host.telegram.bot.send_message(group.id, "Hello")
    await host.telegram.deliver()

    assert "mill" in await host.ask(host.ann, "Where do we meet?", supergroup)


async def test_a_timer_that_was_on_before_the_bot_came_covers_the_first_message(host):
    host.club.auto_delete_seconds = DAY
    await host.ann.say("Fleeting?", host.club)
    await host.bob.say("Fleeting too", host.club)
    await host.ann.say("Lasting")

    assert sum(call.method == "getChat" for call in host.api.calls) <= 3  # for each chat, and a first reader

    assert len(await texts_after(host, DAY - 60)) == 4
    assert await texts_after(host, DAY + 60) == ["Lasting"]


async def test_a_timer_covers_only_what_is_sent_while_it_is_on(host):
    await host.ann.say("Before", host.club, date=int(time.time()) - 10)
    await host.ann.send(host.club, message_auto_delete_timer_changed={"message_auto_delete_time": DAY})
    await host.ann.say("During", host.club)
    await host.ann.send(host.club, message_auto_delete_timer_changed={"message_auto_delete_time": 0})
    await host.ann.say("After", host.club)

    assert await texts_after(host, DAY + 60) == ["Before", "After"]


async def test_a_timer_covers_what_a_command_stores_while_it_is_on(host):
    async def facts_after(seconds):
        await texts_after(host, seconds)
        return (await host.ann.say("/memory me")).text

    await host.ann.say("/memory remember I keep bees")
    hobby = await host.ann.say("/memory remember I row")
    host.clock.ahead = 5
    timer = {"message_auto_delete_time": DAY}
    await host.ann.send(message_auto_delete_timer_changed=timer, date=int(time.time()) + 5)
    assert "disappear" in (await host.ann.say("/memory remember My door code is 5150")).text
    assert "disappear" not in (await host.ann.say("/memory remember I keep bees")).text
    number = re.search(r"#(\d+)", hobby.text)[1]
    assert "disappear" in (await host.ann.say(f"/memory correct {number} I sail")).text

    assert sorted(re.findall("bees|5150|sail", await facts_after(DAY - 60))) == ["5150", "bees", "sail"]
    assert re.findall("bees|5150|sail", await facts_after(DAY + 60)) == ["bees"]


@pytest.mark.parametrize("added_again", [False, True])
async def test_a_group_that_removed_the_bot_is_forgotten_after_a_while(host, added_again):
    await host.ann.say("We meet at the mill", host.club)
    await host.telegram.remove_bot(host.club, by=host.ann)
    if added_again:
        await host.telegram.add_bot(host.club, by=host.ann)

    assert await texts_after(host, DAY)
    assert bool(await texts_after(host, GRACE_AFTER_REMOVAL.total_seconds() + 60)) == added_again


@pytest.mark.parametrize("told_by", ["message", "chat_member"])
async def test_with_history_off_the_past_is_hidden_while_a_newcomer_is_there(host, told_by):
    eve = host.telegram.person("Eve")
    await host.bob.say("Hello all", host.club, date=int(time.time()) - 20)
    await host.ann.say("We meet at the mill", host.club, date=int(time.time()) - 10)
    await host.ann.say("/memory history off", host.club)

    if told_by == "message":
        await eve.join(host.club)
    else:
        statuses = {"old_chat_member": "left", "new_chat_member": "member"}
        change = {field: {"status": status, "user": eve.user} for field, status in statuses.items()}
        joined = {"chat": host.club.chat, "from": eve.user, "date": int(time.time()), **change}
        await host.telegram.deliver({"chat_member": joined})
    exchange = await host.bob.say("Where do we meet?", host.club)
    assert "mill" not in host.contexts[-1].formatted
    assert "/memory history on" in exchange.text

    left = host.club.post(eve.user, {"left_chat_member": eve.user, "date": int(time.time()) + 1})
    await host.telegram.deliver({"message": left})
    assert "mill" in await host.ask(host.bob, "Where is it that we meet?", host.club)


async def usefulness(host, item):
    return next(each.usefulness for each in await stored(host.memory) if each.id == item.id)


async def test_reactions_to_a_reply_credit_what_it_drew_on(host):
    fact = await host.memory.remember(identity(host.ann, host.ann.dm), "I drink green tea")
    reply = (await host.ann.say("What do I drink?")).replies[0]
    after_success = await usefulness(host, fact)

    await host.ann.react(reply, "👍")
    liked = await usefulness(host, fact)
    await host.ann.react(reply, "👎")

    assert liked > after_success > START_USEFULNESS
    assert await usefulness(host, fact) < after_success


async def test_a_failing_handler_debits_what_it_was_given(host, faults_expected):
    @host.dp.message(Command("tea"))
    async def broken(message, memory_context):
        raise KeyError

    fact = await host.memory.remember(identity(host.ann, host.ann.dm), "I drink green tea")
    await host.ann.say("/tea")

    assert await usefulness(host, fact) < START_USEFULNESS


async def test_a_timer_reaches_back_to_a_message_whose_handler_is_still_running(host):
    host.club.auto_delete_seconds = DAY
    started, may_finish = asyncio.Event(), asyncio.Event()

    @host.dp.message(Command("slow"))
    async def slow(message):
        started.set()
        await may_finish.wait()

    first = raw_message("/slow", host.club.chat, date=int(time.time()) - 10)
    handling = asyncio.create_task(feed(host.dp, host.telegram.bot, message=first))
    await started.wait()
    await host.bob.say("Second", host.club)
    may_finish.set()
    await handling

    assert await texts_after(host, DAY + 60) == []
