import json

from xmtp_bindings import xmtpv3 as ffi

from xmtp_memory import CommandNames

SPAM = "Buy cheap followers now at the best price, only today, visit our great shop"


async def test_unblock_is_for_admins(bot, scene):
    ann, bob, club = scene
    cat, with_context = await bot.network.person("Cat"), []
    await club.add_members([cat.inbox_id])
    bot.agent.on("text", lambda ctx, memory_context: with_context.append(ctx.message.content))

    async def flood():
        for _ in range(5):
            exchange = await bob.say(SPAM, club)
        return exchange.message_id

    async def is_heard(text):
        await bob.say(text, club)
        assert text in bot.heard  # handlers that ask for no context run either way
        return text in with_context

    spam = await flood()
    assert not await is_heard("Am I blocked?")
    assert "Only the admins" in (await cat.say("/unblock", club, reply_to=spam)).text
    assert not await is_heard("Am I still blocked?")
    await ann.say("/unblock", club, reply_to=spam)  # a super admin
    assert await is_heard("I am back.")

    await flood()
    assert not await is_heard("Blocked again.")
    await club.add_admin(cat.inbox_id)
    await cat.say("/unblock Bob", club)
    assert await is_heard("Back again.")
    assert not bot.errors


async def test_erasing_is_confirmed_by_reply_and_commands_are_not_remembered(bot, scene):
    ann, bob, club = scene
    await ann.say("I start at the bakery in May.", club)
    choice = (await ann.say("/memory forget", club)).replies[-1]
    assert "1. This chat" in choice.content
    question = (await ann.say("1", club, reply_to=choice.id)).replies[-1]
    assert 'Reply "yes" or "no"' in question.content

    await bob.say("yes", club, reply_to=question.id)
    assert await bot.texts() == ["I start at the bakery in May."]
    await ann.say("Yes", club, reply_to=question.id)
    assert await bot.texts() == []
    assert bot.heard == ["I start at the bakery in May."]


async def test_what_is_personal_is_answered_by_dm(bot, scene):
    ann, _, club = scene
    await ann.say("I start at the bakery in May.", club)
    in_group = await ann.say("/memory export", club)

    assert "bakery" not in in_group.text
    (file,) = [message.content for message in await ann.read() if hasattr(message.content, "filename")]
    assert file.mime_type == "application/json" and "bakery" in json.dumps(json.loads(file.data))


async def test_commands_can_be_renamed_and_filtered(bot):
    async def is_ann(ctx):
        return ctx.message.sender_inbox_id == ann.inbox_id

    async with bot.running(commands=CommandNames(memory="brain"), command_filter=is_ann):
        ann, bob = await bot.network.person("Ann"), await bot.network.person("Bob")
        assert "/brain" in (await ann.say("/brain")).text
        await ann.say("/memory")
        assert not (await bob.say("/brain")).replies
    assert bot.heard == ["/memory", "/brain"]


async def test_a_denied_chat_is_neither_remembered_nor_written_to(bot, scene):
    ann, _, club = scene
    own = await bot.agent.client.conversations.get_conversation_by_id(club.id)
    await own.update_consent_state(ffi.FfiConsentState.DENIED)

    await ann.say("Hello.", club)
    assert not (await ann.say("/memory", club)).replies
    assert await bot.texts() == []
