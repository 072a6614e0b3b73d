import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from memory_plugin import Kind, PlatformIdentity, Settings
from memory_plugin.history import own_import, records
from memory_plugin.storage.sql import schema
from tests.support.lived_in import START, contexts, cy, lived_in
from tests.support.looking import fake_memory, stored, texts
from tests.support.model_server import ModelServer
from tests.support.people import ann, ann_dm, bob, bob_dm, files_holding, fill, shown
from tests.support.stores import empty_store


@pytest.fixture
async def other(tmp_path):
    with empty_store(tmp_path / "other") as settings:
        async with fake_memory(settings) as memory:
            yield memory


@pytest.fixture
def exported(tmp_path):
    async def export(memory, chat=None):
        with (path := tmp_path / "export.json").open("wb") as file:
            await memory.history.export(file, chat)
        return path

    return export


@asynccontextmanager
async def having_learnt(settings):
    async with (
        ModelServer() as server,
        fake_memory(Settings(**dict(settings) | server.settings), background=False) as memory,
    ):
        await lived_in(memory)
        for number in range(22):
            await memory.record(ann_dm, f"I walked {number} miles past landmark{number}", spam_exempt=True)
        await memory.learn()
        for job in ("consolidate", "profiles"):
            await memory.learning.run_job(job)
        yield memory


async def test_an_empty_store_gives_the_same_contexts_and_a_repeat_adds_nothing(settings, other, exported):
    async with having_learnt(settings) as memory:
        assert {Kind.FACT, Kind.SUMMARY, Kind.USER_PROFILE} <= {item.kind for item in await stored(memory)}
        path, expected = await exported(memory), await contexts(memory)
    first, second = await other.history.import_file(path), await other.history.import_file(path)
    assert (first.imported, second.imported, second.skipped["repeat"]) == (first.total, 0, first.total)
    assert await contexts(other) == expected


async def test_the_same_holds_beyond_working_memory(memory, other, exported):
    await lived_in(memory)
    await fill(memory, bob, 1100)
    await other.history.import_file(await exported(memory))
    assert await contexts(other) == await contexts(memory)


async def test_an_interrupted_import_resumes(settings, other, exported, monkeypatch):
    async with having_learnt(settings) as memory:
        path, expected = await exported(memory), await contexts(memory)
    monkeypatch.setattr(own_import, "_BATCH", 7)

    def interrupt(report):
        if report.done > 35:
            raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        await other.history.import_file(path, on_progress=interrupt)
    await other.history.import_file(path)
    assert await contexts(other) == expected


async def test_sources_come_along_so_that_erasure_still_cascades(settings, other, exported):
    async with having_learnt(settings) as memory:
        await other.history.import_file(await exported(memory))
    assert sum("locker 47" in text for text in await texts(other)) >= 3
    await other.erase.message(ann, "1")
    assert not [text for text in await texts(other) if "locker" in text]


async def test_an_older_export_brings_back_nothing_that_was_erased(settings, exported):
    async with having_learnt(settings) as memory:
        path = await exported(memory)
        await memory.erase.message(ann, "1")
        await memory.forget(bob_dm)
        await memory.erase.item(next(item.id for item in await stored(memory) if "Solidity" in item.text))
        await memory.knowledge.remove("policy")
        await memory.history.import_file(path)
        for word in ("locker", "surprise", "Solidity", "refund"):
            assert not [text for text in await texts(memory) if word in text]
            assert not files_holding(memory, word)


async def test_what_derives_from_a_refused_message_stays_out(settings, other, exported):
    async with having_learnt(settings) as memory:
        path = await exported(memory)
    await other.controls.set_consent(ann, False)
    await other.history.import_file(path)
    assert "Lisbon" in await shown(other, bob, "Lisbon")
    assert not [text for text in await texts(other) if "locker" in text]


async def test_erasures_and_opt_outs_travel_with_an_export(memory, other, exported):
    await lived_in(memory)
    await other.history.import_file(await exported(memory))
    await memory.erase.message(bob, "2")
    await memory.controls.set_consent(ann, False)
    await other.history.import_file(await exported(memory))
    assert "Lisbon" not in await shown(other, bob, "Lisbon")
    assert not (await other.record(ann, "Something new")).stored
    assert not (await other.record(cy, "My passport number is quetzal", message_id="3", sent_at=START)).stored


