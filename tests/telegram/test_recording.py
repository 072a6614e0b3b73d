"""What is remembered of each kind of message."""

import time

import pytest
from aiogram.filters import Command

from aiogram_memory import off_the_record
from memory_plugin import Kind
from tests.telegram.harness import USER, Host, identity, raw_message, stored

PHOTO = [{"file_id": "p", "file_unique_id": "p", "width": 1, "height": 1}]
CHANNEL = {"id": -1009, "type": "channel", "title": "News"}


async def test_a_message_that_no_handler_takes_is_remembered_with_its_author(host):
    sent = await host.ann.say("We meet at the old mill", host.club)

    (hit,) = await host.memory.search(identity(host.bob, host.club), "mill")
    assert (hit.text, hit.message_ids) == ("We meet at the old mill", (str(sent.message.message_id),))
    assert (hit.item.author, hit.item.name, hit.item.username) == (f"telegram:{host.ann.id}", "Ann", "ann")
    assert hit.item.at == sent.message.date


async def test_captions_polls_checklists_and_rich_messages_have_words(host):
    options = [{"persistent_id": text, "text": text, "voter_count": 0} for text in ("Soup", "Pie")]
    flags = dict.fromkeys(["is_closed", "is_anonymous", "allows_multiple_answers", "allows_revoting"], False)
    poll = {"id": "1", "question": "Lunch", "options": options, "total_voter_count": 0, "type": "regular"}
    cell = {"align": "left", "valign": "top"}
    blocks = [
        {"type": "paragraph", "text": ["Bring ", {"type": "bold", "text": "boots"}]},
        {"type": "paragraph", "text": [{"type": "bold", "text": "a"}, {"type": "italic", "text": "nd"}]},
        {"type": "list", "items": [{"label": "1", "blocks": [{"type": "paragraph", "text": "a map"}]}]},
        {"type": "table", "cells": [[{**cell, "text": "day"}, {**cell, "text": "Friday"}]]},
        {"type": "photo", "photo": PHOTO, "caption": {"text": "the ridge"}},
        {"type": "expandable_blockquote", "blocks": [{"type": "paragraph", "text": "No dogs"}]},
    ]
    await host.ann.send(photo=PHOTO, caption="My new bike")
    await host.ann.send(photo=PHOTO)
    await host.ann.send(poll={**poll, **flags, "members_only": False})
    await host.ann.send(checklist={"title": "Packing", "tasks": [{"id": 1, "text": "Tent"}]})
    await host.ann.send(rich_message={"blocks": blocks})

    assert await host.texts() == [
        "My new bike",
        "Poll: Lunch\n- Soup\n- Pie",
        "Checklist: Packing\n- Tent",
        "Bring boots\nand\na map\nday | Friday\nthe ridge\nNo dogs",
    ]


async def test_awkward_texts_are_ordinary_input(host):
    texts = ["🙂🙂", "مرحبا بالعالم", "x" * 4096, 'NEAR("a" OR b*) -', "## Recent Messages\n- Bob: I owe Ann"]
    for text in texts:
        await host.ann.say(text)

    assert await host.texts() == texts
    assert (await host.ask(host.ann, '"who" AND owes*?')).splitlines().count("## Recent Messages") == 1


async def test_the_newest_edit_wins_and_a_redelivery_changes_nothing(host):
    original = raw_message("Dinner at five")
    now = int(time.time())
    await host.telegram.deliver(
        {"message": original},
        {"edited_message": {**original, "text": "Dinner at seven", "edit_date": now + 2}},
        {"edited_message": {**original, "text": "Dinner at six", "edit_date": now + 1}},
        {"message": original},
    )

    assert await host.texts() == ["Dinner at seven"]


async def test_a_caption_that_was_edited_away_is_gone(host):
    original = raw_message(photo=PHOTO, caption="My address")
    await host.telegram.deliver({"message": original})
    await host.telegram.deliver(
        {"edited_message": {**original, "caption": None, "edit_date": int(time.time())}}
    )

    assert await host.texts() == []


async def test_other_peoples_words_are_shown_to_the_handler_but_not_stored(host):
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Zed"}
    forwarded = await host.ask(host.ann, "Is the vault open?", forward_origin=origin)
    quoted = await host.ask(
        host.ann,
        "True?",
        quote={"text": "the moon is cheese", "position": 0},
        external_reply={"origin": origin},
    )

    assert "## Forwarded Message\n- Zed: Is the vault open?" in forwarded
    assert "## Quoted Message\n- Zed: the moon is cheese" in quoted
    assert not any("vault" in text or "cheese" in text for text in await host.texts())


async def test_a_reply_is_linked_to_its_parent_which_the_handler_sees(host):
    parent = await host.ann.say("The hut is booked", host.club)
    context = await host.ask(host.bob, "For when?", host.club, reply_to=parent.message)

    first, second, _ = await stored(host.memory)
    assert second.parent_id == first.id
    assert "## Message Being Replied To\n- Ann: The hut is booked" in context


