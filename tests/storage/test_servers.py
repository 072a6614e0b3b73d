"""PostgreSQL and a Chroma server: moving there, and their faults."""

import asyncio
import json
import os
import socket
import subprocess
import time
from contextlib import suppress

import pytest
from pydantic import SecretStr
from sqlalchemy import make_url, select
from typer.testing import CliRunner

from memory_plugin import Memory, Settings
from memory_plugin.cli import app
from memory_plugin.index.chroma import client, index
from memory_plugin.model.errors import InputError, SettingsError, StoreError
from memory_plugin.model.items import Refusal
from memory_plugin.storage.maintenance.encryption import encrypt
from memory_plugin.storage.maintenance.transfer import move
from memory_plugin.storage.sql import leadership, state
from memory_plugin.storage.sql.schema import metadata
from tests.support.people import PET, ann, ann_dm, bob, found
from tests.support.scenes import chroma_has_pet, eventually, recalls_pet
from tests.support.stores import CHROMA_URL, needs_servers


def all_rows(tx):
    tables = (table for table in metadata.sorted_tables if table.name not in ("ticks", "state"))
    return {table.name: sorted(map(repr, tx.execute(select(table)))) for table in tables}


@needs_servers
@pytest.mark.parametrize("key", [None, "a key"])
async def test_an_embedded_store_moves_across_whole(outgrown, settings, key):
    async with Memory(outgrown, background=False) as old:
        await old.record(ann_dm, "tabs\tand \\N, a NUL \0 and 🐕")
        await old.remember(ann_dm, "I audit Solidity", shareable=True)
        await old.erase.message(bob, "gone")
        rows = await old.store.db.read(all_rows)
    if key:
        encrypt(outgrown, key)
    source = Settings(data_dir=outgrown.data_dir, encryption_key=key)
    variables = {
        "MEMORY_NEW_DATABASE_URL": settings.database_url.get_secret_value(),
        "MEMORY_ENCRYPTION_KEY": key,
    }
    moved = CliRunner().invoke(app, ["move", "--json", "--data-dir", str(outgrown.data_dir)], env=variables)
    assert json.loads(moved.stdout) == {"items": len(rows["items"])}
    async with Memory(settings, background=False) as memory:
        assert await memory.store.db.read(all_rows) == rows
        assert await recalls_pet(memory)
        assert (await memory.record(bob, "again", message_id="gone")).refusal == Refusal.ERASED
        assert (await memory.record(bob, "I keep bees")).stored
        await memory.flush()
        assert await chroma_has_pet(memory)
    with pytest.raises(InputError, match="already holds a memory"):
        move(source, settings.database_url.get_secret_value())


@needs_servers
async def test_a_message_waits_out_a_restart_of_the_database(memory):
    await memory.record(ann, PET)
    with subprocess.Popen(os.environ["TEST_DATABASE_RESTART"], shell=True) as restart:
        sent = 1
        while restart.poll() is None:
            with suppress(StoreError):  # only if the server stored it, and went away before saying so
                await memory.record(bob, "I keep bees", spam_exempt=True)
            sent += 1
            await asyncio.sleep(0.02)
    assert (await memory.stats()).messages == sent
    assert PET in await found(memory, bob, "greyhound")


@needs_servers
async def test_a_transaction_that_loses_its_connection_is_run_again(memory):
    runs = []

    def count(tx):
        state.put(tx, "count", state.get(tx, "count", 0) + 1)
        runs.append(tx)
        if len(runs) == 1:
            tx.connection.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")

    await memory.store.db.write(count)
    assert (len(runs), await memory.store.db.read(state.get, "count")) == (2, 1)


@needs_servers
@pytest.mark.parametrize(
    ("change", "cause"),
    [({"password": "hunter2"}, "refused the user"), ({"database": "none"}, "no such database")],
)
async def test_a_wrong_address_names_its_fault_but_not_its_password(settings, change, cause):
    url = make_url(settings.database_url.get_secret_value()).set(**change)
    with pytest.raises(StoreError, match=cause) as refusal:
        await Memory(Settings(database_url=url.render_as_string(hide_password=False))).open()
    assert url.password not in str(refusal.value)


async def test_a_database_that_is_not_there_is_reported_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match="cannot be reached"):
            await Memory(
                Settings(database_url=f"postgresql://me@127.0.0.1:{unused.getsockname()[1]}/x")
            ).open()
    with pytest.raises(SettingsError, match="must read") as refusal:
        await Memory(Settings(database_url=SecretStr("postgresql://me:hunter2/x"))).open()
    assert "hunter2" not in str(refusal.value)


@needs_servers
async def test_the_leader_keeps_its_lease_through_long_work(settings, monkeypatch):
    monkeypatch.setattr(leadership, "_LEASE_SECONDS", 2)
    async with Memory(settings, background=False) as first, Memory(settings, background=False) as second:
        async with first.store.leadership.working:
            assert await first.store.leadership.take()
            await asyncio.sleep(3)
            assert not await second.store.leadership.take()
        await eventually(second.store.leadership.take)
        assert not first.store.leadership.held


@needs_servers
async def test_machines_whose_clocks_differ_agree_on_a_lease(memory):
    assert await memory.store.db.write(state.take_lease, "job", "first", 10)
    async with Memory(memory.settings, background=False, clock=lambda: time.time() + 60) as ahead:
        assert not await ahead.store.db.write(state.take_lease, "job", "second", 10)


@needs_servers
async def test_a_chroma_server_that_hangs_stops_neither_recall_nor_erasure(outgrown, monkeypatch):
    monkeypatch.setattr(client, "_SERVER_TIMEOUT", 0.3)
    on_server = outgrown.model_copy(update={"chroma_url": CHROMA_URL})
    async with Memory(on_server) as memory:
        await memory.flush()
        assert await chroma_has_pet(memory)
        assert not (outgrown.data_dir / "chroma").exists()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        async with Memory(outgrown.model_copy(update={"chroma_url": url})) as memory:
            await memory.flush()
            assert await recalls_pet(memory)
            assert await memory.forget(ann) == 1
    async with Memory(on_server) as memory:
        await memory.flush()
        assert await chroma_has_pet(memory) is False


@needs_servers
async def test_a_chroma_server_that_lost_its_data_is_filled_again(outgrown, monkeypatch):
    monkeypatch.setattr(index, "_LOOK_EVERY", 0.1)
    async with Memory(outgrown.model_copy(update={"chroma_url": CHROMA_URL})) as memory:
        await memory.flush()
        other = client.Chroma(CHROMA_URL, await memory.store.db.read(state.get, "chroma_prefix"))
        other.drop(other.chats())
        other.close()
        assert await recalls_pet(memory)
        await eventually(lambda: chroma_has_pet(memory))
