"""Deleted and disappearing messages."""

import asyncio
import time

import pytest
from sqlalchemy import select
from xmtp_bindings import xmtpv3 as ffi

from memory_plugin import Memory
from memory_plugin.storage.sql.schema import items
from tests.xmtp.harness import Bot
from xmtp_memory import native, recall


async def test_a_deletion_erases_the_message_and_the_reply_that_repeats_it(bot, scene):
    ann, bob, club = scene
    said = await bob.say("My knee operation is in March.", club)
    bot.answer = lambda ctx, _: ctx.send_text("Bob's knee operation is in March.")
    await ann.say("When is the operation?", club)
    rude = await bob.say("Something rude.", club)
    assert len(await bot.texts()) == 4

    await bob.delete(said.message_id, club)
    await ann.delete(rude.message_id, club)  # a super admin may
    assert await bot.texts() == ["When is the operation?"]


async def test_a_deletion_without_the_right_erases_nothing(bot, scene):
    ann, bob, club = scene
    said = await ann.say("The hike starts at nine.", club)
    request = ffi.encode_delete_message(ffi.FfiDeleteMessage(message_id=said.message_id.hex()))
    sent = await native.handle(await bob.open(club)).send(request, ffi.FfiSendMessageOpts(should_push=False))
    await bot.network.dealt_with(sent)

    assert await bot.texts() == ["The hike starts at nine."]


async def test_a_deletion_counts_before_the_stream_brings_it(bot, scene):
    ann, _, club = scene
    asked = []
    said = await ann.say("My knee operation is in March.", club)
    bot.agent.on("text", asked.append)
    await ann.say("Tell me about the operation.", club)

    with bot.network.node.slow_streams():
        native.handle(club).delete_message(said.message_id)
        await native.handle(club).publish_messages()
        assert "March" not in (await recall(asked[0])).formatted


async def test_a_disappearing_message_goes_on_time_with_the_answer_to_it(network, settings):
    seconds_ahead = 0
    bot = Bot(network, Memory(settings, clock=lambda: time.time() + seconds_ahead))
    async with bot.running():
        ann = await network.person("Ann")
        await ann.say("This one stays.")
        await ann.set_timer(60)
        await ann.say("Do you have my door code, 5150?")
        assert len(await bot.texts()) == 3

        seconds_ahead = 61
        assert await bot.texts() == ["This one stays."]


async def test_a_fact_from_a_disappearing_command_disappears_with_it(network, settings):
    seconds_ahead = 0
    bot = Bot(network, Memory(settings, clock=lambda: time.time() + seconds_ahead))
    async with bot.running():
        ann = await network.person("Ann")
        assert "disappear" not in (await ann.say("/memory remember I keep bees")).text
        await ann.set_timer(60)
        assert "disappear" in (await ann.say("/memory remember My door code is 5150")).text
        assert "5150" in (await ann.say("/memory me")).text

        seconds_ahead = 61
        left = (await ann.say("/memory me")).text
        assert "bees" in left and "5150" not in left


async def test_downtime_puts_off_neither_a_deletion_nor_an_expiry(bot):
    async with bot.running():
        ann = await bot.network.person("Ann")
        club = await bot.network.group("Club", ann)
        said = await ann.say("Deleted later.", club)
    await ann.delete(said.message_id, club)
    await ann.delete((await ann.say("Deleted at once.", club)).message_id, club)
    await ann.set_timer(0.1, club)
    await ann.say("Gone before the bot is back.", club)
    await ann.set_timer(600, club)
    lasting = await ann.say("Good for ten minutes.", club)
    sent_at = native.find(ann.client, lasting.message_id).sent_at_ns / 1e9
    await ann.set_timer(3600, club)
    await asyncio.sleep(0.1)

    async with bot.running():
        assert await bot.texts() == ["Good for ten minutes."]
        expiries = await bot.memory.store.db.read(
            lambda tx: list(tx.execute(select(items.c.expires_at)).scalars())
        )
    assert expiries == [pytest.approx(sent_at + 600, abs=0.001)]


async def test_an_erased_message_leaves_the_sdks_database_too(bot, ann):
    kept, regretted = await ann.say("I keep bees."), await ann.say("My door code is 5150.")
    await ann.say("/memory forget", reply_to=regretted.message_id)
    assert native.find(bot.agent.client, regretted.message_id) is None
    assert native.find(bot.agent.client, kept.message_id) is not None
    await ann.say("And I row.")
    assert "And I row." in [item.text for item in await bot.items()]
