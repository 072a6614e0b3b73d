"""However the bot is put together and run, memory is there."""

import asyncio
import gc
import subprocess
import sys
import weakref

import pytest
from aiogram import Dispatcher, Router, flags
from aiogram.dispatcher.event.bases import SkipHandler
from aiogram.handlers import MessageHandler
from aiogram.webhook.aiohttp_server import SimpleRequestHandler, setup_application
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from aiogram_memory import lifecycle, setup_memory
from aiogram_memory.testing import LoopbackBotAPI, Room
from memory_plugin import Kind, SettingsError
from memory_plugin.adapter import current_turn
from tests.telegram.harness import DM, BareSession, bare_bot, feed, raw_message, stored


@pytest.fixture
def dp(memory):
    dispatcher = Dispatcher()
    setup_memory(dispatcher, memory, commands=None)
    return dispatcher


async def texts(memory):
    return [item.text for item in await stored(memory)]


@pytest.mark.parametrize("setup_first", [True, False])
async def test_nested_routers_get_a_context_whatever_the_order(memory, setup_first):
    dp, outer, inner, bot = Dispatcher(), Router(), Router(), bare_bot()
    if setup_first:
        setup_memory(dp, memory)

    @inner.message()
    async def echo(message, memory_context):
        await message.answer(f"Context: {memory_context}")

    dp.include_router(outer).include_router(inner)
    if not setup_first:
        setup_memory(dp, memory)
    await feed(dp, bot, message=raw_message("My cat is Tofu"))
    await feed(dp, bot, message=raw_message("Who is my cat?"))

    assert "Tofu" in bot.session.sent[-1]


async def test_recall_runs_only_for_handlers_that_ask(dp):
    given = {}

    @dp.message()
    async def takes_everything(message, **data):
        given["kwargs"] = data.get("memory_context")
        raise SkipHandler

    @dp.message(flags={"memory_context": {"budget": 60}})
    async def small(message, **data):
        given["flag"] = data["memory_context"]
        raise SkipHandler

    @dp.message()
    @flags.memory_context
    class Whole(MessageHandler):
        async def handle(self):
            given["class"] = self.data["memory_context"]

    await feed(dp, bare_bot(), message=raw_message("My cat is called Tofu and she likes to sleep in the sun"))
    await feed(dp, bare_bot(), message=raw_message("Who is my cat?"))

    assert given["kwargs"] is None
    assert len(given["flag"].formatted) <= 60 < len(given["class"].formatted)


async def test_two_bots_on_one_session_keep_their_dms_apart(dp, memory):
    session = BareSession()
    first, second, bystander = bare_bot(1, session), bare_bot(2, session), bare_bot(3, session)

    @dp.message()
    async def echo(message):
        await message.answer(f"Heard {message.text}")

    await feed(dp, first, message=raw_message("walnuts", message_id=1))
    await feed(dp, second, message=raw_message("figs", message_id=1))
    await bystander.send_message(7, "Not ours")

    assert await texts(memory) == ["walnuts", "Heard walnuts"]
    assert await texts(await memory.for_account("telegram", "2")) == ["figs", "Heard figs"]
    assert await texts(await memory.for_account("telegram", "3")) == []


@pytest.mark.parametrize("in_background", [True, False])
async def test_a_reply_returned_under_a_webhook_is_stored_once(dp, memory, in_background):
    @dp.message()
    async def pong(message):
        return message.answer(
            "<b>Fish &amp; chips</b>" if not in_background else "Fish & chips", parse_mode="HTML"
        )

    app, bot = web.Application(), bare_bot()
    SimpleRequestHandler(dp, bot, handle_in_background=in_background).register(app, "/hook")
    setup_application(app, dp)
    async with TestClient(TestServer(app)) as client:
        await client.post("/hook", json={"update_id": 1, "message": raw_message("Lunch")})
        while in_background and not bot.session.sent:
            await asyncio.sleep(0.01)

    asked, reply = await stored(memory)
    assert (reply.kind, reply.text, reply.parent_id) == (Kind.REPLY, "Fish & chips", asked.id)
    assert reply.message_ids[0].isdecimal() == in_background


async def test_updates_handled_at_once_are_stored_in_their_order(dp, memory, faults_expected):
    bot, words = bare_bot(), [f"{number}" for number in range(200)]
    messages = [
        raw_message(
            word, user={"id": n + 1, "is_bot": False, "first_name": "P"}, chat={"id": -5, "type": "group"}
        )
        for n, word in enumerate(words)
    ]

    await asyncio.gather(*(feed(dp, bot, message=message) for message in messages))

    assert await texts(memory) == words


