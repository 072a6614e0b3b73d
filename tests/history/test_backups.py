import asyncio
import socket
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

import fsspec
import pytest

from memory_plugin import InputError, PlatformIdentity, Settings, SettingsError, StoreError
from memory_plugin.erasure import expiry
from memory_plugin.history import backups
from memory_plugin.history.restoring import restore
from memory_plugin.storage.maintenance import encryption
from tests.support.lived_in import contexts, lived_in
from tests.support.looking import fake_memory, stored, texts
from tests.support.people import ann, ann_dm, bob, bob_dm, files_holding, fill, shown
from tests.support.stores import embedded_only

pytestmark = embedded_only


async def backed_up(memory, place):
    await lived_in(memory)
    return await backups.back_up(memory.store, str(place))


async def test_a_restored_store_gives_the_same_contexts(memory, tmp_path):
    await lived_in(memory)
    await fill(memory, bob, 1100)
    expected = await contexts(memory)
    place = await backups.back_up(memory.store, f"{tmp_path}/backups/")
    await memory.record(ann, "The rope has moved to the attic")
    await memory.close()
    restore(memory.settings, place)
    assert await contexts(memory) == expected

    restore(elsewhere := Settings(data_dir=tmp_path / "elsewhere"), str(tmp_path / "backups"))
    async with fake_memory(elsewhere) as other:
        assert await contexts(other) == expected


async def test_a_backup_is_of_one_moment_while_the_bot_writes(memory, tmp_path):
    async def chatter():
        for number in range(10**6):
            await memory.record(ann, f"Message {number}", spam_exempt=True)

    await memory.record(ann, "Hello")
    writing = asyncio.create_task(chatter())
    await asyncio.sleep(0.2)
    place = await backups.back_up(memory.store, str(tmp_path / "copy.db"))
    writing.cancel()
    restore(elsewhere := Settings(data_dir=tmp_path / "elsewhere"), place)
    async with fake_memory(elsewhere, background=False) as other:
        _, *copied = await texts(other)
    assert copied == [f"Message {number}" for number in range(len(copied))] != []
    assert not (tmp_path / "copy.db").stat().st_mode & 0o077


async def test_restore_keeps_the_erasures_and_opt_outs_of_the_store_it_replaces(memory, tmp_path):
    tea = await memory.remember(bob, "I prefer oolong")
    place = await backed_up(memory, tmp_path / "copy.db")
    moved = PlatformIdentity.in_group("telegram", "1", "-1009", "Ann")
    await memory.erase.message(ann, "1")
    await memory.events.moved(ann, moved)
    await memory.forget(bob_dm)
    await memory.erase.item(tea.id)
    await memory.knowledge.remove("policy")
    await memory.controls.keep_private(
        next(item.id for item in await stored(memory) if "Solidity" in item.text)
    )
    await memory.controls.set_consent(ann_dm, False)
    await memory.close()

    assert restore(memory.settings, place).erased_again == 4
    assert not [word for word in ("locker", "surprise", "oolong", "refund") if files_holding(memory, word)]
    seen = await shown(memory, moved, "Solidity Lisbon")
    assert ("Lisbon" in seen, "Solidity" in seen) == (True, False)
    assert not (await memory.record(ann_dm, "Something new")).stored


async def test_an_erasure_made_in_a_fresh_store_reaches_the_backup(memory, tmp_path):
    place = await backed_up(memory, tmp_path / "copy.db")
    async with fake_memory(Settings(data_dir=tmp_path / "fresh")) as fresh:
        await fresh.forget(ann_dm, everywhere=True)
    restore(fresh.settings, place)
    assert files_holding(fresh, "Lisbon")
    assert not [word for word in ("locker", "peanuts", "choir") if files_holding(fresh, word)]


def copy_without_secure_delete(source, target):
    """As a build without SECURE_DELETE writes it: the table's first page keeps the rows that it passed on."""
    with closing(sqlite3.connect(source)) as database:
        database.execute("PRAGMA secure_delete = OFF")
        database.execute("VACUUM INTO ?", (str(target),))
    assert target.read_bytes().count(b"quetzal") == 2


@pytest.mark.parametrize("way", ["our backup", "another build's backup"])
async def test_erasure_leaves_no_stray_copy_in_a_copied_store(memory, tmp_path, way):
    await memory.record(bob, "Good morning")
    await memory.record(ann, "My passport number is quetzal")
    await fill(memory, bob, 200)
    await memory.close()
    settings, copy = Settings(data_dir=tmp_path / "copied"), tmp_path / "copy.db"
    if way == "our backup":
        await backups.back_up(memory.store, str(copy))
        assert copy.read_bytes().count(b"quetzal") == 1
    else:
        copy_without_secure_delete(memory.settings.data_dir / "memory.db", copy)
    restore(settings, str(copy))
    async with fake_memory(settings) as copied:
        await copied.forget(ann)
        assert files_holding(copied, "quetzal") == []


