"""When each job runs. Its clock is in the database, so a restart resumes it and processes share it."""

from typing import Any

from memory_plugin.learning.claims import claim
from memory_plugin.learning.jobs.run import JOBS, Run
from memory_plugin.learning.model import LanguageModel
from memory_plugin.model import metrics
from memory_plugin.model.errors import InputError, describe
from memory_plugin.model.identity import Place
from memory_plugin.model.items import Chat
from memory_plugin.storage import chats
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_NEVER_RUN: dict[str, Any] = {"runs": 0, "last_run": None, "last_error": None, "last_result": {}}


class Schedule:
    def __init__(self, store: Store, model: LanguageModel, agent: str) -> None:
        self._store, self._model, self._agent = store, model, agent

    async def run_due(self) -> None:
        for name in await self._store.db.read(self._due):
            async with claim(self._store.db, self._key(name), wait=False) as is_ours:
                if is_ours and name in await self._store.db.write(self._due_once_started):
                    try:
                        await self._run(name, None)
                    except Exception as error:
                        metrics.report_fault(f"The job {name}", error)

    async def run(self, name: str, chat_key: str | None) -> dict[str, Any]:
        if name not in JOBS:
            raise InputError(f"There is no such job. The jobs are {', '.join(JOBS)}.")
        async with claim(self._store.db, self._key(name), wait=True):
            return await self._run(name, chat_key)

    def stats(self, tx: Transaction) -> dict[str, dict[str, Any]]:
        records = {name: self._record(tx, name) for name in JOBS}
        return {name: {field: record[field] for field in _NEVER_RUN} for name, record in records.items()}

    async def _run(self, name: str, chat_key: str | None) -> dict[str, Any]:
        tick, since_tick, chosen = await self._store.db.write(self._begin, name, chat_key)
        run = Run(self._store, self._model, self._agent, chosen, since_tick)
        try:
            await JOBS[name].work(run)
        except Exception as error:
            await self._store.db.write(self._finish, name, run, describe(error), is_whole=not chat_key)
            raise
        # Without a model most is left undone, for the day that there is one.
        done_until = tick if self._store.settings.llm_model and not run.fault else None
        await self._store.db.write(
            self._finish, name, run, run.fault, is_whole=not chat_key, done_until=done_until
        )
        return {**run.counts, **({"error": run.fault} if run.fault else {})}

    def _begin(self, tx: Transaction, name: str, chat_key: str | None) -> tuple[int, int, list[Chat]]:
        if chat_key:
            return tx.tick, 0, [chat] if (chat := chats.find(tx, self._agent, chat_key)) else []
        spoken_in = [chat for chat in chats.of_agent(tx, self._agent) if chat.place != Place.KNOWLEDGE]
        return tx.tick, self._record(tx, name).get("done_until", 0), spoken_in

    def _finish(
        self,
        tx: Transaction,
        name: str,
        run: Run,
        error: str | None,
        *,
        is_whole: bool,
        done_until: int | None = None,
    ) -> None:
        record = self._record(tx, name)
        record |= {
            "runs": record["runs"] + 1,
            "last_run": tx.now,
            "last_error": error,
            "last_result": dict(run.counts),
        }
        if is_whole:
            record |= {"timed_from": tx.now, "done_until": done_until or record.get("done_until", 0)}
        state.put(tx, self._key(name), record)

    def _due(self, tx: Transaction) -> list[str]:
        """A time ahead of the clock counts as due, or a clock that was set back would stop the jobs."""
        return [
            name
            for name, job in JOBS.items()
            if job.every
            and not 0 <= tx.now - self._record(tx, name).get("timed_from", -job.every) < job.every
        ]

    def _due_once_started(self, tx: Transaction) -> list[str]:
        """In a new store, the jobs' clocks start now."""
        for name in JOBS:
            if "timed_from" not in (record := self._record(tx, name)):
                state.put(tx, self._key(name), record | {"timed_from": tx.now})
        return self._due(tx)

    def _record(self, tx: Transaction, name: str) -> dict[str, Any]:
        return _NEVER_RUN | dict(state.get(tx, self._key(name), {}))

    def _key(self, name: str) -> str:
        return f"job:{self._agent}:{name}"