def test_memory_adds_to_the_updates_that_the_bot_asks_for_and_never_narrows_them(dp):
    assert {"inline_query", "poll", "message"} <= set(dp.resolve_used_update_types())

    dp.poll.register(print)

    assert dp.resolve_used_update_types(skip_events={"chat_member"}) == [
        *("callback_query", "edited_message", "message", "message_reaction", "my_chat_member", "poll")
    ]


def test_a_wrong_setup_says_what_to_do(dp, memory):
    with pytest.raises(SettingsError, match="already called"):
        setup_memory(dp, memory)
    with pytest.raises(SettingsError, match="not a Router"):
        setup_memory(Router(), memory)
    with pytest.raises(SettingsError, match="not channels"):
        setup_memory(Dispatcher(), memory, also_remember=["channels"])


@pytest.mark.parametrize("in_time", [True, False])
async def test_shutdown_waits_for_running_handlers_but_not_for_ever(dp, memory, monkeypatch, caplog, in_time):
    monkeypatch.setattr(lifecycle, "GRACE_SECONDS", 30 if in_time else 0.1)
    started, may_answer, answered = asyncio.Event(), asyncio.Event(), asyncio.Event()

    @dp.message()
    async def slow(message):
        started.set()
        await may_answer.wait()
        await message.answer("Late answer")
        answered.set()

    @dp.shutdown()
    async def release():
        if in_time:
            asyncio.get_running_loop().call_later(0.1, may_answer.set)

    async with LoopbackBotAPI() as api:
        api.world.rooms[7] = Room(DM, {api.world.bot["id"]: api.world.bot})
        polling = asyncio.create_task(dp.start_polling(api.bot(), handle_signals=False))
        await api.push(message=raw_message("Early question"))
        await started.wait()
        await dp.stop_polling()
        await polling
        assert answered.is_set() == in_time
        may_answer.set()
        await answered.wait()

    assert await texts(memory) == ["Early question", "Late answer"][: 1 + in_time]
    assert ("still running" in caplog.text) != in_time


async def test_the_bots_own_shutdown_hooks_run_before_memory_closes(dp, memory):
    late_router, bot = dp.include_router(Router()), bare_bot()

    @late_router.shutdown()
    async def goodbye():
        await bot.send_message(7, "Goodbye")

    await dp.emit_startup(bot=bot)
    await dp.emit_shutdown(bot=bot)

    assert await texts(memory) == ["Goodbye"]


async def test_an_edit_that_a_handler_returns_replaces_the_stored_reply(dp, memory):
    @dp.message()
    async def think(message):
        return (await message.answer("Thinking")).edit_text("Done")

    await feed(dp, bare_bot(), message=raw_message("Go"))

    assert await texts(memory) == ["Go", "Done"]


async def test_closing_memory_by_hand_first_lets_the_notice_go_out(dp, memory):
    bot = bare_bot()
    await dp.feed_raw_update(bot, {"update_id": 1, "message": raw_message("Hello")})

    await memory.close()

    assert bot.session.sent == ["I remember what is said in this chat, to answer better."]


async def test_an_update_is_freed_without_the_garbage_collector(dp, memory):
    turns, bot = [], bare_bot()

    @dp.message()
    async def answer(message, memory_context):
        turns.append(weakref.ref(current_turn.get()))
        await message.answer("Noted")

    gc.disable()
    try:
        for number in range(5):
            await feed(dp, bot, message=raw_message(f"This is message {number}"))
        await memory.close()  # the loop holds cancelled timeouts while earlier timers are pending
        assert [turn() for turn in turns[1:3]] == [None, None]  # caches may hold the first and the latest
    finally:
        gc.enable()


def test_aiograms_response_models_outlast_a_garbage_collection():
    check = """
import gc, weakref
from aiogram import Dispatcher, methods

def outlasts():
    model = weakref.ref(methods.Response[methods.GetUpdates.__returning__])
    gc.collect()
    return model() is not None

assert not outlasts(), "aiogram keeps them itself now"
frozen = gc.get_freeze_count()
from aiogram_memory import setup_memory
setup_memory(Dispatcher())
assert outlasts() and gc.get_freeze_count() == frozen
"""
    subprocess.run([sys.executable, "-c", check], check=True)
