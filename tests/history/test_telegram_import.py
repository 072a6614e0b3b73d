import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from memory_plugin import InputError, Kind, PlatformIdentity
from memory_plugin.admin import Admin
from memory_plugin.history import telegram_import
from tests.history.exports import account, ann, ann_in_basic_group, bob, chat, climbers, said, saved, sent
from tests.support.looking import fake_memory, stored, texts
from tests.support.model_server import ModelServer
from tests.support.people import ann_dm, bob_dm, found


@pytest.fixture
def take_in(memory, tmp_path):
    return lambda document, **options: memory.history.import_file(saved(tmp_path, document), **options)


def without_zone(entry):
    return {name: value for name, value in entry.items() if name != "date_unixtime"}


async def test_authors_dates_replies_and_ids_are_the_live_chats(memory, take_in):
    report = await take_in(climbers())
    first, second, third = await stored(memory)
    assert (report.imported, report.chats) == (3, ["telegram_-1000000000500"])
    assert (second.text, second.author, second.name) == ("Who has the key?", "telegram:2", "Bob")
    assert (second.at, second.message_ids, second.parent_id, third.parent_id) == (
        sent(2),
        ("2",),
        first.id,
        second.id,
    )
    assert not (await memory.record(ann, "The rope is in locker 47", message_id="1")).stored


async def test_imported_words_follow_the_audience_rule(memory, take_in):
    await take_in(climbers())
    assert "I keep it under the flowerpot" in await found(memory, bob, "flowerpot")
    assert "I keep it under the flowerpot" in await found(memory, ann_dm, "flowerpot")
    assert "I keep it under the flowerpot" not in await found(memory, bob_dm, "flowerpot")


@pytest.mark.parametrize("kind", ["private_supergroup", "private_group"])
async def test_an_interrupted_import_resumes_and_a_repeat_adds_nothing(memory, take_in, monkeypatch, kind):
    monkeypatch.setattr(telegram_import, "_BATCH", 2)

    def interrupt(_):
        raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        await take_in(climbers(kind=kind), on_progress=interrupt)
    resumed, repeated = await take_in(climbers(kind=kind)), await take_in(climbers(kind=kind))
    assert (resumed.imported, resumed.skipped, repeated.imported) == (1, {"repeat": 2}, 0)
    _, second, third = await stored(memory)
    assert third.parent_id == second.id


async def test_in_a_basic_group_messages_are_matched_by_author_time_and_text(memory, take_in):
    await memory.record(ann_in_basic_group, "The rope is in locker 47", message_id="3", sent_at=sent(1))
    report = await take_in(climbers(kind="private_group"))
    assert (report.imported, report.skipped) == (2, {"repeat": 1})
    assert (await memory.record(ann_in_basic_group, "The bot's own number 2", message_id="2")).stored


async def test_history_from_before_a_migration_is_not_doubled(memory, take_in):
    await take_in(climbers(kind="private_group", number=7))
    await memory.events.moved(PlatformIdentity.in_group("telegram", "1", "-7"), ann)
    before = [entry | {"id": entry["id"] - 10**9} for entry in climbers()["messages"]]
    report = await take_in(chat(*before, said(4, 2, "Now we are a supergroup") | {"id": 1}))
    assert (report.imported, report.skipped) == (1, {"repeat": 3})


@pytest.mark.parametrize(
    ("kind", "number", "author", "home", "person"),
    [
        ("private_group", 500, 1, "telegram_-500", "telegram:1"),
        ("private_group", 2**33 + 500, 2**32 + 1, "telegram_-500", "telegram:1"),
        (
            "public_supergroup",
            2**33 + 500,
            "user8000000000",
            f"telegram_-{10**12 + 2**33 + 500}",
            "telegram:8000000000",
        ),
        ("private_channel", 2**33 + 500, 2**33 + 500, "telegram_-1000000000500", "telegram:-1000000000500"),
        ("public_supergroup", 500, "channel600", "telegram_-1000000000500", "telegram:-1000000000600"),
    ],
)
async def test_ids_of_every_era(memory, take_in, kind, number, author, home, person):
    await take_in(chat(said(1, 1, "Hello", from_id=author), kind=kind, number=number))
    assert [(item.home, item.author) for item in await stored(memory)] == [(home, person)]


