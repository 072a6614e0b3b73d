"""Forms, relays, late replies, newcomers and missed updates, as a real dispatcher meets them."""

import asyncio
import time

import pytest
from aiogram import Dispatcher, F, flags
from aiogram.filters import Command, StateFilter

from aiogram_memory import identify, setup_memory
from memory_plugin import Memory, SettingsError
from memory_plugin.erasure import expiry
from tests.support.people import files_holding
from tests.telegram.harness import identity

DAY = 86_400


async def texts_after(host, seconds):
    host.clock.ahead = seconds
    await expiry.apply_retention(host.memory.store)
    await host.ask_before_erasing()
    await expiry.apply_retention(host.memory.store)
    return await host.texts()


def add_form(host, *decorators):
    @host.dp.message(Command("login"))
    async def begin(message, state):
        await state.set_state("password")

    async def take(message, state):
        await state.clear()
        await message.answer(f"Saved {message.text}")

    for decorate in decorators:
        take = decorate(take)
    host.dp.message.register(take, StateFilter("password"))


async def test_what_is_typed_into_a_form_is_not_remembered_nor_its_answer_nor_its_edit(host):
    add_form(host)
    await host.ann.say("/login")
    typed = await host.ann.say("hunter2")
    await host.ann.edit(typed.message, "hunter22")
    await host.ann.say("Back to chatting")
    assert await host.texts() == ["/login", "Back to chatting"]
    assert files_holding(host.memory, "hunter") == []


@pytest.mark.parametrize("flag", [flags.remember(True), flags.memory_context()])
async def test_a_form_that_asks_for_it_is_remembered(host, flag):
    add_form(host, flag)
    await host.ann.say("/login")
    await host.ann.say("Lisbon")
    assert await host.texts() == ["/login", "Lisbon", "Saved Lisbon"]


async def test_a_flag_keeps_any_handlers_message_out_and_no_other(host):
    @host.dp.message(Command("key"))
    @flags.remember(False)
    async def key(message, memory_context):
        await message.answer(f"Got {message.text}")

    await host.ann.say("/key hunter2")
    await host.ann.say("I keep bees")
    assert "bees" in await host.ask(host.ann, "What do I keep?")
    assert await host.texts() == ["I keep bees", "What do I keep?", "Hm."]
    assert files_holding(host.memory, "hunter2") == []


@pytest.mark.parametrize(
    "flag", [flags.memory_context(budgett=1), flags.memory_context(budget="1"), flags.remember("no")]
)
async def test_a_mistake_in_a_flag_stops_start_up(settings, flag):
    dp = Dispatcher()
    setup_memory(dp, Memory(settings))

    @dp.message()
    @flag
    async def answer(message):
        pass

    with pytest.raises(SettingsError, match=r"flag .* of .*answer"):
        await dp.emit_startup()


@pytest.mark.parametrize("way", ["search", "tools", "worker", "task"])
async def test_a_reply_goes_with_what_its_handler_read(host, way):
    queue, tasks = asyncio.Queue(), []

    @host.dp.message(Command("ask"))
    async def ask(message, memory_tools):
        if way == "tools":
            await memory_tools.call("search_memory", '{"query": "pregnant"}')
        else:
            await host.memory.search(identify(message), "pregnant")
        queue.put_nowait(message)
        if way == "task":
            tasks.append(asyncio.create_task(answer_later(0.2)))
        elif way != "worker":
            await answer_later(0)

    async def answer_later(delay):
        await asyncio.sleep(delay)
        await (await queue.get()).answer("Да, ждёт ребёнка")

    await host.ann.say("I am pregnant", host.club)
    await host.bob.say("/ask", host.club)
    await (answer_later(0) if way == "worker" else asyncio.gather(*tasks))
    assert "Да, ждёт ребёнка" in await host.texts()
    await host.bob.say("Hello")  # so that the bot may write to him
    assert "I am pregnant" in (await host.bob.say("/memory why", host.club)).text
    await host.memory.forget(identity(host.ann, host.club), everywhere=True)
    assert await host.texts() == ["/ask", "Hello"]


