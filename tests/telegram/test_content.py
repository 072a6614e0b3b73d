"""Everything that a message says is kept."""

import asyncio

import pytest
from aiogram.types import Update

from aiogram_memory import identify
from aiogram_memory.lifecycle import TASKS_KEY
from memory_plugin import Memory, SettingsError
from memory_plugin.adapter import Adapter
from tests.support.people import files_holding
from tests.telegram.harness import Host, identity, stored

FILE = {"file_id": "f", "file_unique_id": "f"}
PLACE = {"latitude": 1, "longitude": 2}
LINK = {"type": "text_link", "offset": 16, "length": 4, "url": "https://example.org/guide"}


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (
            {"text": "🙂 The guide is here.", "entities": [LINK]},
            "🙂 The guide is here (https://example.org/guide).",
        ),
        ({"document": {**FILE, "file_name": "budget.xlsx"}, "caption": "Final"}, "Final\nFile: budget.xlsx"),
        ({"venue": {"location": PLACE, "title": "Mill", "address": "1 Weir Rd"}}, "Venue: Mill, 1 Weir Rd"),
        (
            {"contact": {"phone_number": "+15550100", "first_name": "Joe", "last_name": "Plumber"}},
            "Contact: Joe Plumber",
        ),
    ],
)
async def test_links_files_venues_and_contacts(host, content, text):
    await host.ann.send(host.club, **content)
    assert await host.texts() == [text]


@pytest.mark.parametrize("username", ["citynews", None])
async def test_a_forward_from_a_public_channel_is_that_channels_words(host, username):
    channel = {"id": -1009, "type": "channel", "title": "City News", "username": username}
    origin = {"type": "channel", "date": 1, "chat": channel, "message_id": 5}
    await host.ann.say("The bridge closes on Friday", host.club, forward_origin=origin)
    context = await host.ask(host.bob, "When does the bridge close?", host.club)
    assert ("City News" in context and "Friday" in context) == bool(username)
    assert "Friday" not in await host.ask(host.ann, "When does the bridge close?")


async def test_a_forum_topics_name_is_in_the_context(host):
    await host.ann.send(
        host.club,
        message_thread_id=7,
        is_topic_message=True,
        forum_topic_created={"name": "Gear", "icon_color": 1},
    )
    await host.ann.say("The rope is in locker 47", host.club, topic=7)
    assert "Gear" in await host.ask(host.bob, "Where is the rope?", host.club)


async def test_a_voice_note_becomes_text_under_its_messages_id_and_outlasts_a_reaction(settings):
    async def transcribe(media):
        return f"{media.mime_type}: {media.data.decode()}"

    async with Host(settings, media=transcribe) as host:
        host.club.has_protected_content = True
        sent = (
            await host.ann.send(host.club, voice=host.telegram.upload(b"the code is zebra", duration=1))
        ).message
        again = host.club.messages[sent.message_id] | {"edit_date": int(sent.date.timestamp()) + 1}
        await host.telegram.deliver({"edited_message": again})
        (item,) = await stored(host.memory)
        assert (item.text, item.message_ids) == (
            "Voice message\naudio/ogg: the code is zebra",
            (str(sent.message_id),),
        )
        assert "zebra" not in await host.ask(host.ann, "What is the code?")
        await host.ann.say("/memory forget", host.club, reply_to=sent)
        assert files_holding(host.memory, "zebra") == []


async def test_no_file_is_fetched_without_the_hook_or_without_consent(settings, host):
    await host.ann.send(voice=host.telegram.upload(b"ogg", duration=1))
    async with Host(settings, media=pytest.fail) as hooked:
        await hooked.ann.say("/memory off")
        await hooked.ann.send(voice=hooked.telegram.upload(b"ogg", duration=1))
        assert await hooked.texts() == []
    assert "getFile" not in [call.method for each in (host, hooked) for call in each.api.calls]


async def test_a_file_whose_sender_is_erased_while_it_is_read_is_not_stored(settings):
    async def describe(media):
        await host.memory.forget(identity(host.ann, host.ann.dm))
        return "A passport of Ann Zebra"

    async with Host(settings, media=describe) as host:
        await host.ann.send(photo=[host.telegram.upload(b"jpeg", width=1, height=1)])
        assert await host.texts() == []


def test_the_shipped_reader_needs_a_model(settings):
    with pytest.raises(SettingsError, match="MEMORY_LLM_MODEL"):
        Adapter(Memory(settings), "telegram", media=True)


