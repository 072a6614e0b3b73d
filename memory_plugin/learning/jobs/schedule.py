"""When each job runs. Its clock is in the database, so a restart resumes it and processes share it."""

import math
from typing import Any

from memory_plugin.learning.claims import claim
from memory_plugin.learning.jobs.steps import JOBS, Run
from memory_plugin.learning.model import LanguageModel
from memory_plugin.model.errors import InputError, describe
from memory_plugin.model.faults import log_and_continue
from memory_plugin.model.items import Chat
from memory_plugin.storage import backlog, chats, learnt
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_NEVER_RUN: dict[str, Any] = {"runs": 0, "last_run": None, "last_error": None, "last_result": {}}


class Schedule:
    def __init__(self, store: Store, model: LanguageModel, agent: str) -> None:
        self._store, self._model, self._agent = store, model, agent
        # A run without a model leaves most undone, so it keeps a mark of its own.
        self._done_until = "done_until" if model.provider.model else "done_without_model_until"

    async def run_due(self) -> float:
        """Returns when the next job is due."""
        db = self._store.db
        for name, due_at in (await db.read(self._due_times)).items():
            if due_at <= self._store.clock():
                async with claim(db, self._key(name), wait=False) as is_ours:
                    if is_ours and await db.write(self._is_due, name):
                        await log_and_continue(f"The job {name}", self._run(name, None), timeout=None)
        return min((await db.read(self._due_times)).values())

    async def run(self, name: str, chat_key: str | None) -> dict[str, Any]:
        if name not in JOBS:
            raise InputError(f"There is no such job. The jobs are {', '.join(JOBS)}.")
        async with claim(self._store.db, self._key(name), wait=True):
            return await self._run(name, chat_key)

    def stats(self, tx: Transaction) -> dict[str, dict[str, Any]]:
        records = {name: self._record(tx, name) for name in JOBS}
        return {name: {field: record[field] for field in _NEVER_RUN} for name, record in records.items()}

    async def _run(self, name: str, chat_key: str | None) -> dict[str, Any]:
        tick, since_tick, chosen = await self._store.db.read(self._begin, name, chat_key)
        run = Run(self._store, self._model, self._agent, chosen, since_tick)
        try:
            await JOBS[name].work(run)
        except Exception as error:
            run.fault, run.is_finished = describe(error), False
            await self._store.db.write(self._finish, name, run, None if chat_key else tick)
            raise
        await self._store.db.write(self._finish, name, run, None if chat_key else tick)
        return {**run.counts, **({"error": run.fault} if run.fault else {})}

    def _begin(self, tx: Transaction, name: str, chat_key: str | None) -> tuple[int, int | None, list[Chat]]:
        if chat_key:
            return 0, None, [chat] if (chat := chats.find(tx, self._agent, chat_key)) else []
        since_tick = self._record(tx, name).get(self._done_until, 0)
        return backlog.last_write(tx), since_tick, learnt.changed_chats(tx, self._agent, since_tick)

    def _finish(self, tx: Transaction, name: str, run: Run, began_at_tick: int | None) -> None:
        """`began_at_tick` is None after a run over one chat, which does not stand for a whole one."""
        record = self._record(tx, name)
        record |= {
            "runs": record["runs"] + 1,
            "last_run": tx.now,
            "last_error": run.fault,
            "last_result": dict(run.counts),
        }
        if began_at_tick is not None:
            record |= {"timed_from": tx.now} | ({self._done_until: began_at_tick} if run.is_finished else {})
        state.put(tx, self._key(name), record)

    def _due_times(self, tx: Transaction) -> dict[str, float]:
        """A time ahead of the clock counts as due, or a clock that was set back would stop the jobs."""
        timed = {name: self._record(tx, name).get("timed_from", math.inf) for name in JOBS}
        return {
            name: tx.now if timed[name] > tx.now else timed[name] + job.every
            for name, job in JOBS.items()
            if job.every
        }

    def _is_due(self, tx: Transaction, name: str) -> bool:
        """In a new store, a job's clock starts now."""
        if "timed_from" not in (record := self._record(tx, name)):
            state.put(tx, self._key(name), record | {"timed_from": tx.now})
        return self._due_times(tx)[name] <= tx.now

    def _record(self, tx: Transaction, name: str) -> dict[str, Any]:
        return _NEVER_RUN | dict(state.get(tx, self._key(name), {}))

    def _key(self, name: str) -> str:
        return f"job:{self._agent}:{name}"