async def test_what_the_live_bot_would_not_keep_is_left_out(memory, take_in):
    poll = {"question": "Where?", "answers": [{"text": "Crag"}, {"text": "Gym"}]}
    rich = {
        "blocks": [{"type": "heading", "text": "Plan"}, {"items": [{"text": ["Meet ", {"text": "early"}]}]}]
    }
    entries = [
        {"id": 1, "type": "service", "action": "pin_message"},
        said(2, 1, "A stranger's words", forwarded_from=None),
        said(3, 1, "/memory remember my secret"),
        said(4, 1, "", photo="a.jpg"),
        said(5, 1, "", poll=poll),
        said(6, 1, "", rich_message=rich),
        said(7, 1, "No author", from_id=None),
        said(8, 1, "A deleted account's words", **{"from": None}),
    ]
    report = await take_in(chat(*entries))
    assert await texts(memory) == [
        "Poll: Where?\n- Crag\n- Gym",
        "Plan\nMeet early",
        "A deleted account's words",
    ]
    assert report.skipped == dict.fromkeys(["service", "forwarded", "command", "no_text", "unreadable"], 1)


async def test_forum_topics_become_threads(memory, take_in):
    topic = {"id": 5, "type": "service", "action": "topic_created"}
    await take_in(
        chat(topic, said(6, 1, "Gear", reply_to_message_id=5), said(7, 2, "Yes", reply_to_message_id=6))
    )
    first, second = await stored(memory)
    assert (first.thread_id, first.parent_id, second.thread_id, second.parent_id) == (
        "5",
        None,
        "5",
        first.id,
    )


async def test_local_times_are_utc_unless_a_zone_is_given(memory, take_in):
    entry = without_zone(said(1, 1, "Hello", date="2021-07-01T12:00:00", edited="1970-01-01T05:00:00"))
    assert (await take_in(chat(entry))).assumed_utc
    assert not (await take_in(chat(entry, number=501), timezone=ZoneInfo("Europe/Berlin"))).assumed_utc
    assert [item.at.hour for item in await stored(memory)] == [10, 12]


async def test_a_later_export_brings_its_edits(memory, take_in):
    await take_in(climbers())
    await take_in(chat(said(1, 1, "The rope is in locker 48", edited="x", edited_unixtime="1800000000")))
    assert (await texts(memory))[0] == "The rope is in locker 48"
    assert (await memory.stats()).pending == 0


async def test_a_full_account_imports_only_what_is_chosen(memory, take_in):
    private = chat(said(1, 2, "Between us"), kind="personal_chat", number=2, name="Bob")
    left = chat(said(1, 2, "An old group"), number=600, name="Old")
    document = account(
        private, chat(said(1, 3, "Not chosen"), number=501, name="Other"), climbers(), left=[left]
    )
    for wanted, cause in (([], "Choose"), (["Bob"], "two people"), (["Climbers", "Nope"], "no chat called")):
        with pytest.raises(InputError, match=cause):
            await take_in(document, chats=wanted)
    assert not await texts(memory)
    await take_in(document, chats=["600", "climbers"])
    assert len(await texts(memory)) == 4
    assert {item.home for item in await stored(memory)} == {ann.chat, "telegram_-1000000000600"}


async def test_each_chosen_chat_gets_its_own_messages(memory, take_in):
    chats = [
        chat(*[said(n, 1, f"In {number}") for n in range(1, number)], number=number) for number in range(1, 6)
    ]
    await take_in(account(*chats), chats=["5", "1", "2", "4"])
    assert sorted(f"{item.text} {item.home[-1]}" for item in await stored(memory)) == [
        "In 2 2",
        *["In 4 4"] * 3,
        *["In 5 5"] * 4,
    ]


async def test_a_chat_with_the_bot_is_that_persons_dm_and_its_answers_go_with_their_questions(
    memory, take_in
):
    dm = chat(
        said(1, 99, "Welcome"),
        said(2, 1, "I have asthma"),
        said(3, 99, "Noted: asthma"),
        said(4, 1, "/memory me"),
        said(5, 99, "I know that you have asthma"),
        kind="bot_chat",
        number=99,
    )
    await take_in(dm)
    asked, answer = await stored(memory)
    assert (asked.home, answer.kind, answer.subject) == ("dm_telegram:1", Kind.REPLY, "telegram:1")
    await memory.erase.item(asked.id)
    await take_in(dm)
    assert not await texts(memory)


async def test_a_chat_with_another_bot_is_refused(memory, take_in):
    await memory.for_account("telegram", "77")
    with pytest.raises(InputError, match="the bot 99"):
        await take_in(chat(said(1, 1, "Hello"), kind="bot_chat", number=99))


