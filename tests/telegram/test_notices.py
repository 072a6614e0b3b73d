"""Notices, consent and spam blocks, as a Telegram chat sees them."""

import asyncio

import pytest

from aiogram_memory.testing import LoopbackBotAPI
from tests.telegram.harness import Host, feed, raw_message

ADVERT = "Earn 500 dollars a day from home, write to me now"


async def flood(host, person):
    return "\n".join([(await person.say(ADVERT, host.club)).text for _ in range(6)])


async def test_a_chat_is_told_once_even_across_a_restart(settings):
    async with Host(settings) as host:
        assert "/memory off" in (await host.ann.say("One", host.club)).text
        assert (await host.bob.say("Two", host.club)).replies == []
    async with Host(settings) as host:
        assert (await host.bob.say("Three", host.club, message_id=99)).replies == []
        assert await host.texts() == ["One", "Two", "Three"]


@pytest.mark.parametrize("bot_is_admin", [False, True])
async def test_a_group_is_warned_when_privacy_mode_hides_its_messages(settings, bot_is_admin):
    async with Host(settings, api=LoopbackBotAPI(privacy_mode=True)) as host:
        group = host.telegram.group("Quiet", bot_is_admin=bot_is_admin)
        await host.telegram.remove_bot(group, by=host.ann)

        greeting = await host.telegram.add_bot(group, by=host.ann)

        assert "I remember what is said" in greeting.text
        assert ("Privacy mode" in greeting.text) != bot_is_admin
        assert ("/memory@memory_bot off" in greeting.text) != bot_is_admin
        assert (await host.ann.say("/hello", group)).replies == []


async def test_in_opt_in_mode_one_tap_starts_the_memory_for_that_person_and_chat(settings):
    async with Host(settings, changes={"consent": "opt_in"}) as host:
        prompt = await host.ann.say("Before agreeing?", host.club)
        assert await host.texts() == []

        await host.ann.press(prompt, "Remember me")
        await host.ann.say("After agreeing", host.club)
        await host.bob.say("Bob has not", host.club)
        await host.ann.say("Nor has Ann in her DM")

        assert await host.texts() == ["After agreeing"]


@pytest.mark.parametrize("way", ["reply", "username", "id", "mention"])
async def test_a_flooder_is_told_once_and_kept_from_recall_until_unblocked(host, way):
    heard = []

    @host.dp.message()
    async def other_handler(message):
        heard.append(message.text)

    assert (await flood(host, host.bob)).count("I will ignore you") == 1
    blocked = await host.bob.say("Am I blocked?", host.club)
    await host.bob.say(
        "Forwarded?", host.club, forward_origin={"type": "user", "date": 1, "sender_user": host.ann.user}
    )
    assert (host.contexts, heard[-2:]) == ([], ["Am I blocked?", "Forwarded?"])
    assert "Am I blocked?" not in await host.texts()
    await host.ask(host.bob, "And in my DM?")

    mention = {"type": "text_mention", "offset": 9, "length": 5, "user": host.bob.user}
    text, options = {
        "reply": ("/unblock", {"reply_to": blocked.message}),
        "username": ("/unblock @Bob", {}),
        "id": (f"/unblock {host.bob.id}", {}),
        "mention": ("/unblock Bobby", {"entities": [mention]}),
    }[way]
    assert "Only the admins" in (await host.bob.say(text, host.club, **options)).text
    assert "no longer blocked" in (await host.ann.say(text, host.club, **options)).text
    await host.ask(host.bob, "And now?", host.club)


async def test_neither_an_admin_nor_an_album_is_blocked(host):
    told = await flood(host, host.ann)
    for _ in range(6):
        await host.bob.say(ADVERT, host.club, media_group_id="album")

    assert "ignore you" not in told
    await host.ask(host.ann, "Am I heard?", host.club)
    await host.ask(host.bob, "Am I heard too?", host.club)


async def test_an_admins_burst_loses_nothing_while_their_rights_are_looked_up(host):
    texts = [*[ADVERT] * 6, "The meeting is at noon", "Does everyone agree?"]
    burst = [raw_message(text, host.club.chat, host.ann.user) for text in texts]

    await asyncio.gather(*(feed(host.dp, host.telegram.bot, message=message) for message in burst))

    assert {"The meeting is at noon", "Does everyone agree?", "Hm."} <= set(await host.texts())
