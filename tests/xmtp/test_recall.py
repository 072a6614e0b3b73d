import asyncio

import pytest
from xmtp_agent import Agent, CommandRouter, create_signer, create_user
from xmtp_content_type_markdown import ContentTypeMarkdown
from xmtp_content_type_remote_attachment import (
    Attachment,
    ContentTypeAttachment,
    ContentTypeRemoteAttachment,
    RemoteAttachment,
)

from aiogram_memory.testing import LoopbackTelegram
from bot_example.bot import build_dispatcher
from memory_plugin import Kind, PlatformIdentity, SettingsError, StoreError
from tests.xmtp.harness import Bot
from xmtp_memory import identify, off_the_record, recall, setup_memory
from xmtp_memory.testing import Person, until


async def test_one_line_on_a_plain_agent(network):
    """No helper of ours: the owner's own `Agent.create`, `start` and `stop`, and the default `Memory`."""
    agent = await Agent.create(create_signer(create_user()), network.node.options(db_path=None))
    memory, contexts = setup_memory(agent), []

    @agent.on("text")
    async def answer(ctx, memory_context):
        contexts.append(memory_context)

    await network.agent()
    client = (await network.person("Ann")).client
    ann = Person("Ann", client, agent.client.inbox_id, network.dealt_with)
    await agent.start()
    try:
        await ann.say("My cat is called Miso.")
        await ann.say("What is my cat called?")
        await until(lambda: len(contexts) == 2)
        assert (await memory.stats()).messages == 2
    finally:
        await agent.stop()
    assert "Miso" in contexts[1].formatted
    assert ann.inbox_id[:8] in contexts[1].formatted
    assert contexts[1].identity.chat == f"dm_xmtp:{ann.inbox_id}"
    with pytest.raises(SettingsError, match="already called"):
        setup_memory(agent)


async def test_a_group_recalls_its_own_talk_and_no_dm(bot, scene):
    ann, bob, club = scene
    await ann.send("The hike starts at the **old mill**.", ContentTypeMarkdown, club)
    secret = await ann.say("My present for Bob is a telescope.")
    await bob.say("I can drive, my van has six seats.", club)

    in_group = await bot.recalls(bob, "Where does the hike start?", club)
    assert "Ann" in in_group and "old mill" in in_group
    assert "telescope" not in await bot.recalls(ann, "What is my present for Bob?", club)
    assert "telescope" not in await bot.recalls(bob, "What is the present for Bob?")
    # The SDK would resolve this reference, although it points into another chat.
    assert "telescope" not in await bot.recalls(ann, "What about this?", club, reply_to=secret.message_id)
    own = await bot.recalls(ann, "What are the present, the hike and the van?")
    assert "telescope" in own and "old mill" in own and "six seats" not in own


async def test_the_bots_words_are_kept_but_not_its_notices(bot, scene):
    ann, _, club = scene

    async def answer(ctx, _):
        await ctx.send_text("It is Tuesday.")
        with off_the_record():
            await ctx.send_text("Your code is 4711.")

    bot.answer = answer
    exchange = await ann.say("What day is it?")
    await (await bot.agent.client.conversations.get_conversation_by_id(club.id)).send("Good morning, all.")
    await ann.say("Morning.", club)

    assert "I remember what is said" in exchange.text and "4711" in exchange.text
    question, reply, unprompted, _ = await bot.items()
    assert (reply.kind, reply.text, reply.parent_id) == (Kind.REPLY, "It is Tuesday.", question.id)
    assert (unprompted.kind, unprompted.home) == (Kind.REPLY, f"xmtp_{club.id.hex()}")


async def test_a_reply_shows_its_parent_and_a_file_only_its_name(bot, scene):
    ann, bob, club = scene
    parent = await ann.say("Bring crampons.", club)
    file = RemoteAttachment(
        "https://files.invalid/a", "00", b"k" * 32, b"s" * 32, b"n" * 12, "https://", 9, "map.pdf"
    )
    await ann.send(file, ContentTypeRemoteAttachment, club)

    context = await bot.recalls(bob, "Why?", club, reply_to=parent.message_id)
    assert "## Message Being Replied To\n- Ann: Bring crampons." in context
    assert "File: map.pdf" in context and "files.invalid" not in context


