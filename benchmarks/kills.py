"""Kills a busy bot at random moments, and audits its store after each: python -m benchmarks.kills DATA_FOLDER"""

import argparse
import asyncio
import random
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.crashing import audit, upgrades
from benchmarks.crashing.bot import WORK, Bot, record
from benchmarks.crashing.ledger import Ledger
from benchmarks.data import load_messages
from benchmarks.timing import print_table
from memory_plugin import Memory, Settings
from memory_plugin.testing import FakeEmbedder
from tests.support.model_server import ModelServer

_RECOVER_EVERY = 25
_LIFETIME = 30  # seconds of the bots' clock


async def run(folder, texts, kills, rng):
    """Returns the faults found, how many kills met each kind of work, and the ledger's events."""
    faults, met, ledger = Counter(), Counter(), Ledger(folder / "ledger")
    async with ModelServer() as model:
        model.answers["notes"] = audit.some_notes
        settings = Settings(data_dir=folder / "data", llm_daily_calls=10**6, **model.settings)
        await _outgrow_working_memory(settings, ledger, texts)
        for life in range(1, kills + 1):
            work = list(WORK)[life % len(WORK)]
            if work == "migrating":  # only a new store has that to do
                new = settings.model_copy(update={"data_dir": folder / f"new{life}"})
                store, its_ledger, delay = new, Ledger(folder / f"ledger{life}"), 0
            else:
                store, its_ledger, delay = settings, ledger, rng.uniform(0, 1)
            bot = Bot(store, its_ledger, texts, life, ahead=life * _LIFETIME)
            if delay:
                await bot.until_doing("recording", timeout=30)
                await asyncio.sleep(delay)
            if work == "erasing":  # so that there is always a finished erasure to audit
                await _until_one_is_erased(ledger)
            await bot.until_doing(work, timeout=3)
            await asyncio.sleep(rng.expovariate(1 / 0.04))
            met.update(bot.kill())
            faults.update(await audit.after_kill(store, its_ledger))
            if life % _RECOVER_EVERY == 0 or life == kills:
                faults.update(await audit.after_recovery(settings, ledger, ahead=(life + 0.5) * _LIFETIME))
                print(f"{life} kills, faults: {dict(+faults)}", file=sys.stderr)
    return faults, met, ledger.read()


async def _until_one_is_erased(ledger):
    async with asyncio.timeout(120):
        while not ledger.read()["erased"]:
            await asyncio.sleep(0.05)


async def _outgrow_working_memory(settings, ledger, texts):
    numbers = range(1500)
    async with Memory(settings.model_copy(update={"llm_model": None}), embedder=FakeEmbedder()) as memory:
        await record(memory, ledger, texts, numbers)
        await memory.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--upgrades", type=int, default=30, help="more kills, on a store of the first format")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    texts = [message.text[:200] for message in load_messages(options.data, 5000)]
    with TemporaryDirectory() as folder:
        faults, met, events = asyncio.run(
            run(Path(folder), texts, options.kills, random.Random(options.seed))
        )
        more_faults, more_met = asyncio.run(
            upgrades.run(Path(folder), options.upgrades, random.Random(options.seed))
        )
    faults.update(more_faults)
    rows = [
        ("kills", options.kills + options.upgrades),
        *((f"kills while {work}", count) for work, count in (met + more_met).items()),
    ]
    rows += [(f"messages {event}", len(events[event])) for event in ("acknowledged", "erased")]
    print_table(("What", "Count"), [*rows, *faults.items()])
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
