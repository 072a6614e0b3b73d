"""A member cannot read what a group said before they came, so the bot must not repeat it to them."""

import asyncio
from pathlib import Path

import pytest

from memory_plugin import PlatformIdentity
from xmtp_memory import AudienceChanged, native, recall
from xmtp_memory.content import text_of
from xmtp_memory.testing import until

SECRET, QUESTION = "The vault code is 7391.", "What is the vault code?"


async def test_the_past_is_hidden_while_a_later_member_is_present(bot, scene):
    ann, bob, club = scene
    cat = await bot.network.person("Cat")
    secret = await ann.say(SECRET, club)
    in_club = PlatformIdentity.in_group("xmtp", ann.inbox_id, club.id.hex())
    await bot.memory.remember(in_club, "Ann keeps the vault key in a boot")
    assert "7391" in await bot.recalls(bob, QUESTION, club)

    await club.add_members([cat.inbox_id])
    await ann.say("Welcome, the vault is downstairs.", club)
    first = await cat.say(QUESTION, club)
    second = await bob.say(QUESTION, club, reply_to=secret.message_id)

    assert SECRET not in map(text_of, await cat.read(club))
    for context in (bot.contexts[first.message_id].formatted, bot.contexts[second.message_id].formatted):
        assert "downstairs" in context and "7391" not in context and "boot" not in context
    assert "/memory history on" in first.text and "history" not in second.text
    assert "7391" in await bot.recalls(ann, QUESTION)  # her own words, in her own DM

    await cat.say("/memory history on", club)
    assert "7391" not in await bot.recalls(cat, QUESTION, club)
    await ann.say("/memory history on", club)
    assert "7391" in await bot.recalls(cat, QUESTION, club)
    await ann.say("/memory history off", club)
    await club.remove_members([cat.inbox_id])
    assert "7391" in await bot.recalls(bob, QUESTION, club)
    await club.add_members([cat.inbox_id])
    assert "downstairs" not in await bot.recalls(bob, QUESTION, club)


async def test_members_from_before_the_bot_limit_nothing_but_a_join_in_its_absence_does(bot):
    async with bot.running():
        ann, bob, cat = [await bot.network.person(name) for name in ("Ann", "Bob", "Cat")]
        club = await ann.found("Club", [bob.inbox_id])
        await club.add_members([bot.network.bot_id])
        await bot.network.dealt_with(club.id)
        await ann.say(SECRET, club)
        context = await bot.context_for(bob, QUESTION, club)
        assert "7391" in context.formatted and not context.hid_earlier

        await club.remove_members([bot.network.bot_id])
        await club.add_members([cat.inbox_id])
    await club.add_members([bot.network.bot_id])
    # The native library now and then keeps no record of the bot's return.
    await bot.agent.client.conversations.sync()
    own = await bot.agent.client.conversations.get_conversation_by_id(club.id)
    *_, its_return = [stored async for stored in native.history(own) if native.is_update(stored)]
    native.core(bot.agent.client).delete_message(its_return.id)

    async with bot.running():
        assert "7391" not in await bot.recalls(cat, QUESTION, club)
        await club.remove_members([cat.inbox_id])
        assert "7391" in await bot.recalls(bob, QUESTION, club)


@pytest.mark.filterwarnings("ignore:You have multiple installations")
async def test_a_join_while_the_bot_was_down_counts_even_if_its_database_is_lost(bot):
    async with bot.running():
        ann, bob, cat = [await bot.network.person(name) for name in ("Ann", "Bob", "Cat")]
        club = await bot.network.group("Club", ann)
        await ann.say(SECRET, club)
    await club.add_members([bob.inbox_id])
    await ann.say("The vault is downstairs.", club)
    async with bot.running():
        context = await bot.recalls(bob, QUESTION, club)
        assert "downstairs" in context and "7391" not in context

    await club.add_members([cat.inbox_id])
    native.core(bot.agent.client).release_db_connection()
    for file in Path(bot.network.folder).iterdir():
        file.unlink()
    async with bot.running():
        await native.handle(club).add_members([bot.network.bot_id])  # brings in its new installation
        await bot.network.dealt_with(club.id)
        assert "downstairs" not in await bot.recalls(cat, QUESTION, club)


async def test_a_join_counts_before_the_stream_brings_it_and_a_failed_sync_shows_nothing(bot, scene):
    ann, bob, club = scene
    cat, asked = await bot.network.person("Cat"), []
    await ann.say(SECRET, club)
    bot.agent.on("text", asked.append)
    await bob.say("Tell me the vault code.", club)
    assert "7391" in (await recall(asked[0])).formatted

    with bot.network.node.outage():
        context = await recall(asked[0])
    assert context.degraded and not context.formatted

    with bot.network.node.slow_streams():
        for number in range(110):  # more than one sync reads
            await native.handle(club).send(
                bytes([255, number]), native.ffi.FfiSendMessageOpts(should_push=False)
            )
        await club.add_members([cat.inbox_id])
        context = await recall(asked[0])
    assert "7391" not in context.formatted and not context.degraded


async def test_a_reply_is_held_back_if_someone_joins_while_it_is_written(bot, scene):
    ann, bob, club = scene
    cat, thinking, joined = await bot.network.person("Cat"), asyncio.Event(), asyncio.Event()
    await ann.say(SECRET, club)

    async def answer(ctx, context):
        thinking.set()
        await joined.wait()
        await native.sync(ctx.conversation)
        await ctx.send_text(context.formatted)

    bot.answer = answer
    asking = asyncio.create_task(bob.say(QUESTION, club))
    await thinking.wait()
    await club.add_members([cat.inbox_id])
    joined.set()

    assert not (await asking).replies
    await until(lambda: bot.errors)
    assert [type(error) for error in bot.errors] == [AudienceChanged]