async def test_an_export_from_before_a_migration_finds_the_moved_chat(memory, exported):
    await lived_in(memory)
    path, moved = await exported(memory), PlatformIdentity.in_group("telegram", "2", "-1009", "Bob")
    await memory.events.moved(bob, moved)
    await memory.erase.message(bob, "2")
    assert (await memory.history.import_file(path)).imported == 0


async def test_pending_messages_arrive_held(memory, other, exported):
    await memory.record(ann, "The rope is in locker 47")
    await other.history.import_file(await exported(memory))
    assert ((await other.stats()).pending, (await other.stats()).held) == (0, 1)


async def test_an_export_holds_one_agent_or_one_chat(memory, exported):
    await lived_in(memory)
    await memory.agent("sales").record(ann, "A word for sales alone")
    assert "sales alone" not in (await exported(memory)).read_text()
    one_chat = (await exported(memory, ann.chat)).read_text()
    assert "locker" in one_chat
    assert not [word for word in ("peanuts", "choir", "refund", "quetzal") if word in one_chat]


@pytest.mark.parametrize(
    ("who", "expected"),
    [
        (ann_dm, {"locker", "peanuts", "choir", "Solidity"}),
        (ann, {"locker", "Solidity"}),
        (bob_dm, {"Lisbon", "surprise"}),
        (PlatformIdentity.unknown("telegram", "1"), set()),
    ],
)
async def test_a_persons_export_holds_what_is_theirs_and_readable_there(memory, who, expected):
    await lived_in(memory)
    document = json.loads(await memory.history.export_person(who))
    words = ("locker", "peanuts", "choir", "Solidity", "Lisbon", "surprise", "refund", "quetzal")
    assert {word for word in words if word in str(document)} == expected


def test_an_export_carries_every_column():
    derived = {
        "id",
        "chat_id",
        "agent",
        "key",
        "version",
        "shrunk",
        "moved_to",
        "traits",
        "content_id",
        "vector_id",
        "archived",
    }
    for table, record in (
        (schema.chats, records.ChatRecord),
        (schema.members, records.MemberRecord),
        (schema.items, records.ItemRecord),
    ):
        assert set(table.c.keys()) - derived <= record.model_fields.keys()


async def test_what_a_reply_was_only_shown_stays_background(memory, other, exported):
    await memory.record(ann, "I am expecting a baby in June", message_id="1")
    await memory.record(bob, "Shall we climb on Friday?", message_id="2")
    context = await memory.context(bob, "Shall we climb on Friday?", message_id="2")
    await memory.record_reply(bob, "Friday suits", answers="2", context=context)
    await other.history.import_file(await exported(memory))
    await other.erase.message(ann, "1")
    assert "Friday suits" in await texts(other)
    await memory.forget(ann)
    assert "Friday suits" not in await texts(memory)


async def test_a_persons_export_holds_what_was_hidden_as_spam(memory):
    receipts = [await memory.record(ann, "Buy my wonderful coins today, only here") for _ in range(4)]
    await memory.record(bob, "Hello")
    for who in (ann, ann_dm):
        messages = json.loads(await memory.history.export_person(who))["messages"]
        assert len(messages) == sum(each.stored for each in receipts)
        assert any(each.get("hidden_as_spam") for each in messages)
    assert len(json.loads(await memory.history.export_person(bob))["messages"]) == 1


async def test_a_reply_of_format_1_stays_out_with_what_it_was_shown(memory, other, exported):
    await memory.record(ann, "I am expecting a baby in June")
    context = await memory.context(bob, "Any news?")
    await memory.record_reply(bob, "Sí, un bebé", context=context)
    document = json.loads((path := await exported(memory)).read_bytes()) | {"version": 1}
    for record in document["records"]:
        record.pop("sources", None)
    path.write_text(json.dumps(document))
    await other.forget(ann, everywhere=True)
    await other.history.import_file(path)
    assert await texts(other) == []
