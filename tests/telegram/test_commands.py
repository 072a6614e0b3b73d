"""The commands as Telegram's people meet them, with the Bot API's length and markup checks on."""

import asyncio
import json

import pytest
from aiogram import F
from aiogram.client.default import DefaultBotProperties
from aiogram.types import BotCommand, BotCommandScopeAllGroupChats

from aiogram_memory import CommandNames
from aiogram_memory.rendering import render, utf16_length
from memory_plugin import SettingsError
from memory_plugin.commands import Button, Reply
from memory_plugin.commands.access import Access
from memory_plugin.commands.verbs import VERBS, Answer
from tests.telegram.harness import Host, feed, raw_message

ONLY_ADMINS = "Only the admins"
ARGUMENTS = {
    "search": "mill",
    "remember": "I like tea",
    "retention": "30",
    "history": "on",
    "unblock": "5",
    "who": "mill",
}


def sends(host):
    return [call.params for call in host.api.calls if call.method == "sendMessage"]


@pytest.mark.parametrize("role", ["member", "admin", "anonymous admin", "channel", "owner", "in a DM"])
async def test_every_command_by_each_role(settings, role):
    default = DefaultBotProperties(parse_mode="HTML")
    async with Host(settings, changes={"owners": ("telegram:1003",)}, bot={"default": default}) as host:
        people = {"admin": host.ann, "anonymous admin": host.ann, "owner": host.telegram.person("Olga")}
        person, room = people.get(role, host.bob), None if role == "in a DM" else host.club
        options = {
            "anonymous admin": {"anonymously": True},
            "channel": {"sender_chat": {"id": -1009, "type": "channel", "title": "News"}},
        }.get(role, {})
        await person.say("In private: <b>marmalade & co")
        await host.bob.say("We meet at the <old> mill", host.club)
        is_admin, is_person = "admin" in role, not options
        allowed = {
            Access.ANYONE: True,
            Access.PERSON: is_person,
            Access.COPY: is_person,
            Access.COPY_OR_OWN: is_person,
            Access.MEMBER: role != "channel",
            Access.MODERATOR: is_admin or room is None,
            Access.GROUP_MODERATOR: is_admin,
            Access.OWNER: role == "owner",
        }
        for name, verb in VERBS.items():
            if verb.answer is Answer.VERDICT:
                continue
            exchange = await person.say(f"/memory {name} {ARGUMENTS.get(name, '')}", room, **options)

            refusals = ONLY_ADMINS, "Only the owners", "only in a group", "post as yourself", "cannot confirm"
            is_refused = any(refusal in exchange.text for refusal in refusals)
            assert exchange.replies, name
            exceptions = {"forget": is_person, "notes": room is not None and role != "channel"}
            assert is_refused != exceptions.get(name, allowed[verb.access]), name
            assert "marmalade" not in exchange.within(host.club).text
            if verb.answer is Answer.PRIVATE and not is_refused and name != "item":
                assert exchange.within(person.dm).replies, name

        assert not any("/memory" in text or "privately" in text for text in await host.texts())


async def test_commands_beat_a_catch_all_and_other_bots_commands_pass(host):
    heard = []

    @host.dp.message()
    async def catch_all(message):
        heard.append(message.text)

    for ours in ("/memory", "/Memory@MEMORY_BOT", "/privacy"):
        assert (await host.bob.say(ours, host.club)).replies
    others = ["/memory@other_bot", "/memorygame", "/start", "/start invite"]
    for text in others:
        await host.bob.say(text, host.club)

    assert heard == others


async def test_a_forwarded_or_edited_command_does_nothing(host):
    said = await host.bob.say("Hello all", host.club)
    origin = {"type": "user", "date": 1, "sender_user": host.ann.user}

    assert (await host.bob.say("/memory off", host.club, forward_origin=origin)).replies == []
    assert (await host.bob.edit(said.message, "/memory off")).replies == []
    await host.bob.say("Still remembered", host.club)
    assert await host.texts() == ["Still remembered"]


