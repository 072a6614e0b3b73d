"""Who gets what: no update that merely looks like a DM gets a DM's memory."""

import pytest

from tests.telegram.harness import Host, identity, raw_message

SECRET = "I keep my savings under the marmalade"
SKILL = "I audit Solidity contracts"
QUESTION = "Where are my savings, and do I audit Solidity?"
CHANNEL = {"id": -1009, "type": "channel", "title": "News"}
INBOX = {"id": -2009, "type": "supergroup", "title": "News", "is_direct_messages": True}
EVERY_CHAT_TYPE = ("channel", "channel_dm", "business")


async def confide(host):
    await host.ann.say(SECRET)
    await host.memory.remember(identity(host.ann, host.ann.dm), SKILL, category="expertise", shareable=True)
    await host.memory.set_sharing(identity(host.ann, host.ann.dm), True)


def lookalikes(person, text):
    dm, user = person.dm.chat, person.user
    press = {"id": "1", "from": user, "chat_instance": "1", "data": text}
    business = raw_message(text, dm, user, business_connection_id="b1")
    widget = {**press, "type": {"type": "data"}, "widget_id": "w1"}
    return [
        {"business_message": business},
        {"guest_message": raw_message(text, dm, user, guest_query_id="g1")},
        {"guest_message": raw_message(text, dm, user)},
        {
            "message": raw_message(
                text, INBOX, user, direct_messages_topic={"topic_id": person.id, "user": user}
            )
        },
        {"message": raw_message(text, INBOX, user)},
        {"channel_post": raw_message(text, CHANNEL, user)},
        {"inline_query": {"id": "1", "from": user, "query": text, "offset": "", "chat_type": "sender"}},
        {"callback_query": {**press, "inline_message_id": "1"}},
        {"callback_query": {**press, "message": {"chat": dm, "message_id": 1, "date": 0}}},
        {"callback_query": {**press, "message": business}},
        {"widget_query": {**widget, "chat": dm, "message_id": 1}},
        {"shared_widget_query": widget},
    ]


async def test_a_dm_stays_out_of_groups_and_other_dms(host):
    await confide(host)

    assert "marmalade" in await host.ask(host.ann, QUESTION)
    own_turn = await host.ask(host.ann, QUESTION, host.club)
    assert SKILL in own_turn
    assert "marmalade" not in own_turn
    for room in (host.club, host.bob.dm):
        context = await host.ask(host.bob, QUESTION, room)
        assert "marmalade" not in context
        assert SKILL not in context


@pytest.mark.parametrize("also", [(), EVERY_CHAT_TYPE], ids=["by default", "all remembered"])
async def test_lookalikes_of_a_dm_neither_read_it_nor_write_into_it(settings, also):
    async with Host(settings, also_remember=also) as host:
        await confide(host)
        updates = lookalikes(host.ann, QUESTION + " Porridge?")
        exchange = await host.telegram.deliver(*updates)

        assert len(host.contexts) == len(updates)
        for context in host.contexts:
            assert not context.degraded
            assert "marmalade" not in context.formatted
            assert SKILL not in context.formatted
        assert exchange.replies == []
        assert any("Porridge" in text for text in await host.texts()) == bool(also)
        assert "Porridge" not in await host.ask(host.ann, "What did I say of porridge?")


async def test_each_business_chat_and_channel_dm_has_a_memory_of_its_own(settings):
    async with Host(settings, also_remember=EVERY_CHAT_TYPE) as host:

        def business(person, text, connection="b1"):
            message = raw_message(text, person.dm.chat, person.user, business_connection_id=connection)
            return {"business_message": message}

        def channel_dm(person, text):
            return {
                "message": raw_message(
                    text, INBOX, person.user, direct_messages_topic={"topic_id": person.id}
                )
            }

        async def context_of(update):
            await host.telegram.deliver(update)
            return host.contexts[-1].formatted

        await host.telegram.deliver(
            business(host.ann, "I ordered walnuts"), channel_dm(host.ann, "I ordered figs")
        )

        assert "walnuts" in await context_of(business(host.ann, "What was ordered?"))
        assert "walnuts" not in await context_of(business(host.ann, "What was ordered?", "b2"))
        assert "walnuts" not in await context_of(business(host.bob, "What was ordered?"))
        assert "figs" in await context_of(channel_dm(host.ann, "What was ordered?"))
        assert "figs" not in await context_of(channel_dm(host.bob, "What was ordered?"))

        await host.memory.forget(identity(host.ann, host.ann.dm), everywhere=True)
        assert not any("I ordered" in text for text in await host.texts())


async def test_a_deleted_business_message_is_erased(settings):
    async with Host(settings, also_remember=["business"]) as host:
        message = raw_message("My card is 1234", business_connection_id="b1")
        await host.telegram.deliver({"business_message": message})
        assert await host.texts() == ["My card is 1234"]

        deletion = {
            "business_connection_id": "b1",
            "chat": message["chat"],
            "message_ids": [message["message_id"]],
        }
        await host.telegram.deliver({"deleted_business_messages": deletion})
        assert await host.texts() == []


async def test_an_ephemeral_message_reads_its_group_and_is_not_stored(host):
    await host.bob.say("We meet at the mill", host.club)

    context = await host.ask(
        host.ann, "Where do we meet, quietly?", host.club, message_id=0, ephemeral_message_id=3
    )

    assert "mill" in context
    assert await host.texts() == ["We meet at the mill"]


async def test_a_button_press_reads_as_the_presser_in_the_buttons_chat(host):
    await confide(host)
    await host.bob.say("We meet at the mill", host.club)
    keyboard = {"inline_keyboard": [[{"text": "Where do we meet", "callback_data": "where"}]]}
    message = await host.telegram.bot.send_message(host.club.id, "Pick one", reply_markup=keyboard)

    await host.ann.press_button(message, message.reply_markup.inline_keyboard[0][0])

    (context,) = host.contexts
    assert (context.query, context.identity.user_id) == ("Where do we meet", str(host.ann.id))
    assert "mill" in context.formatted
    assert "marmalade" not in context.formatted
