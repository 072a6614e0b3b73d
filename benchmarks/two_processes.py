"""Two bots share PostgreSQL; the leader is killed, and the server crashes once.

.ci/services python -m benchmarks.two_processes DATA_FOLDER
"""

import argparse
import asyncio
import os
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from benchmarks.crashing import audit
from benchmarks.crashing.bot import Bot
from benchmarks.crashing.ledger import Ledger, marks_in
from benchmarks.data import load_messages
from benchmarks.timing import print_table
from tests.support.model_server import ModelServer
from tests.support.stores import DATABASE_URL, empty_store

# The server's own record of each commit that marks a message as learnt from.
_WATCH_LEARNING = """
CREATE TABLE learnt (id bigint);
CREATE FUNCTION note_learnt() RETURNS trigger AS 'BEGIN INSERT INTO learnt VALUES (NEW.id); RETURN NEW; END'
    LANGUAGE plpgsql;
CREATE TRIGGER learnt AFTER UPDATE OF learning ON items FOR EACH ROW
    WHEN (NEW.learning = 0 AND NEW.key IS NOT NULL) EXECUTE FUNCTION note_learnt();
"""
_LEARNT_TWICE = "SELECT count(*) - count(DISTINCT id) FROM learnt"


async def run(folder, texts, seconds):
    """Returns the faults found, and other figures. Each of the three phases lasts `seconds`."""
    ledger, figures = Ledger(folder / "ledger"), {}
    async with ModelServer() as model:
        model.answers["notes"] = audit.some_notes
        with empty_store(folder / "data", llm_daily_calls=10**6, **model.settings) as settings:
            url = settings.database_url.get_secret_value()
            await audit.after_kill(settings, ledger)  # makes the tables
            with psycopg.connect(url) as connection:
                connection.execute(_WATCH_LEARNING)
            bots = [Bot(settings, ledger, texts, life, erases=False, pause=0.4) for life in (1, 2)]
            await asyncio.sleep(seconds)
            figures["messages shown to the model twice, before any fault"] = _asked_twice(model)

            await (await asyncio.create_subprocess_shell(os.environ["TEST_DATABASE_RESTART"])).wait()
            await asyncio.sleep(seconds)

            follower, leader = sorted(bots, key=lambda bot: bot.leads)
            await leader.until_doing("learning")
            leader.kill()
            killed_at = time.monotonic()
            async with asyncio.timeout(60):
                while not follower.leads:
                    await asyncio.sleep(0.05)
            figures["seconds until the other process led"] = round(time.monotonic() - killed_at, 1)
            await asyncio.sleep(seconds)
            figures["messages shown to the model twice, in all"] = _asked_twice(model)
            follower.kill()

            faults = await audit.after_recovery(settings, ledger)
            with psycopg.connect(url) as connection:
                faults["committed as learnt twice"] = connection.execute(_LEARNT_TWICE).fetchone()[0]
    events = ledger.read()
    counts = {
        "messages acknowledged": len(events["acknowledged"]),
        "messages refused with an error, or cut off by a kill": len(events["sent"] - events["acknowledged"]),
        "contexts": len(events["answered"]),
        "contexts that came empty": len(events["degraded"]),
        "batches": len(model.calls_for("notes")),
    }
    return faults, counts | figures


def _asked_twice(model):
    asked = Counter(
        n for call in model.calls_for("notes") for line in call.lines for n in marks_in(line.text)
    )
    return sum(count > 1 for count in asked.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    if not DATABASE_URL:
        parser.error("run it through .ci/services")
    texts = [message.text[:200] for message in load_messages(options.data, 5000)]
    with TemporaryDirectory() as folder:
        faults, figures = asyncio.run(run(Path(folder), texts, options.seconds))
    print_table(("What", "Count"), [*figures.items(), *faults.items()])
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