async def test_restore_is_refused_while_the_store_is_open(memory, tmp_path):
    with pytest.raises(StoreError, match="Stop the bot"):
        restore(memory.settings, await backed_up(memory, tmp_path / "copy.db"))


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:8192] + b"\xff" * (len(data) - 8192)]
)
async def test_a_damaged_store_is_replaced_and_kept_aside(memory, tmp_path, damage):
    place = await backed_up(memory, tmp_path / "copy.db")
    await memory.close()
    database = memory.settings.data_dir / "memory.db"
    database.write_bytes(broken := damage(database.read_bytes()))
    restored = restore(memory.settings, place)
    assert restored.fault
    assert restored.kept_aside.read_bytes() == broken
    assert "The rope is in locker 47" in await texts(memory)


@pytest.mark.parametrize("content", ["missing", "empty", "cut off", "json", "another database"])
async def test_a_bad_backup_changes_nothing(memory, tmp_path, content):
    await backed_up(memory, good := tmp_path / "copy.db")
    await memory.close()
    bad = tmp_path / "bad.db"
    if content == "another database":
        with closing(sqlite3.connect(bad)) as connection:
            connection.execute("CREATE TABLE recipes (name)")
    elif content != "missing":
        bad.write_bytes({"empty": b"", "cut off": good.read_bytes()[:40960], "json": b"{}" * 512}[content])
    before = (memory.settings.data_dir / "memory.db").read_bytes()
    with pytest.raises(InputError, match=r"bad\.db"):
        restore(memory.settings, str(bad))
    assert (memory.settings.data_dir / "memory.db").read_bytes() == before


async def test_backups_stay_encrypted_and_follow_a_change_of_key(tmp_path):
    def with_key(key):
        return Settings(data_dir=tmp_path / "data", encryption_key=key)

    async with fake_memory(with_key(None)) as memory:
        plain = await backed_up(memory, tmp_path / "plain.db")
    encryption.encrypt(with_key("first"))
    async with fake_memory(with_key("first")) as memory:
        sealed = await backups.back_up(memory.store, str(tmp_path / "sealed.db"))
        await memory.forget(bob_dm)
    assert b"locker" not in (tmp_path / "sealed.db").read_bytes()
    assert restore(with_key("first"), sealed).erased_again == 1

    encryption.encrypt(with_key("first"), "second")
    with pytest.raises(InputError, match="another key"):
        restore(with_key("second"), sealed)
    for place, key in ((sealed, "first"), (plain, None)):
        assert restore(with_key("second"), place, backup_key=key).erased_again == 1
        async with fake_memory(with_key("second")) as memory:
            assert "The rope is in locker 47" in await texts(memory)
            assert not files_holding(memory, "locker")


async def test_scheduled_backups_come_when_due_and_only_the_newest_stay(tmp_path):
    now, folder = [1_800_000_000.0], tmp_path / "backups"
    settings = Settings(data_dir=tmp_path / "data", backup_url=str(folder), backup_hours=2)
    async with fake_memory(settings, background=False, clock=lambda: now[0]) as memory:
        await memory.record(ann, "Hello")
        by_hand = await backups.back_up(memory.store, f"{folder}/")
        for _ in range(19):
            await backups.back_up_if_due(memory.store)
            now[0] += 3600
    hours = [path.name[19:21] for path in sorted(folder.glob("scheduled-*"))]
    assert hours == ["14", "16", "18", "20", "22", "00", "02"]
    assert [str(path) for path in folder.glob("memory-*")] == [by_hand]


def scheduled(tmp_path, name, now):
    settings = Settings(data_dir=tmp_path / name, backup_url=str(tmp_path / "backups"))
    return fake_memory(settings, background=False, clock=lambda: now[0])


async def back_up_daily(memory, now, days):
    for _ in range(days):
        now[0] += 25 * 3600
        await backups.back_up_if_due(memory.store)


@pytest.mark.parametrize("named_by_0_1_0", [False, True])
async def test_a_store_that_lost_its_volume_neither_prunes_nor_shadows_the_old_backups(
    tmp_path, named_by_0_1_0
):
    now, folder = [time.time()], tmp_path / "backups"
    async with scheduled(tmp_path, "lost", now) as memory:
        await memory.record(ann, "The rope is in locker 47")
        await back_up_daily(memory, now, 1)
    (good,) = folder.iterdir()
    if named_by_0_1_0:
        good = good.rename(good.with_name(good.name.rpartition("-")[0] + ".db"))

    async with scheduled(tmp_path, "new", now) as memory:
        await back_up_daily(memory, now, 2)
    assert restore(Settings(data_dir=tmp_path / "trial"), str(folder)).source == str(good)

    async with memory:
        await memory.record(bob, "Is anybody there?")
        await back_up_daily(memory, now, backups.KEPT + 2)
    assert (good.exists(), len(list(folder.iterdir()))) == (True, backups.KEPT + 1)
    with pytest.raises(InputError, match=f"(?s)several stores.*{good.name}"):
        restore(memory.settings, str(folder))