ATTACHMENTS = {
    "voice": {**FILE, "duration": 1},
    "photo": [{**FILE, "width": 1, "height": 1}],
    "video_note": {**FILE, "length": 1, "duration": 1},
    "location": PLACE,
}


async def edit(host, sent, **changes):
    """With no changes, this is what Telegram sends for a reaction."""
    messages = host.club.messages
    edit_date = messages[sent.message_id].get("edit_date", int(sent.date.timestamp())) + 1
    messages[sent.message_id] |= {"edit_date": edit_date, **changes}
    await host.telegram.deliver({"edited_message": messages[sent.message_id]})
    return await host.texts()


@pytest.mark.parametrize("kind", ATTACHMENTS)
async def test_the_owners_transcript_outlasts_edits_of_the_caption(host, kind):
    sent = (await host.ann.send(host.club, **{kind: ATTACHMENTS[kind]})).message
    await host.memory.record(identify(sent), "the code is zebra", message_id=str(sent.message_id))
    assert await edit(host, sent) == ["the code is zebra"]
    assert await edit(host, sent, caption="For Quentin") == ["For Quentin\nthe code is zebra"]
    assert await edit(host, sent, caption="/memory") == ["the code is zebra"]
    assert await edit(host, sent, caption=None) == ["the code is zebra"]


@pytest.mark.parametrize("text", ["For Quentin\nthe code is zebra", "the code is zebra"])
async def test_a_removed_caption_goes_and_the_owners_transcript_stays(host, text):
    sent = (await host.ann.send(host.club, voice=ATTACHMENTS["voice"], caption="For Quentin")).message
    await host.memory.record(identify(sent), text, message_id=str(sent.message_id), edited_at=sent.date)
    assert await host.texts() == [text]
    assert await edit(host, sent, caption=None) == ["the code is zebra"]


async def test_words_and_files_that_an_edit_takes_back_still_go(host):
    photo, other = ATTACHMENTS["photo"], [{"file_id": "g", "file_unique_id": "g", "width": 1, "height": 1}]
    written = (await host.ann.say("For Quentin", host.club)).message
    assert await edit(host, written, text=None, photo=photo) == []
    described = (await host.ann.send(host.club, photo=photo)).message
    await host.memory.record(identify(described), "A passport", message_id=str(described.message_id))
    assert await edit(host, described) == ["A passport"]
    assert await edit(host, described, photo=other) == []


async def restarted(settings, host, media):
    """The texts after another run of the bot, to which Telegram still serves the same files."""
    again = Host(settings, media=media)
    again.api.world.files = host.api.world.files
    async with again:
        for _ in range(3):  # the search for waiting files starts beside the bot
            await asyncio.sleep(0)
        await again.dp[TASKS_KEY].idle()
        return await again.texts()


async def transcribe(media):
    return media.data.decode()


async def test_files_that_wait_at_a_stop_are_read_after_the_next_start(settings):
    async def cut_short(media):
        raise asyncio.CancelledError

    async with Host(settings, media=cut_short) as host:
        await host.ann.send(voice=host.telegram.upload(b"the code is zebra", duration=1))
        await host.bob.send(voice=host.telegram.upload(b"erased", duration=1, mime_type="audio/quagga"))
        await host.memory.forget(identity(host.bob, host.bob.dm))
        assert files_holding(host.memory, "quagga") == []
    assert await restarted(settings, host, transcribe) == ["Voice message\nthe code is zebra"]
    assert await restarted(settings, host, pytest.fail) == ["Voice message\nthe code is zebra"]


async def test_a_file_that_cannot_be_read_is_tried_three_times(settings, faults_expected):
    tried = []

    async def fail(media):
        tried.append(media.data)
        raise ConnectionError

    async with Host(settings, media=fail) as host:
        await host.ann.send(voice=host.telegram.upload(b"ogg", duration=1))
    for _ in range(3):
        assert await restarted(settings, host, fail) == ["Voice message"]
    assert tried == [b"ogg"] * 3


async def test_a_file_that_is_replaced_while_it_is_read_gets_the_new_text(settings):
    async def describe(media):
        if media.data == b"old":
            photo = [host.telegram.upload(b"new", width=1, height=1)]
            message = host.club.messages[1]
            edited = message | {"photo": photo, "edit_date": message["date"] + 1}
            update = Update.model_validate({"update_id": 0, "edited_message": edited})
            await host.dp.feed_update(host.telegram.bot, update)
        return media.data.decode()

    async with Host(settings, media=describe) as host:
        await host.ann.send(host.club, photo=[host.telegram.upload(b"old", width=1, height=1)])
        assert await host.texts() == ["Photo\nnew"]
