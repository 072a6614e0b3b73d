"""Embedded Chroma is only an index: whatever befalls it, recall goes on and it is rebuilt."""

import asyncio
import random
import shutil
from contextlib import suppress

import psutil
import pytest

from memory_plugin import Memory, PlatformIdentity
from memory_plugin.index.chroma import folder as chroma_folder
from memory_plugin.index.chroma import index, process
from memory_plugin.model.privacy import Grant
from memory_plugin.testing import FakeEmbedder
from tests.support.people import PET, ago, ann, bob, context_or_empty, files_with_vector, fill
from tests.support.scenes import (
    chroma_has_pet,
    eventually,
    pet_vector,
    recalls_pet,
    run_script,
    start_script,
    stored_pet_vector,
)
from tests.support.stores import embedded_only

pytestmark = embedded_only


def scramble(path):
    data = path.read_bytes()
    path.write_bytes(data[:40] + random.Random(0).randbytes(len(data) - 40))


DAMAGE = {
    "folder deleted": shutil.rmtree,
    "catalogue deleted": lambda folder: (folder / "chroma.sqlite3").unlink(),
    "catalogue scrambled": lambda folder: scramble(folder / "chroma.sqlite3"),
    "index deleted": lambda folder: shutil.rmtree(next(folder.glob("*/header.bin")).parent),
    "index cut off": lambda folder: next(folder.glob("*/data_level0.bin")).write_bytes(b"x" * 5000),
    "graph scrambled": lambda folder: scramble(next(folder.glob("*/data_level0.bin"))),
    "header scrambled": lambda folder: scramble(next(folder.glob("*/header.bin"))),
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_damaged_folder_is_rebuilt_at_the_next_start(outgrown, damage):
    DAMAGE[damage](outgrown.data_dir / "chroma")
    async with Memory(outgrown, background=False) as memory:
        assert await recalls_pet(memory)
        await memory.flush()
        assert await chroma_has_pet(memory)


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["folder deleted", "graph scrambled"])
async def test_a_folder_that_is_damaged_while_the_bot_runs_is_rebuilt(outgrown, damage, monkeypatch):
    monkeypatch.setattr(index, "_LOOK_EVERY", 0.1)
    folder = outgrown.data_dir / "chroma"
    async with Memory(outgrown) as memory:
        await memory.flush()
        old = set(folder.glob("*/header.bin"))
        DAMAGE[damage](folder)

        async def is_rebuilt():
            assert not (await context_or_empty(memory, bob, "who owns a dog?")).degraded
            return set(folder.glob("*/header.bin")) - old and await chroma_has_pet(memory)

        await eventually(is_rebuilt)


def chroma_processes(parent=None):
    children = psutil.Process(parent).children()
    return [each for each in children if each.status() != "zombie" and "chroma.child" in each.cmdline()[-1]]


async def test_a_crash_of_chroma_spares_the_bot_and_closing_leaves_no_process(outgrown):
    async with Memory(outgrown, background=False) as memory:
        await memory.flush()
        (child,) = chroma_processes()
        child.kill()
        assert await recalls_pet(memory)
        await memory.flush()
        assert await chroma_has_pet(memory)
    assert chroma_processes() == []


@pytest.mark.slow
async def test_chroma_ends_with_a_bot_that_is_killed(outgrown):
    source = """
        await Memory().flush()
        print(flush=True)
        await asyncio.sleep(60)
    """
    with start_script(outgrown, source) as bot:
        bot.stdout.readline()
        (child,) = chroma_processes(bot.pid)
        bot.kill()

    async def has_ended():
        with suppress(psutil.NoSuchProcess):
            return child.status() == "zombie"
        return True

    await eventually(has_ended)


@pytest.mark.slow
async def test_a_sound_index_is_kept_when_another_is_rebuilt(outgrown):
    folder = outgrown.data_dir / "chroma"
    (damaged,) = folder.glob("*/data_level0.bin")
    async with Memory(outgrown) as memory:
        await fill(memory, PlatformIdentity.in_group("telegram", "1", "-200"), 1001)
        await memory.flush()
    (sound,) = set(folder.glob("*/data_level0.bin")) - {damaged}
    scramble(damaged)
    async with Memory(outgrown) as memory:
        await memory.flush()
        assert await chroma_has_pet(memory)
    assert sound.exists()
    assert not damaged.exists()


