"""Bad messages, lost connections and restarts."""

import asyncio
import stat
from pathlib import Path

import pytest
from sqlalchemy import select
from xmtp_agent import create_user
from xmtp_bindings import xmtpv3 as ffi
from xmtp_content_type_reply import ContentTypeReply, Reply
from xmtp_content_type_text import ContentTypeText

from memory_plugin import MemoryPluginError, SettingsError
from memory_plugin.storage.sql.schema import chats
from xmtp_memory import create_agent, native, run_forever, setup_memory
from xmtp_memory.testing import until
from xmtp_memory.testing.wire import pack


async def test_undecodable_and_odd_messages_are_survived(bot, scene, caplog):
    ann, _, club = scene
    await native.handle(club).send(b"\xff", ffi.FfiSendMessageOpts(should_push=False))
    await ann.send(Reply("not an id\n", None, "An odd reply.", ContentTypeText), ContentTypeReply, club)
    await ann.say("Still here.", club)

    assert bot.heard == await bot.texts() == ["An odd reply.", "Still here."]
    assert not caplog.records


async def test_a_dropped_stream_loses_and_repeats_nothing(bot, scene, caplog):
    ann, _, club = scene
    await ann.say("Before?", club)
    with bot.network.node.outage():
        bot.network.node.drop_streams()
        await until(lambda: caplog.text.count("trying again") >= 2)
    await club.send("During?")
    await until(lambda: len(bot.contexts) == 2)
    await ann.say("After?", club)

    assert bot.heard == ["Before?", "During?", "After?"]
    assert [text for text in await bot.texts() if text.endswith("?")] == bot.heard


async def test_a_handler_finishes_when_the_stream_drops(bot, ann, caplog):

    async def answer(ctx, _):
        bot.network.node.drop_streams()
        await asyncio.sleep(0.2)
        await ctx.send_text("Done.")

    bot.answer = answer
    assert (await ann.say("Ready?")).replies[-1].content == "Done."


async def test_a_restart_catches_up_in_silence(bot):
    async with bot.running():
        ann, bob = await bot.network.person("Ann"), await bot.network.person("Bob")
        club = await bot.network.group("Club", ann, bob)
        await ann.say("/memory pause", club)
        await ann.say("Said during the pause.", club)
        await ann.say("/memory resume", club)
        await ann.say("Answered once?", club)
        installation = bot.agent.client.installation_id
    backlog = [f"Is this number {number}?" for number in range(105)]  # more than one sync reads
    for text in backlog:
        await club.send(text)
    await ann.say("/memory", club)
    await bob.say("/memory off", club)
    await bob.say("Not for the record.", club)
    await bob.say("A new DM?")
    before = len(await ann.read(club))

    async with bot.running():
        await ann.say("Live again.", club)
        remembered = {"Answered once?", "Let me think.", *backlog, "A new DM?", "Live again."}
        assert sorted(await bot.texts()) == sorted(remembered)
        assert bot.agent.client.installation_id == installation
    assert bot.heard == ["Said during the pause.", "Answered once?", "Live again."]
    assert len(await ann.read(club)) == before + 1
    assert await bob.read() and all(each.sender_inbox_id == bob.inbox_id for each in await bob.read())


async def test_two_dms_with_one_person_are_one_chat(bot):
    agent = await bot.network.agent()
    ann = await bot.network.person("Ann")
    hers = await ann.open()
    its = await agent.client.conversations.new_dm_with_identifier(ann.client.account_identifier)
    assert hers.id != its.id
    await hers.send("My cat is called Miso.")

    async with bot.running():
        assert "Miso" in await bot.recalls(ann, "What is my cat called?", its)
        assert {item.home for item in await bot.items()} == {f"dm_xmtp:{ann.inbox_id}"}


async def test_what_the_sdk_held_before_memory_was_added_is_left_alone(bot):
    agent = await bot.network.agent()
    ann = await bot.network.person("Ann")
    await ann.say("Said long before.")
    await agent.client.conversations.sync_all_conversations()
    await ann.say("Said just now.")

    async with bot.running():
        assert await bot.texts() == ["Said just now."]


async def test_a_group_that_removes_the_bot_is_due_for_erasure(bot, scene):
    ann, _, club = scene

    async def is_due():
        return await bot.memory.store.db.read(lambda tx: tx.execute(select(chats.c.erase_at)).scalar())

    kind = pack((1, b"xmtp.org"), (2, b"group_updated"), (3, 1))
    mere_claim = pack((1, kind), (4, pack((3, pack((1, bot.network.bot_id.encode()))))))
    await native.handle(club).send(mere_claim, ffi.FfiSendMessageOpts(should_push=False))
    await ann.say("Hello.", club)
    assert (await ann.read(club))[-2].content.removed_inboxes and not await is_due()
    await club.remove_members([bot.network.bot_id])
    async with asyncio.timeout(20):
        while not await is_due():
            await asyncio.sleep(0.01)
    await club.add_members([bot.network.bot_id])
    await ann.say("Welcome back.", club)
    assert not await is_due()


async def test_run_forever_ends_when_the_agent_is_stopped(network, memory, caplog):
    agent = await network.agent()
    setup_memory(agent, memory)
    running = asyncio.create_task(run_forever(agent))
    await until(lambda: agent._message_stream)
    await agent.stop()

    await asyncio.wait_for(running, 20)
    assert not caplog.records


async def test_the_sdks_database_is_encrypted_and_private(bot, ann):
    await ann.say("A plain sentence.")

    files = list(Path(bot.network.folder).iterdir())
    assert files and not any(b"A plain sentence" in file.read_bytes() for file in files)


async def test_bad_keys_get_clear_errors(network, tmp_path):
    with pytest.raises(SettingsError, match="64 hexadecimal digits"):
        await create_agent("0x1234", network.node.options())

    key, folder = create_user().private_key, tmp_path / "xmtp"
    agent = await create_agent(f" {key[2:].upper()}\r\n", network.node.options(), folder)
    native.core(agent.client).release_db_connection()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    with pytest.raises(SettingsError, match="another db_encryption_key"):
        await create_agent(key, network.node.options(db_encryption_key=bytes(32)), folder)
    with network.node.outage(), pytest.raises(MemoryPluginError, match="cannot be reached"):
        await create_agent(key, network.node.options(), folder)