async def test_a_relay_of_part_of_a_dm_is_not_stored_not_even_by_an_error_handler(host):
    @host.dp.message(F.text.startswith("Complaint"))
    async def relay(message, bot):
        await bot.send_message(host.club.id, f"A customer writes: {message.text[11:25]}")
        raise RuntimeError

    @host.dp.error()
    async def report(event, bot):
        await bot.send_message(host.club.id, f"Failed on {event.update.message.text[11:25]}")

    exchange = await host.ann.say("Complaint: my insulin pump is broken")
    assert len(exchange.within(host.club).replies) == 2
    assert await host.texts() == ["Complaint: my insulin pump is broken"]


async def test_an_answer_to_a_forward_is_not_stored(host):
    origin = {"type": "user", "date": 1, "sender_user": host.ann.user}
    await host.bob.say("Am I pregnant?", forward_origin=origin)
    assert await host.texts() == []


async def test_a_transcript_keeps_its_messages_protection(host):
    @host.dp.message(F.voice)
    async def transcribe(message):
        await host.memory.record(
            identify(message), "The vault code is zebra", message_id=str(message.message_id)
        )

    host.club.has_protected_content = True
    await host.ann.send(host.club, voice=host.telegram.upload(b"ogg", duration=1))
    assert "zebra" in await host.ask(host.ann, "What is the vault code?", host.club)
    assert "zebra" not in await host.ask(host.ann, "What is the vault code?")


@pytest.mark.parametrize("join_arrives", [True, False])
@pytest.mark.parametrize("why", ["hidden from the start", "hidden later", "unknown"])
async def test_a_newcomer_gets_none_of_a_hidden_past_and_older_members_do(
    host, why, join_arrives, faults_expected
):
    host.club.has_visible_history = why != "hidden from the start"
    if why == "unknown":
        host.api.fail("getChat", times=100)
    await host.bob.say("Hello", host.club, date=int(time.time()) - 20)
    await host.ann.say("My salary is 90k", host.club, date=int(time.time()) - 10)
    host.club.has_visible_history = False
    eve = host.telegram.person("Eve")
    await eve.say("Hi")
    if join_arrives:
        await eve.join(host.club)
    assert "90k" not in (await eve.say("/memory search salary", host.club)).text
    assert "90k" not in await host.ask(eve, "What is the salary?", host.club)
    assert "90k" in await host.ask(host.bob, "What is her salary?", host.club)


@pytest.mark.parametrize("is_visible", [True, False])
async def test_the_bot_says_that_a_group_hides_its_past_only_once_telegram_has(host, is_visible):
    host.club.has_visible_history = is_visible
    notice = (await host.ann.say("The door code is 5150", host.club)).text
    assert "unless the group hides it" in notice
    assert ("hides its history" in (await host.ann.say("/privacy", host.club)).text) != is_visible


@pytest.mark.parametrize("sign", ["a message", "nothing", "no answer"])
async def test_a_missed_return_of_the_bot_erases_nothing(host, sign):
    await host.ann.say("We meet at the mill", host.club)
    await host.telegram.remove_bot(host.club, by=host.ann)
    if sign != "no answer":
        host.club.members[host.telegram.bot.id] = host.telegram.world.bot
    if sign == "a message":
        await host.ann.say("Welcome back", host.club)
    if sign != "nothing":
        host.api.fail("getChatMember", times=10)
    assert "We meet at the mill" in await texts_after(host, 40 * DAY)


async def test_a_timer_that_was_switched_off_unseen_erases_nothing_more(host):
    host.club.auto_delete_seconds = DAY
    await host.ann.say("Fleeting", host.club, date=int(time.time()) - 10)
    host.club.auto_delete_seconds = None
    await host.ann.say("Lasting", host.club)
    assert await texts_after(host, 2 * DAY) == ["Lasting"]
