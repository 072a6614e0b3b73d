"""A clock that jumps erases nothing before its time, and stalls nothing."""

import time
from datetime import timedelta

from memory_plugin import Memory
from memory_plugin.erasure import expiry
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.clock import JumpSafeClock
from tests.support.people import PET, ann, ann_elsewhere, found

YEAR = 365 * 86400


async def test_a_jump_forwards_that_is_corrected_erases_nothing(settings, monkeypatch):
    real, jump = time.time, 0
    monkeypatch.setattr(time, "time", lambda: real() + jump)
    async with Memory(settings, clock=time.time) as memory:
        await memory.controls.set_retention(ann, timedelta(days=30))
        await memory.record(ann, PET)
        await memory.record(ann_elsewhere, PET)
        await memory.events.bot_removed(ann_elsewhere)
        jump = YEAR
        await expiry.apply_retention(memory.store)
        jump = 0
        assert (
            await found(memory, ann, "greyhound") == await found(memory, ann_elsewhere, "greyhound") == [PET]
        )


def test_a_jump_forwards_counts_after_an_hour_and_one_backwards_at_once():
    elapsed, jump = 0, 0
    clock = JumpSafeClock(lambda: 1000 + elapsed + jump, lambda: elapsed)
    elapsed, jump = 10, YEAR
    assert clock() == 1010
    elapsed = 3000
    assert clock() == 4000
    elapsed = 3610
    assert clock() == 4610 + YEAR
    jump = 0
    assert clock() == 4610


def test_the_end_of_a_jump_backwards_is_no_jump_forwards():
    jump = 0
    clock = JumpSafeClock(lambda: 2 * YEAR + jump, lambda: 0)
    jump = -YEAR
    assert clock() == YEAR
    jump = 0
    assert clock() == 2 * YEAR


async def test_a_lease_from_a_clock_that_was_ahead_holds_nothing_up(embedded):
    async with Memory(embedded, background=False, clock=lambda: time.time() + YEAR) as memory:
        assert await memory.store.db.write(state.take_lease, "job", "killed", 10)
    async with Memory(embedded, background=False) as memory:
        assert await memory.store.db.write(state.take_lease, "job", "next", 10)
