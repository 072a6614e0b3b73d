"""Kills while a store of the first format is migrated, embedded anew, or moved to PostgreSQL."""

import asyncio
import io
import json
import tarfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.crashing.bot import processes
from memory_plugin import InputError, Memory, Settings
from memory_plugin.storage.maintenance import checking, transfer
from memory_plugin.testing import FakeEmbedder
from tests.support.stores import DATABASE_URL, empty_store

_ARCHIVE = Path(__file__).parents[2] / "tests/released/0001-plain.tar.xz"
_THEN = datetime(2026, 3, 1, 0, 10, tzinfo=UTC).timestamp


async def run(folder, kills, rng):
    """Returns the faults found, and how many kills met each kind of work before its end."""
    faults, met = Counter(), Counter()
    kinds = [_upgrading, _changing_the_embedder, *([_moving] if DATABASE_URL else [])]
    lasts = {}  # how long each takes when left alone
    for number in range(-len(kinds), kills):
        work, unpacked = kinds[number % len(kinds)], folder / f"released{number}"
        with tarfile.open(_ARCHIVE) as tar:
            tar.extractall(unpacked)
        with empty_store(unpacked / "moved") as target:
            source = Settings(data_dir=unpacked / "data")
            begun = processes.Event()
            (process := processes.Process(target=work, args=(source, target, begun))).start()
            await asyncio.to_thread(begun.wait, 60)
            began = time.monotonic()
            await asyncio.to_thread(process.join, None if number < 0 else rng.uniform(0, lasts[work]))
            lasts.setdefault(work, time.monotonic() - began)
            met[work.__name__.strip("_").replace("_", " ")] += process.is_alive()
            process.kill()
            process.join()
            stores = [source]
            if work is _moving:
                await asyncio.to_thread(_move_unless_done, source, target)
                stores.append(target)
            for settings in stores:
                faults.update(await _audit(settings, unpacked / "export.json"))
    return faults, met


def _upgrading(source, _, begun):
    begun.set()
    asyncio.run(Memory(source, background=False, embedder=FakeEmbedder()).open())


def _changing_the_embedder(source, _, begun):
    async def embed():
        async with Memory(source, background=False, embedder=FakeEmbedder(), clock=_THEN) as memory:
            begun.set()
            await memory.flush()

    asyncio.run(embed())


def _moving(source, target, begun):
    begun.set()
    transfer.move(source, target.database_url.get_secret_value())


def _move_unless_done(source, target):
    try:
        transfer.move(source, target.database_url.get_secret_value())
    except InputError as error:
        assert "already holds" in str(error)


async def _audit(settings, export):
    async with Memory(settings, background=False, embedder=FakeEmbedder(), clock=_THEN) as memory:
        await memory.flush()
        await memory.history.export(file := io.BytesIO())
        before, after = (_texts(json.loads(each)) for each in (export.read_bytes(), file.getvalue()))
        return {
            "released items lost or changed": (before - after).total() + (after - before).total(),
            "left without a vector": (await memory.stats()).unembedded,
            "damaged databases": int(not await memory.store.db.read(checking.is_intact)),
        }


def _texts(export):
    return Counter((each["chat"], each["text"]) for each in export["records"] if each["type"] == "item")