async def test_a_restored_copy_is_a_store_of_its_own_and_a_store_restored_in_place_is_not(tmp_path):
    now, folder = [time.time()], tmp_path / "backups"
    async with scheduled(tmp_path, "first", now) as first:
        await first.record(ann, "Hello")
        await back_up_daily(first, now, 1)
    restore(first.settings, str(folder))
    async with first:
        await back_up_daily(first, now, backups.KEPT)
    firsts = set(folder.iterdir())
    assert len(firsts) == backups.KEPT

    restore((copy := scheduled(tmp_path, "copy", now)).settings, str(folder))
    async with copy:
        await back_up_daily(copy, now, backups.KEPT + 1)
    assert firsts < set(folder.iterdir())


async def test_an_empty_backup_that_0_1_0_made_is_passed_over(memory, tmp_path):
    await backups.back_up(memory.store, str(tmp_path / "backups/scheduled-20260302T000000Z.db"))
    good = await backed_up(memory, tmp_path / "backups/scheduled-20260301T000000Z.db")
    assert restore(Settings(data_dir=tmp_path / "elsewhere"), str(tmp_path / "backups")).source == good


@pytest.mark.parametrize("where", ["data", "elsewhere"])
async def test_a_restored_chat_that_had_removed_the_bot_waits_anew(tmp_path, where):
    async def after(days, folder):
        async with fake_memory(
            Settings(data_dir=folder), background=False, clock=lambda: time.time() + days * 86400
        ) as memory:
            await expiry.apply_retention(memory.store)
            return await texts(memory)

    async with fake_memory(
        Settings(data_dir=tmp_path / "data"), background=False, clock=lambda: time.time() - 40 * 86400
    ) as memory:
        await memory.record(ann, "The rope is in locker 47")
        await memory.events.bot_removed(ann)
        place = await backups.back_up(memory.store, str(tmp_path / "copy.db"))
    assert await after(0, tmp_path / "data") == []
    restore(Settings(data_dir=tmp_path / where), place)
    assert await after(1, tmp_path / where) == ["The rope is in locker 47"]
    assert await after(31, tmp_path / where) == []


async def test_restore_does_not_undo_an_edit(memory, tmp_path):
    await memory.record(ann, "The wifi password is quetzal42", message_id="1")
    await memory.record_reply(ann, "Noted, quetzal42", message_id="2", answers="1")
    place = await backups.back_up(memory.store, str(tmp_path / "copy.db"))
    await memory.record(
        ann, "The wifi password is on the fridge", message_id="1", edited_at=datetime.now(UTC)
    )
    await memory.close()
    assert restore(memory.settings, place).edited_again == 1
    assert files_holding(memory, "quetzal42") == []
    assert await texts(memory) == ["The wifi password is on the fridge"]


async def test_the_running_bot_makes_them(tmp_path):
    async with fake_memory(Settings(data_dir=tmp_path / "data"), background=False) as memory:
        await memory.record(ann, "Hello")
    async with fake_memory(Settings(data_dir=tmp_path / "data", backup_url=str(tmp_path / "backups"))):
        async with asyncio.timeout(30):
            while not list(tmp_path.glob("backups/scheduled-*.db")):
                await asyncio.sleep(0.05)


async def test_places_that_cannot_be_used_are_named_without_their_passwords(memory):
    with pytest.raises(InputError, match="data folder"):
        await backups.back_up(memory.store, str(memory.settings.data_dir / "copy.db"))
    with pytest.raises(InputError, match="nowhere://127") as error:
        await backups.back_up(memory.store, "nowhere://ann:hunter2@127.0.0.1/copy.db")
    assert "hunter2" not in str(error.value)


def test_postgresql_is_left_to_its_own_tools():
    with pytest.raises(SettingsError, match="pg_restore"):
        restore(Settings(database_url="postgresql://127.0.0.1/memory"), "copy.db")


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """An S3 server on loopback, with a bucket called `bots`, and clients that know of no other."""
    import s3fs
    from moto.server import ThreadedMotoServer

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": variables["AWS_ENDPOINT_URL"]})
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    system = s3fs.S3FileSystem()
    system.mkdir("bots")
    yield system
    server.stop()
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.heavy
async def test_s3(tmp_path, s3):
    now = [time.time()]
    settings = Settings(data_dir=tmp_path / "data", backup_url="s3://bots/climbers")
    async with fake_memory(settings, background=False, clock=lambda: now[0]) as memory:
        await lived_in(memory)
        for _ in range(backups.KEPT + 2):
            now[0] += 25 * 3600
            await backups.back_up_if_due(memory.store)
        expected = await contexts(memory)
        with pytest.raises(InputError, match="bucket"):
            await backups.back_up(memory.store, "s3://missing/copy.db")
    assert len(s3.ls("bots/climbers", refresh=True)) == backups.KEPT
    restore(elsewhere := Settings(data_dir=tmp_path / "elsewhere"), "s3://bots/climbers")
    async with fake_memory(elsewhere, clock=lambda: now[0]) as other:
        assert await contexts(other) == expected
