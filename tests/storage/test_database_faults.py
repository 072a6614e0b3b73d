"""SQLite, when it is damaged, locked, full or not ours."""

import asyncio
import os
import signal
import sqlite3
import stat
from contextlib import closing

import pytest

from memory_plugin import Memory
from memory_plugin.erasure.purge import is_due
from memory_plugin.model.errors import StoreError
from memory_plugin.storage.sql import session
from tests.support.people import PET, ann, bob, context_or_empty, files_holding, fill, found
from tests.support.scenes import contents_of, eventually, run_script
from tests.support.stores import embedded_only

pytestmark = embedded_only

DAMAGE = {
    "emptied": lambda data: b"",
    "one byte left": lambda data: data[:1],
    "cut at a page": lambda data: data[: 4096 * 20],
    "cut in the last page": lambda data: data[:-100],
    "header overwritten": lambda data: bytes(100) + data[100:],
}


def sqlite(settings):
    return closing(sqlite3.connect(settings.data_dir / "memory.db", isolation_level=None))


@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_damaged_database_is_reported_and_left_as_it_is(outgrown, damage):
    path = outgrown.data_dir / "memory.db"
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    before = contents_of(outgrown.data_dir)
    memory = Memory(outgrown)
    with pytest.raises(StoreError, match="damaged"):
        await memory.open()
    with pytest.raises(StoreError, match="damaged"):
        await memory.record(ann, "hello")
    assert (await context_or_empty(memory, ann, "hello")).degraded
    await memory.close()
    assert contents_of(outgrown.data_dir) == before


async def test_damage_in_the_middle_is_reported_when_a_read_meets_it(outgrown, caplog):
    path = outgrown.data_dir / "memory.db"
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\xff"))
    async with Memory(outgrown) as memory:
        assert (await context_or_empty(memory, ann, "coffee")).degraded
    assert "It is damaged" in caplog.text


async def test_a_missing_database_is_not_made_anew_beside_its_remains(outgrown):
    (outgrown.data_dir / "memory.db").unlink()
    with pytest.raises(StoreError, match="is missing"):
        await Memory(outgrown).open()
    assert not contents_of(outgrown.data_dir)


async def test_a_store_from_a_newer_version_is_refused(outgrown):
    with sqlite(outgrown) as database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = contents_of(outgrown.data_dir)
    with pytest.raises(StoreError, match=r"newer version.*Upgrade"):
        await Memory(outgrown).open()
    assert contents_of(outgrown.data_dir) == before


async def test_reads_go_on_under_a_lock_and_writes_wait_for_it(memory):
    await memory.record(ann, PET)
    with sqlite(memory.settings) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = asyncio.create_task(memory.record(bob, "I keep bees"))
        await asyncio.sleep(0.3)
        assert await found(memory, bob, "greyhound") == [PET]
        assert not waiting.done()
    assert (await waiting).stored


async def test_a_lock_that_stays_is_reported_and_the_store_still_closes(memory, monkeypatch):
    monkeypatch.setattr(session, "LOCK_TIMEOUT", 0.1)
    with sqlite(memory.settings) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"):
            await memory.record(ann, PET)
        await memory.close()
    assert (await memory.record(ann, PET)).stored


async def test_a_full_disk_refuses_messages_keeps_answering_and_recovers(embedded):
    output = await run_script(
        embedded,
        """
        import resource
        async with Memory() as memory:
            await memory.record(ann, "I keep bees")
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
            try:
                for stored in range(1, 10_000):
                    await memory.record(bob, f"word{stored} " * 50, spam_exempt=True)
            except StoreError as error:
                assert "disk is full" in str(error), error
            assert "I keep bees" in (await memory.context(ann, "bees")).formatted
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            await memory.record(ann, "Room again")
            print(stored + 1)
        """,
    )
    async with Memory(embedded) as memory:
        assert 3 < (await memory.stats()).messages == int(output) < 10_000


@pytest.mark.parametrize("killed_in", ["eraser.purge", "memory.store.db.empty_log"])
async def test_another_process_finishes_an_erasure_that_a_kill_cut_short(memory, killed_in):
    await memory.record(ann, PET)
    await run_script(
        memory.settings,
        f"""
        from memory_plugin.erasure import eraser
        memory = Memory(background=False)
        {killed_in} = lambda *_: os.kill(os.getpid(), 9)
        await memory.forget(ann)
        """,
        status=-signal.SIGKILL,
    )
    assert await found(memory, ann, "greyhound") == []

    async def is_finished():
        return not await memory.store.db.read(is_due)

    await eventually(is_finished)
    assert files_holding(memory, "Biscuit") == []


async def test_cancelled_calls_leave_nothing_half_done(embedded):
    memory = Memory(embedded)
    await fill(memory, bob, 600)
    await memory.close()
    calls = (memory.open, lambda: memory.record(ann, PET, message_id="1"), memory.flush, memory.close)
    for turns in (1, 3, 30):
        for call in (*calls, lambda: memory.forget(bob), lambda: memory.context(ann, "coffee")):
            task = asyncio.create_task(call())
            for _ in range(turns):
                await asyncio.sleep(0 if turns < 30 else 0.0005)
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled() or not task.exception()
    await memory.forget(bob)
    assert (await memory.stats()).messages == 1
    await memory.close()
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_all_files_are_private_whatever_the_umask(outgrown):
    for path in (outgrown.data_dir, outgrown.data_dir / "memory.db"):
        path.chmod(0o755)
    (outgrown.data_dir / "chroma" / "chroma.sqlite3").unlink()
    umask = os.umask(0)
    try:
        async with Memory(outgrown) as memory:
            await memory.flush()
            await memory.forget(ann)
            paths = [outgrown.data_dir, *outgrown.data_dir.rglob("*")]
            assert "data_level0.bin" in [path.name for path in paths]
            assert [path.name for path in paths if path.stat().st_mode & 0o077] == []
    finally:
        os.umask(umask)


async def test_a_folder_with_other_files_keeps_its_permissions(embedded):
    embedded.data_dir.mkdir()
    embedded.data_dir.chmod(0o755)
    (embedded.data_dir / "index.html").touch()
    async with Memory(embedded):
        assert stat.S_IMODE(embedded.data_dir.stat().st_mode) == 0o755
        assert stat.S_IMODE((embedded.data_dir / "memory.db").stat().st_mode) == 0o600