async def test_personal_output_goes_by_deep_link_when_the_bot_may_not_write_first(host):
    await host.ann.say("We meet at the old mill", host.club)

    pointer = await host.bob.say("/memory search mill", host.club)
    answer = await host.bob.press(pointer, "private chat")

    assert [reply.chat.id for reply in pointer.replies] == [host.club.id]
    assert "mill" not in pointer.text
    assert "old mill" in answer.within(host.bob.dm).text


@pytest.mark.parametrize("has_left", [False, True], ids=["never there", "left"])
async def test_a_groups_deep_link_opens_nothing_for_an_outsider(host, has_left):
    eve = host.telegram.person("Eve")
    pointer = await host.bob.say("/memory me", host.club)
    if has_left:
        await eve.join(host.club)
        await eve.leave(host.club)

    assert "cannot confirm" in (await eve.press(pointer, "private chat")).text


async def test_rights_are_checked_on_each_press(host):
    await host.bob.say("We meet at the mill", host.club)
    question = await host.ann.say("/memory reset", host.club, anonymously=True)

    assert ONLY_ADMINS in (await host.bob.press(question, "Yes")).alerts[0]
    host.club.admin_ids.clear()
    assert ONLY_ADMINS in (await host.ann.press(question, "Yes")).alerts[0]
    assert await host.texts() == ["We meet at the mill"]

    host.club.admin_ids.add(host.ann.id)
    (verdict,) = (await host.ann.press(question, "Yes")).replies
    assert (verdict.message_id, verdict.reply_markup) == (question.replies[0].message_id, None)
    assert await host.texts() == []


async def test_rights_fall_back_on_the_list_of_admins_and_are_denied_on_error(host, faults_expected):
    host.api.fail("getChatMember", 400, times=3)

    assert "Messages:" in (await host.ann.say("/memory stats", host.club)).text
    assert ONLY_ADMINS in (await host.bob.say("/memory stats", host.club)).text
    host.api.fail("getChatAdministrators")
    assert ONLY_ADMINS in (await host.ann.say("/memory stats", host.club)).text


async def test_the_export_is_a_file_in_the_dm(host):
    await host.bob.say("My cat is Tofu")

    exchange = await host.bob.press(await host.bob.say("/memory"), "Export")

    assert "My cat is Tofu" in json.dumps(json.loads(host.telegram.download(exchange.replies[-1])))


async def test_an_answer_lands_in_the_asking_topic_in_the_persons_language(host):
    vera = host.telegram.person("Vera", language_code="ru")

    (reply,) = (await vera.say("/privacy", host.club, topic=5)).replies

    assert reply.message_thread_id == 5
    assert "сообщени" in reply.text


async def test_an_ephemeral_command_gets_an_ephemeral_answer(host):
    await host.bob.say("/privacy", host.club, message_id=0, ephemeral_message_id=3)

    (sent,) = sends(host)
    assert json.loads(sent["ephemeral_message_parameters"]) == {"receiver_user_id": host.bob.id}
    assert json.loads(sent["reply_parameters"])["ephemeral_message_id"] == 3


async def test_a_flood_limit_is_waited_out(host):
    host.api.fail("sendMessage", 429, retry_after=1)

    assert len((await host.bob.say("/privacy")).replies) == 1
    assert len(sends(host)) == 2


@pytest.mark.parametrize("markup", ["HTML", "MarkdownV2"])
async def test_peoples_words_stay_text_whatever_the_bots_parse_mode(settings, markup):
    words = '<a href="https://example.com">mill</a> *_[x'
    async with Host(settings, bot={"default": DefaultBotProperties(parse_mode=markup)}) as host:
        await host.bob.say(words)

        assert words in (await host.bob.say("/memory search mill")).text
        assert not any("parse_mode" in sent for sent in sends(host))


