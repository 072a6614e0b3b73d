"""Neither a broken store nor a failing call of ours breaks the bot or holds it up."""

import asyncio
import sqlite3

import pytest
from aiogram import Dispatcher
from aiogram.methods import SendMessage

from aiogram_memory import setup_memory
from aiogram_memory.lifecycle import TASKS_KEY
from memory_plugin import Memory
from memory_plugin.model import faults
from memory_plugin.storage.sql.engines import DATABASE_FILE
from tests.support.stores import embedded_only
from tests.telegram.harness import GROUP, BareSession, Host, bare_bot, feed, raw_message, stored

pytestmark = pytest.mark.usefixtures("faults_expected")


@embedded_only
async def test_with_a_damaged_store_handlers_run_with_an_empty_context(settings, caplog):
    async with Host(settings) as host:
        await host.ann.say("Hello")
    (settings.data_dir / DATABASE_FILE).write_bytes(b"not a database" * 100)

    async with Host(settings) as host:
        exchange = await host.ann.say("Do you know my secret marmalade?")
        await host.ann.say("/memory me")

    (context,) = host.contexts
    assert exchange.text == "Hm."
    assert (context.degraded, context.formatted) == (True, "")
    assert context.as_messages()[-1] == {"role": "user", "content": "Do you know my secret marmalade?"}
    assert "Starting memory failed" in caplog.text
    assert "marmalade" not in caplog.text


@embedded_only
async def test_while_the_store_is_locked_the_bot_answers_and_nothing_is_lost(settings, monkeypatch):
    monkeypatch.setattr(faults, "TASK_TIMEOUT", 0.05)
    dp, bot = Dispatcher(), bare_bot()
    answered = asyncio.Event()

    @dp.message()
    async def echo(message):
        await message.answer("Still here")
        answered.set()

    async with setup_memory(dp, Memory(settings)) as memory:
        lock = sqlite3.connect(settings.data_dir / DATABASE_FILE, isolation_level=None)
        lock.execute("BEGIN IMMEDIATE")
        feeding = asyncio.create_task(feed(dp, bot, message=raw_message("Anyone there")))
        await answered.wait()
        lock.close()
        await feeding

        assert [item.text for item in await stored(memory)] == ["Anyone there", "Still here"]


@pytest.mark.slow
async def test_our_hanging_calls_to_telegram_do_not_hold_up_handlers(settings):
    class Hanging(BareSession):
        async def make_request(self, bot, method, timeout=None):
            if not (isinstance(method, SendMessage) and method.text == "Pong"):
                await asyncio.Event().wait()
            return await super().make_request(bot, method)

    dp, bot = Dispatcher(), bare_bot(session=Hanging())

    @dp.message()
    async def pong(message, memory_context):
        await message.answer("Pong")

    async with setup_memory(dp, Memory(settings)):
        for text in ("One", "/other@some_bot", "Three"):
            await dp.feed_raw_update(bot, {"update_id": 1, "message": raw_message(text, GROUP)})

        assert bot.session.sent == ["Pong"] * 3


async def test_a_handlers_own_error_still_reaches_the_bots_error_handler(host):
    caught = []

    @host.dp.message()
    async def broken(message, memory_context):
        raise KeyError("mine")

    @host.dp.errors()
    async def on_error(event, memory_context):
        caught.append((type(event.exception), memory_context.formatted))

    await host.ann.say("First")
    await host.ann.say("Second")

    assert caught == [(KeyError, "")] * 2
    assert await host.texts() == ["First", "Second"]


async def test_a_cancelled_update_is_still_stored(settings):
    dp = Dispatcher()
    async with setup_memory(dp, Memory(settings)) as memory:
        feeding = asyncio.create_task(feed(dp, bare_bot(), message=raw_message("Keep me")))
        await asyncio.sleep(0)
        feeding.cancel()
        await dp[TASKS_KEY].idle()

        assert [item.text for item in await stored(memory)] == ["Keep me"]