@pytest.mark.parametrize("kind", ["private_supergroup", "private_group"])
@pytest.mark.parametrize("way", ["opt out", "forget", "everywhere", "messages"])
async def test_opt_outs_and_erasures_are_honoured(memory, take_in, kind, way):
    her = ann if kind == "private_supergroup" else ann_in_basic_group
    if way == "opt out":
        await memory.controls.set_consent(her, False)
    elif way == "messages":
        for number in (1, 3):
            live_id = str(number if her is ann else number + 50)
            await memory.record(her, f"Live {number}", message_id=live_id, sent_at=sent(number))
            await memory.erase.message(her, live_id)
    else:
        await memory.forget(her if way == "forget" else ann_dm, everywhere=way == "everywhere")
    await take_in(climbers(kind=kind))
    assert await texts(memory) == ["Who has the key?"]


async def test_an_erasure_holds_though_the_files_clock_is_hours_ahead(memory, take_in):
    await memory.forget(ann)
    in_tokyo = datetime.now(UTC) + timedelta(hours=8)
    await take_in(chat(without_zone(said(1, 1, "Said an hour ago", date=f"{in_tokyo:%Y-%m-%dT%H:%M:%S}"))))
    assert not await texts(memory)


async def test_opt_in_and_retention_apply(settings, tmp_path):
    async with fake_memory(settings.model_copy(update={"consent": "opt_in"})) as memory:
        await memory.controls.set_consent(bob, True)
        assert (await memory.history.import_file(saved(tmp_path, climbers()))).skipped == {"needs_consent": 2}
        await memory.controls.set_consent(ann, True)
        await memory.controls.set_retention(ann, timedelta(days=1))
        assert (await memory.history.import_file(tmp_path)).skipped["expired"] == 2


async def test_history_blocks_nobody_and_reaches_no_model_until_released(settings, tmp_path):
    flood = chat(*(said(number, 1, "Buy my wonderful coins today") for number in range(1, 9)))
    async with (
        ModelServer() as server,
        fake_memory(type(settings)(**dict(settings) | server.settings)) as memory,
    ):
        await memory.history.import_file(saved(tmp_path, flood))
        await memory.learn()
        stats = await memory.stats()
        assert (server.calls, stats.held, stats.spam) == ([], 8, 0)
        await memory.learning.release_held()
        assert (await memory.learn()).processed == 8


async def test_all_that_a_message_says_is_kept(memory, tmp_path):
    link = {"type": "text_link", "text": "here", "href": "https://example.org/guide"}
    contact = {"first_name": "Dee", "last_name": "Low", "phone_number": "+1 202 555 0106"}
    export = chat(
        said(1, 1, ["The guide is ", link]),
        said(2, 1, "The plan", file_name="route.pdf"),
        said(3, 1, "", place_name="Old Mill", address="1 River Road"),
        said(4, 1, "", contact_information=contact),
        said(5, 1, "", file_name="sticker.webp", media_type="sticker"),
        said(6, 2, "The pass is closed", forwarded_from="Alpine News", forwarded_from_id="channel7"),
        said(7, 2, "I am ill", forwarded_from="Cy", forwarded_from_id="user3"),
        said(8, 2, "Who knows whose", forwarded_from="Alpine News"),
    )
    await memory.history.import_file(saved(tmp_path, export))
    *own, post = await stored(memory)
    assert [item.text for item in own] == [
        "The guide is here (https://example.org/guide)",
        "The plan\nFile: route.pdf",
        "Venue: Old Mill, 1 River Road",
        "Contact: Dee Low",
    ]
    assert (post.text, post.details["channel"], post.sole_author) == (
        "The pass is closed",
        "Alpine News",
        None,
    )


async def test_a_message_that_was_stored_without_its_link_is_not_imported_twice(memory, tmp_path):
    await memory.record(ann_in_basic_group, "The guide is here", message_id="900", sent_at=sent(1))
    text = ["The guide is ", {"type": "text_link", "text": "here", "href": "https://example.org/guide"}]
    report = await memory.history.import_file(saved(tmp_path, chat(said(1, 1, text), kind="private_group")))
    assert report.skipped == {"repeat": 1}


async def test_forum_topics_keep_their_latest_names(memory, tmp_path):
    export = chat(
        {"id": 1, "type": "service", "action": "topic_created", "title": "Gear"},
        {"id": 2, "type": "service", "action": "topic_created", "title": "Trips"},
        {
            "id": 3,
            "type": "service",
            "action": "topic_edit",
            "new_title": "Outings",
            "reply_to_message_id": 2,
        },
        said(4, 1, "Ropes", reply_to_message_id=1),
    )
    await memory.history.import_file(saved(tmp_path, export))
    home = await Admin(memory).chat_named(ann.chat)
    assert [home.topic_name(topic) for topic in "12"] == ["Gear", "Outings"]