async def test_a_file_that_waits_at_a_stop_is_read_after_the_next_start(network, memory):
    bot, read = Bot(network, memory), []

    async def cut_short(media):
        read.append(media.filename)
        raise asyncio.CancelledError

    async def transcribe(media):
        read.append(media.filename)
        return media.data.decode()

    async with bot.running(media=cut_short):
        ann = await network.person("Ann")
        await ann.send(Attachment("a.ogg", "audio/ogg", b"the code is zebra"), ContentTypeAttachment)
        await until(lambda: read)
    async with bot.running(media=transcribe):
        await until(lambda: len(read) == 2)
    assert await bot.texts() == ["File: a.ogg\nthe code is zebra"]


async def test_recall_runs_only_when_asked_for_and_from_any_task(bot, ann, monkeypatch):
    asked, later, context = [], [], bot.memory.context

    def counted(identity, query, **options):
        asked.append(query)
        return context(identity, query, **options)

    async def put_off(ctx):
        later.append(ctx)

    monkeypatch.setattr(bot.memory, "context", counted)
    bot.agent.use(CommandRouter().command("/ask", put_off).middleware())
    await ann.say("I live in Porto.")
    await ann.say("/ask where I live")
    assert asked == []

    assert "Porto" in (await asyncio.create_task(recall(later[0], budget=500))).formatted
    assert asked == ["/ask where I live"]
    assert identify(later[0]).chat == f"dm_xmtp:{ann.inbox_id}"


async def test_one_memory_serves_telegram_too_and_their_people_stay_separate(bot):
    async with LoopbackTelegram(build_dispatcher(bot.memory)) as telegram:
        on_telegram = telegram.person("Ann")
        await on_telegram.say("My locker code is 9090.")
        async with bot.running():
            ann = await bot.network.person("Ann")
            await ann.say("My locker is the red one.")
            context = await bot.recalls(ann, "What about my locker?")
            assert "red one" in context and "9090" not in context
        assert "9090" in (await on_telegram.say("Which is my locker?")).replies[-1].text


async def test_reactions_and_outcomes_move_usefulness(bot, ann):
    fact = await bot.memory.remember(PlatformIdentity.in_dm("xmtp", ann.inbox_id), "Ann is a vegetarian")

    async def usefulness():
        return next(item.usefulness for item in await bot.items() if item.id == fact.id)

    reply = (await ann.say("What should I cook?")).replies[-1]
    assert await usefulness() == 10.5
    await ann.react("👍", reply.id)
    await ann.react("👀", reply.id)
    await ann.react("👀", reply.id, undo=True)
    assert await usefulness() == 11
    await ann.react("👍", reply.id, undo=True)
    assert await usefulness() == 10.5

    bot.answer = lambda *_: 1 / 0
    await ann.say("And tomorrow?")
    assert await usefulness() == pytest.approx(9.7)
    assert [type(error) for error in bot.errors] == [ZeroDivisionError]


async def test_a_failing_store_breaks_nothing_and_loses_nothing(bot, ann, monkeypatch):
    await ann.say("Hello.")

    async def fail(*_, **__):
        raise StoreError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(bot.memory.store.db, "write", fail)
        patch.setattr(bot.memory.store.db, "read", fail)
        await ann.say("I moved to Oslo.")
        exchange = await ann.say("Are you there?")
    assert exchange.text == "Let me think." and bot.contexts[exchange.message_id].degraded

    assert "Oslo" in await bot.recalls(ann, "Where did I move?")
    assert bot.heard == ["Hello.", "I moved to Oslo.", "Are you there?", "Where did I move?"]


async def test_a_failing_name_lookup_falls_back_to_the_short_id(bot, caplog):
    async def look_up(inbox_id):
        raise LookupError("private detail")

    async with bot.running(display_name=look_up):
        ann = await bot.network.person("Ann")
        await ann.say("Hello.")
        assert [item.name for item in await bot.items()] == [ann.inbox_id[:8]]
    assert "LookupError" in caplog.text and "private detail" not in caplog.text
