"""What a released version stored opens whole: its store, its backup and its export."""

import hashlib
import io
import json
import sqlite3
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.history import restoring
from memory_plugin.storage.sql import migrations
from tests.support.people import files_holding, found

KEYS = {"plain": None, "encrypted": "the released key"}


def member(name, group="-100"):
    return PlatformIdentity.in_group("telegram", name.lower(), group, name)


ann, bob, ann_dm = member("Ann"), member("Bob"), PlatformIdentity.in_dm("telegram", "ann", "Ann")


@pytest.fixture(params=KEYS)
def released(request, tmp_path):
    """Settings for the unpacked store. Its backup and exports lie beside its folder."""
    with tarfile.open(Path(__file__).with_name(f"0001-{request.param}.tar.xz")) as tar:
        tar.extractall(tmp_path / "released")
    return Settings(data_dir=tmp_path / "released/data", encryption_key=KEYS[request.param])


def opened(settings):
    return Memory(settings, background=False, clock=datetime(2026, 3, 1, 0, 10, tzinfo=UTC).timestamp)


async def records_of(memory):
    await memory.history.export(file := io.BytesIO())
    return json.loads(file.getvalue())["records"]


def released_records(settings, name="export.json"):
    return json.loads(settings.data_dir.with_name(name).read_bytes())["records"]


def texts_in(records):
    return sorted((each["chat"], each["kind"], each["text"]) for each in records if each["type"] == "item")


async def check_the_small_chats(memory):
    await memory.flush()
    assert "The rope is in locker 47" in await found(memory, bob, "locker")
    assert "Я переехал в Лиссабон ради сёрфинга" in await found(memory, ann, "Лиссабона")
    assert "Solidity" in (await memory.context(ann, "Who audits contracts?")).formatted
    assert "peanuts" in (await memory.context(ann_dm, "What am I allergic to?")).formatted
    assert "peanuts" not in (await memory.context(ann, "What am I allergic to?")).formatted
    assert "thirty days" in (await memory.context(bob, "What is the refund policy?")).formatted
    assert (await memory.record(member("Dee"), "Hello there")).refusal == "opted_out"
    assert (await memory.spam.status("telegram:eve")).is_blocked
    assert not (await memory.record(member("Cy"), "My passport number is quetzal", message_id="6")).stored
    assert "quetzal" not in (await memory.context(bob, "passport number")).formatted
    assert files_holding(memory, "quetzal") == []


async def test_a_store_keeps_every_field_of_every_record(released):
    async with opened(released) as memory:
        second = await memory.for_account("telegram", "1002")
        for agent, name in ((memory, "export.json"), (second, "export-second.json")):
            before, after = released_records(released, name), await records_of(agent)
            assert len(after) == len(before)
            for old, new in zip(before, after, strict=True):
                # The upgrade links a reply to more of its sources.
                assert all(link in new.get("sources", []) for link in old.pop("sources", []))
                assert {field: new.get(field) for field in old} == old


async def test_a_store_answers_as_before(released):
    async with opened(released) as memory:
        await check_the_small_chats(memory)
        assert "Biscuit" in (await found(memory, member("Bob", "-200"), "who owns a dog?"))[0]
        second = await memory.for_account("telegram", "1002")
        assert await found(second, ann_dm, "QX48213") == ["My order number is QX48213"]
        assert "QX48213" not in (await memory.context(ann_dm, "QX48213")).formatted


async def test_erasure_follows_the_links_of_a_released_store(released):
    async with opened(released) as memory:
        await memory.forget(ann, everywhere=True)
        for word in ("locker", "peanuts", "Solidity", "Biscuit"):
            assert word not in str(await records_of(memory))
            assert files_holding(memory, word) == []


async def test_stray_copies_that_an_earlier_restore_left_are_erased_too(released):
    if released.encryption_key:
        pytest.skip("SQLCipher overwrites them on every build")
    database = released.data_dir / "memory.db"
    with closing(sqlite3.connect(source := database.rename(released.data_dir.with_name("old.db")))) as old:
        old.execute("PRAGMA secure_delete = OFF")
        old.execute("VACUUM INTO ?", (str(database),))
    assert database.read_bytes().count(b"locker 47") > source.read_bytes().count(b"locker 47")
    async with opened(released) as memory:
        await memory.forget(ann, everywhere=True)
        assert files_holding(memory, "locker") == []


async def test_a_backup_is_restored_without_what_was_erased_since(released):
    restored = restoring.restore(released, str(released.data_dir.with_name("backup.db")))
    assert restored.fault is None
    async with opened(released) as memory:
        before = [each for each in texts_in(released_records(released)) if each[0] != "telegram_-200"]
        assert texts_in(await records_of(memory)) == before
        await check_the_small_chats(memory)


async def test_an_export_is_imported_whole(released, settings):
    async with opened(settings) as memory:
        await memory.history.import_file(released.data_dir.with_name("export.json"))
        assert texts_in(await records_of(memory)) == texts_in(released_records(released))
        await check_the_small_chats(memory)


def test_a_released_migration_is_never_edited():
    source = Path(migrations.__file__).with_name("versions").joinpath("0001_initial.py").read_text()
    assert hashlib.sha256(source.encode()).hexdigest()[:16] == "571309297af83456"
