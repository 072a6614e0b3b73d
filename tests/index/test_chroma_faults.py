"""Embedded Chroma is only an index: whatever befalls it, recall goes on and it is rebuilt."""

import random
import shutil
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from huggingface_hub import hf_hub_download

from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.index.chroma import folder as chroma_folder
from memory_plugin.index.chroma import index
from tests.support.people import bob, files_with_vector, fill
from tests.support.scenes import chroma_has_pet, eventually, pet_vector, recalls_pet, run_script, start_script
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


@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_damaged_folder_is_rebuilt_at_the_next_start(outgrown, damage):
    DAMAGE[damage](outgrown.data_dir / "chroma")
    async with Memory(outgrown, background=False) as memory:
        assert await recalls_pet(memory)
        await memory.flush()
        assert await chroma_has_pet(memory)


@pytest.mark.parametrize("damage", ["folder deleted", "graph scrambled"])
async def test_a_folder_that_is_damaged_while_the_bot_runs_is_rebuilt(outgrown, damage, monkeypatch):
    monkeypatch.setattr(index, "_LOOK_EVERY", 0.1)
    folder = outgrown.data_dir / "chroma"
    async with Memory(outgrown) as memory:
        await memory.flush()
        old = set(folder.glob("*/header.bin"))
        DAMAGE[damage](folder)

        async def is_rebuilt():
            assert not (await memory.context_or_empty(bob, "who owns a dog?")).degraded
            return set(folder.glob("*/header.bin")) - old and await chroma_has_pet(memory)

        await eventually(is_rebuilt)


def chroma_processes(parent=None):
    children = psutil.Process(parent).children()
    return [each for each in children if each.status() != "zombie" and "chroma.process" in each.cmdline()[-1]]


async def test_a_crash_of_chroma_spares_the_bot_and_closing_leaves_no_process(outgrown):
    async with Memory(outgrown, background=False) as memory:
        await memory.flush()
        (process,) = chroma_processes()
        process.kill()
        assert await recalls_pet(memory)
        await memory.flush()
        assert await chroma_has_pet(memory)
    assert chroma_processes() == []


async def test_chroma_ends_with_a_bot_that_is_killed(outgrown):
    source = """
        await Memory().flush()
        print(flush=True)
        await asyncio.sleep(60)
    """
    with start_script(outgrown, source) as bot:
        bot.stdout.readline()
        (process,) = chroma_processes(bot.pid)
        bot.kill()

    async def has_ended():
        with suppress(psutil.NoSuchProcess):
            return process.status() == "zombie"
        return True

    await eventually(has_ended)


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
        vector = await pet_vector(leader)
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
        chroma = Chroma(Settings().data_dir, "test-")
        for chat_id, count in enumerate([10, 400]):
            chroma.add(chat_id, range(count), np.random.rand(count, 384).astype("f4"))
        """,
        MALLOC_PERTURB_="165",  # glibc then fills what it hands out with Z
    )
    indexes = list(embedded.data_dir.glob("*/*.bin"))
    assert indexes
    assert [path.name for path in indexes if b"Z" * 8 in path.read_bytes()] == []


async def test_a_changed_embedder_makes_every_vector_again(outgrown, tmp_path):
    """The other model is the first with `greyhound` and `tax` swapped in its vocabulary."""
    for file in ("onnx/model_quantized.onnx", "tokenizer.json"):
        (tmp_path / "model" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), tmp_path / "model" / file)
    vocabulary = Path(tmp_path, "model", "tokenizer.json")
    parts = vocabulary.read_text().split('"greyhound":')
    vocabulary.write_text('"tax":'.join(part.replace('"tax":', '"greyhound":') for part in parts))

    async with Memory(outgrown, background=False) as memory:
        old = await pet_vector(memory)
    async with Memory(Settings(data_dir=outgrown.data_dir, embedder=f"onnx:{tmp_path}/model")) as memory:
        assert await memory.search(bob, "biscuit")
        await memory.flush()
        assert old @ await pet_vector(memory) < 0.95
        assert await chroma_has_pet(memory)
    assert files_with_vector(outgrown.data_dir, old) == []
