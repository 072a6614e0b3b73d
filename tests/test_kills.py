"""Short runs of the benchmarks that kill bots."""

import random

import pytest

from benchmarks import kills, two_processes
from benchmarks.crashing import audit, upgrades
from benchmarks.crashing.bot import record
from benchmarks.crashing.ledger import Ledger
from tests.support.stores import embedded_only, needs_servers

TEXTS = [f"I {verb} {thing}" for verb in ("audit", "teach", "write") for thing in ("Rust", "Solidity", "Go")]


async def test_the_audit_sees_a_broken_promise(memory, tmp_path):
    ledger = Ledger(tmp_path / "ledger")
    await record(memory, ledger, TEXTS, range(3))
    ledger.note("acknowledged", 3)
    ledger.note("erased", 0)
    faults = await audit.after_kill(memory.settings, ledger)
    assert (faults["acknowledged, but lost"], faults["erased, but back"]) == (1, 1)


@pytest.mark.slow
@embedded_only
async def test_kills_lose_nothing_and_bring_nothing_back(tmp_path):
    faults, met, events = await kills.run(tmp_path, TEXTS, 6, random.Random(0))
    assert not +faults
    assert met
    assert events["erased"]


@pytest.mark.slow
async def test_a_kill_during_an_upgrade_a_change_of_embedder_or_a_move_loses_nothing(tmp_path):
    faults, _ = await upgrades.run(tmp_path, 3, random.Random(0))
    assert faults
    assert not +faults


@pytest.mark.slow
@needs_servers
async def test_two_processes_outlast_a_kill_and_a_restart_of_the_database(tmp_path):
    faults, figures = await two_processes.run(tmp_path, TEXTS, seconds=5)
    assert not any(faults.values()), faults
    assert figures["messages acknowledged"]
    assert figures["batches"]
    assert figures["messages shown to the model twice, before any fault"] == 0