@pytest.mark.parametrize("leader_runs_background", [True, False])
async def test_an_erasure_in_another_process_reaches_the_files_of_the_leader(
    outgrown, leader_runs_background
):
    async with Memory(outgrown, background=leader_runs_background) as leader:
        await leader.flush()
        vector = await stored_pet_vector(leader)
        assert files_with_vector(outgrown.data_dir, vector)
        await run_script(outgrown, "async with Memory(background=False) as memory: await memory.forget(ann)")
        assert files_with_vector(outgrown.data_dir, vector) == []
        assert not await recalls_pet(leader)


async def test_erasure_works_when_chroma_cannot_even_be_imported(outgrown):
    output = await run_script(
        outgrown,
        """
        import logging
        logging.basicConfig(stream=sys.stdout)
        async with Memory(background=False) as memory:
            assert await memory.forget(ann) == 1
        """,
        MIGRATIONS="./alembic",
    )
    assert "the variable MIGRATIONS" in output
    assert not list(outgrown.data_dir.glob("chroma/*"))


async def test_variables_meant_for_another_chroma_do_not_reach_ours(outgrown, tmp_path, monkeypatch):
    monkeypatch.setenv("CHROMA_API_IMPL", "no.such.Class")
    (tmp_path / ".env").write_text("CHROMA_DB_IMPL=duckdb+parquet\nMIGRATIONS=./alembic\n")
    async with Memory(outgrown) as memory:
        await memory.flush()
        assert await chroma_has_pet(memory)


async def test_chroma_leaves_the_last_of_the_disk_to_messages(outgrown, monkeypatch):
    shutil.rmtree(outgrown.data_dir / "chroma")
    async with Memory(outgrown, background=False) as memory:
        with monkeypatch.context() as patch:
            patch.setattr(chroma_folder, "_RESERVE", 1 << 60)
            await memory.flush()
            assert (await memory.stats()).archived == 0
            assert await recalls_pet(memory)
        await memory.flush()
        assert await chroma_has_pet(memory)


async def test_no_stray_memory_of_the_process_reaches_an_index(embedded):
    await run_script(
        embedded,
        """
        import numpy as np
        from memory_plugin.index.chroma.client import Chroma
        from memory_plugin.providers.vectors import pack
        chroma = Chroma(Settings().data_dir, "test-")
        for chat_id, count in enumerate([10, 400]):
            chroma.add(chat_id, dict(enumerate(map(pack, np.random.rand(count, 384)))))
        """,
        MALLOC_PERTURB_="165",  # glibc then fills what it hands out with Z
    )
    indexes = list(embedded.data_dir.glob("*/*.bin"))
    assert indexes
    assert [path.name for path in indexes if b"Z" * 8 in path.read_bytes()] == []


@pytest.mark.slow
@pytest.mark.parametrize("waiting", ["forget", "close", "search"])
async def test_a_stopped_chroma_hangs_nothing(outgrown, monkeypatch, waiting):
    async with asyncio.timeout(30), Memory(outgrown, background=False) as memory:
        await memory.flush()
        vector = await stored_pet_vector(memory)
        monkeypatch.setattr(process, "_CALL_TIMEOUT", 1.5)
        chroma_processes()[0].suspend()
        if waiting == "forget":
            assert await memory.forget(ann) == 1
            assert files_with_vector(outgrown.data_dir, vector) == []
        elif waiting == "search":
            assert await recalls_pet(memory)
    assert chroma_processes() == []


@pytest.mark.slow
async def test_chroma_stays_under_its_cap_and_the_scan_serves_the_quieter_chats(embedded):
    capped = embedded.model_copy(update={"working_memory_mb": 8})  # room for three collections
    groups = [PlatformIdentity.in_group("telegram", "1", f"-{number}") for number in range(1, 5)]
    children = set()
    async with Memory(capped, embedder=FakeEmbedder(), background=False) as memory:
        for group in groups:
            await memory.record(group, PET, sent_at=ago(days=30))
            await fill(memory, group, 1001)
            await memory.flush()
            children.add(chroma_processes()[0].pid)
        assert len(children) == 2  # only a new process gives the memory back
        assert len(list(embedded.data_dir.glob("chroma/*/header.bin"))) == 2  # two made room
        assert await chroma_has_pet(memory) is None
        assert len(await memory.store.vectors.nearest(Grant((1,)), await pet_vector(memory), 5)) == 5