def test_a_long_reply_is_split_by_telegrams_count_with_its_buttons_last():
    text = "\n".join(["🙂" * 700] * 8 + ["🙃" * 5000])

    parts = render(Reply(text, "Title 🙂", ((Button("Go", "go"),),)))

    assert max(utf16_length(part["text"]) for part in parts) <= 4096
    assert "".join(part["text"] for part in parts).replace("\n", "") == "Title 🙂" + text.replace("\n", "")
    assert parts[0]["entities"][0].length == 8
    assert ["reply_markup" in part for part in parts] == [False] * (len(parts) - 1) + [True]


async def test_an_owner_can_rename_switch_off_and_guard_the_commands(settings):
    names = CommandNames(memory="brain", privacy=None)
    async with Host(settings, commands=names, command_filter=F.from_user.username == "ann") as host:
        await host.bob.say("Hello")
        await host.ann.say("Hello")
        panel = await host.ann.say("/brain", host.club)

        assert "/brain me" in panel.text
        assert (await host.ann.say("/memory")).replies == (await host.ann.say("/privacy")).replies == []
        assert (
            (await host.bob.say("/brain")).replies == (await host.bob.press(panel, "My memory")).replies == []
        )


async def test_the_menu_keeps_the_bots_own_commands(settings):
    host = Host(settings, menu=True)

    @host.dp.startup()
    async def own_menu(bot):
        await bot.set_my_commands([BotCommand(command="help", description="Help")])
        own = [BotCommand(command="privacy", description="Mine")]
        await bot.set_my_commands(own, scope=BotCommandScopeAllGroupChats())

    async with host:
        await host.telegram.deliver()

    assert {key: [entry["command"] for entry in menu] for key, menu in host.api.world.menus.items()} == {
        "default:": ["help", "memory", "privacy", "unblock"],
        "all_group_chats:": ["privacy", "memory", "unblock"],
    }


async def test_opting_out_holds_for_a_message_that_arrives_in_the_same_batch(host):
    await host.bob.say("Hello")
    batch = [
        raw_message(text, host.bob.dm.chat, host.bob.user) for text in ("Before", "/memory off", "After")
    ]

    await asyncio.gather(*(feed(host.dp, host.telegram.bot, message=message) for message in batch))

    assert await host.texts() == ["Hello", "Before"]


async def test_a_protected_groups_words_reach_a_dm_only_protected(host):
    await host.ann.say("Hello")
    await host.bob.say("We meet at the old mill", host.club, has_protected_content=True)
    for command in ("search mill", "digest 2h", "export"):
        before = len(host.api.calls)
        await host.ann.say(f"/memory {command}", host.club)
        to_dm = [call.params for call in host.api.calls[before:] if call.method.startswith("send")]
        to_dm = [params for params in to_dm if str(params["chat_id"]) == str(host.ann.id)]
        assert to_dm and all(params.get("protect_content") for params in to_dm), command


async def test_a_digest_links_to_the_messages(host):
    await host.ann.say("Hello")
    said = await host.bob.say("The plant sale has moved to Saturday, behind the old library", host.club)
    answer = await host.ann.say("/memory digest 2h", host.club)
    link = f"https://t.me/c/{-host.club.id - 10**12}/{said.message.message_id}"
    assert link in answer.within(host.ann.dm).text


async def test_a_commenter_who_is_no_member_sees_and_erases_their_own_words_alone(host):
    eve = host.telegram.person("Eve")
    await eve.say("Hello")
    await host.bob.say("We meet at the old mill", host.club)
    for text in ("I live near a mill", "/memory search mill"):
        await feed(host.dp, host.telegram.bot, message=raw_message(text, host.club.chat, eve.user))
    shown = [params["text"] for params in sends(host) if str(params["chat_id"]) == str(eve.id)][-1]
    assert "I live near a mill" in shown and "old mill" not in shown
    await eve.press(await eve.say("/memory forget all"), "Yes, erase")
    assert await host.texts() == ["We meet at the old mill"]


@pytest.mark.parametrize("name", ["память", "m" * 33])
def test_a_name_that_telegram_would_refuse_stops_start_up(settings, name):
    with pytest.raises(SettingsError, match="Telegram"):
        Host(settings, commands=CommandNames(memory=name))