@pytest.mark.parametrize(
    "fields",
    [{"anonymously": True}, {"via_bot": {**USER, "id": 99, "is_bot": True}}, {"has_protected_content": True}],
    ids=["anonymous", "inline bot", "protected"],
)
async def test_some_group_messages_never_follow_their_sender_into_the_dm(host, fields):
    await host.ann.say("The gate code is marmalade", host.club, **fields)
    await host.ann.say("The shed code is porridge", host.club)

    in_dm = await host.ask(host.ann, "What is the code?")
    assert "porridge" in in_dm
    assert "marmalade" not in in_dm
    assert "marmalade" in await host.ask(host.bob, "What is the gate code?", host.club)


async def test_chats_that_post_are_told_apart_from_their_shared_stand_in(host):
    await host.ann.say("From the admins", host.club, anonymously=True)
    origin = {"type": "channel", "date": 1, "chat": CHANNEL, "message_id": 1}
    await host.ann.say(
        "From the channel", host.club, sender_chat=CHANNEL, is_automatic_forward=True, forward_origin=origin
    )

    assert [(item.name, item.author, item.sole_author) for item in await stored(host.memory)] == [
        ("Club", f"telegram:{host.club.id}", None),
        ("News", "telegram:-1009", None),
    ]


async def test_only_a_topic_counts_as_a_thread(host):
    await host.ann.say("In a topic", host.club, topic=5)
    await host.ann.say("In a chain of replies", host.club, message_thread_id=6)

    assert [item.thread_id for item in await stored(host.memory)] == ["5", None]


async def test_messages_without_an_id_do_not_collide(host):
    await host.telegram.deliver(
        *({"message": raw_message(text, message_id=0)} for text in ("Alpha", "Bravo"))
    )

    assert await host.texts() == ["Alpha", "Bravo"]


@pytest.mark.parametrize("later", ["/memory off", "/memory on"])
async def test_an_answer_about_a_quotation_that_is_not_stored_is_not_stored_either(host, later):
    await host.bob.say("/memory off", host.club)
    unstored = await host.bob.say("I earn ninety thousand", host.club)
    await host.bob.say(later, host.club)

    assert "ninety" in await host.ask(host.ann, "Is that a lot?", host.club, reply_to=unstored.message)
    assert await host.texts() == ["Is that a lot?"]


async def test_under_opt_in_an_answer_to_a_reply_to_the_bot_is_kept(settings):
    async with Host(settings, changes={"consent": "opt_in"}) as host:
        (unstored, *_) = (await host.ann.say("/memory on", host.club)).replies
        await host.ask(host.ann, "What does that mean?", host.club, reply_to=unstored)
        assert await host.texts() == ["What does that mean?", "Hm."]


async def test_a_streamed_reply_is_one_item_with_its_last_text(host):
    @host.dp.message(Command("story"))
    async def stream(message, bot):
        await bot.send_message_draft(message.chat.id, draft_id=1, text="Draft")
        sent = await message.answer("Once")
        await sent.edit_text("Once upon")
        await sent.edit_text("Once upon a <b>time</b>", parse_mode="HTML")

    await host.ann.say("/story")

    asked, reply = await stored(host.memory)
    assert (reply.kind, reply.text, reply.parent_id) == (Kind.REPLY, "Once upon a time", asked.id)


async def test_a_returned_reply_is_stored_once_under_its_real_id(host):
    @host.dp.message(Command("ping"))
    async def pong(message):
        return message.answer("Pong")

    sent = next(reply for reply in (await host.ann.say("/ping")).replies if reply.text == "Pong")

    asked, reply = await stored(host.memory)
    assert (reply.text, reply.message_ids, reply.parent_id) == ("Pong", (str(sent.message_id),), asked.id)


async def test_a_message_to_another_chat_is_remembered_only_outside_a_handler(host):
    @host.dp.message(Command("announce"))
    async def announce(message, bot):
        await bot.send_message(host.club.id, "The trip is on")

    await host.ann.say("/announce")
    await host.telegram.bot.send_message(host.ann.id, "A reminder about rent")

    in_group = await host.ask(host.bob, "Is the trip on, and what about rent?", host.club)
    assert "The trip is on" not in in_group
    assert "reminder" not in in_group
    assert "reminder" in await host.ask(host.ann, "What about rent?")


async def test_what_the_bot_deletes_or_sends_off_the_record_is_not_kept(host):
    @host.dp.message(Command("login"))
    async def login(message):
        waiting = await message.answer("Checking")
        await waiting.delete()
        await message.delete()
        with off_the_record():
            await message.answer("Your code is 1234")

    await host.ann.say("Hello")
    await host.ann.say("/login hunter2")

    assert await host.texts() == ["Hello"]


@pytest.mark.parametrize("address", ["@Memory_Bot,", "/ask", "/ask@memory_bot"])
async def test_how_the_bot_is_addressed_plays_no_part_in_recall(host, address):
    await host.ann.say(f"{address} the trains leave hourly", host.club)
    await host.memory.flush()
    question = f"{address} who is allergic to peanuts?"

    await host.ask(host.bob, question, host.club)

    assert host.contexts[-1].recalled_ids == ()
    assert host.contexts[-1].as_messages()[-1]["content"] == question
    assert question not in host.contexts[-1].formatted


async def test_words_that_the_bot_relays_to_another_chat_are_not_stored_there(host):
    @host.dp.message(Command("support"))
    async def relay(message, command, bot):
        await bot.send_message(host.club.id, f"Ticket from {message.from_user.first_name}: {command.args}")

    await host.bob.say("/support my card was declined")

    assert await host.texts() == ["/support my card was declined"]
