"""Short runs of the benchmarks that kill bots."""

import random

from benchmarks import kills, two_processes
from tests.stores import embedded_only, needs_servers

TEXTS = [f"I {verb} {thing}" for verb in ("audit", "teach", "write") for thing in ("Rust", "Solidity", "Go")]


@embedded_only
async def test_kills_lose_nothing_and_bring_nothing_back(tmp_path):
    faults, met, events = await kills.run(tmp_path, TEXTS, 6, random.Random(0))
    assert not +faults
    assert met
    assert events["erased"]


@needs_servers
async def test_two_processes_outlast_a_kill_and_a_restart_of_the_database(tmp_path):
    faults, figures = await two_processes.run(tmp_path, TEXTS, seconds=5)
    assert not any(faults.values()), faults
    assert figures["messages acknowledged"]
    assert figures["batches"]
    assert figures["messages shown to the model twice, before any fault"] == 0
