"""What all agents of one `Memory` share, and the work that goes on beside the bot."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import NamedTuple

from memory_plugin.erasure import expiry, purge
from memory_plugin.history import backups
from memory_plugin.intake import indexing
from memory_plugin.intake.reads import RecentReads
from memory_plugin.intake.recording import Recorder
from memory_plugin.learning.loop import LearningLoop
from memory_plugin.model import metrics
from memory_plugin.model.errors import SettingsError
from memory_plugin.model.settings import Settings
from memory_plugin.providers.embedders import Embedder, release_freed_memory
from memory_plugin.providers.models import Model
from memory_plugin.storage import chats, embedding_queue
from memory_plugin.storage.sql import state
from memory_plugin.store import Store

# In seconds.
_HOUR = 3600
_LONGEST_BACKOFF = 60
_LET_THE_HANDLER_GO_FIRST = 0.05


class PeriodicTask(NamedTuple):
    name: str
    run: Callable[[], Awaitable[object]]  # is called again at once while it returns something true
    every: float  # seconds
    after_writes: bool = False  # also soon after this process records something
    leader_only: bool = True  # of the processes that share the store


class Runtime:
    def __init__(
        self,
        settings: Settings,
        clock: Callable[[], float],
        background: bool,
        embedder: Embedder | None,
        model: Model | None,
    ) -> None:
        self.store = store = Store(settings, clock, embedder)
        self.recorder = Recorder(store)
        self.learning = LearningLoop(store, model)
        self.reads = RecentReads()
        self.before_close: list[Callable[[], Awaitable[None]]] = []
        self.periodic_tasks = [
            PeriodicTask("Embedding", partial(indexing.index_batch, store), every=1, after_writes=True),
            PeriodicTask("Indexing in Chroma", store.chroma.step, every=1, leader_only=False),
            PeriodicTask("Erasing what has expired", partial(expiry.erase_expired, store), every=2),
            PeriodicTask("Applying retention", partial(expiry.apply_retention, store), every=_HOUR),
            PeriodicTask("Compacting the store", partial(purge.compact, store), every=24 * _HOUR),
            PeriodicTask("Learning", self.learning.run_batches, every=5),
            PeriodicTask("The jobs", self.learning.run_jobs, every=5),
            PeriodicTask("Ending plans", self.learning.end_plans, every=5),
            PeriodicTask("Measuring the backlog", self._measure_backlog, every=30),
            PeriodicTask(
                "Releasing memory",
                partial(asyncio.to_thread, release_freed_memory),
                every=10,
                leader_only=False,
            ),
            PeriodicTask("Saving faults", self._save_faults, every=10, leader_only=False),
        ]
        if settings.backup_url:
            self.periodic_tasks.append(
                PeriodicTask("Backing up", partial(backups.back_up_if_due, store), every=60)
            )
        self._runs_background = background
        self._loop: asyncio.AbstractEventLoop | None = None
        self._running: list[asyncio.Task[None]] = []

    def start(self) -> None:
        """Begin the background work on this event loop, unless it runs there already."""
        if (loop := asyncio.get_running_loop()) is self._loop:
            return
        self.store.db.refuse_if_forked()
        if self._loop and self._loop.is_running():
            raise SettingsError(
                "This Memory is in use on another thread's event loop. Give each thread a Memory of its own."
            )
        self._loop, self.store.written = loop, asyncio.Event()
        if self._runs_background:
            self.store.leadership.runs_background = True
            self.store.embeddings.start_loading()
            # An empty context, or the tasks would keep alive whichever update happened to start them.
            self._running = [
                loop.create_task(self._repeat(each), context=Context()) for each in self.periodic_tasks
            ]

    async def flush(self) -> None:
        await self.recorder.drain()
        await purge.purge_if_due(self.store)
        await indexing.catch_up(self.store)
        await self.store.chroma.catch_up()

    async def agents(self) -> list[str]:
        return await self.store.db.read(chats.agents)

    async def close(self) -> None:
        self.store.db.refuse_if_forked()
        self.store.db.hurry()
        try:
            for wind_down in self.before_close:
                await wind_down()
            await self.recorder.drain()
            await self.store.db.settle()
        finally:
            ours = [task for task in self._running if task.get_loop() is asyncio.get_running_loop()]
            self._running, self._loop = [], None
            await asyncio.gather(*(task for task in ours if task.cancel()), return_exceptions=True)
            await self.store.close()

    async def _repeat(self, task: PeriodicTask) -> None:
        failures = 0
        while True:
            try:
                leads = not task.leader_only or await self.store.leadership.take()
                has_more = leads and await task.run()
            except Exception as error:
                metrics.report_fault(task.name, error)
                failures += 1
                await asyncio.sleep(min(2**failures, _LONGEST_BACKOFF))
                continue
            failures = 0
            if not has_more:
                await self._rest(task, task.every if leads else 1)

    async def _rest(self, task: PeriodicTask, seconds: float) -> None:
        if not task.after_writes:
            await asyncio.sleep(seconds)
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.store.written.wait()
        await asyncio.sleep(_LET_THE_HANDLER_GO_FIRST)
        self.store.written.clear()

    async def _measure_backlog(self) -> None:
        stages = await self.store.db.read(embedding_queue.backlog) | {"recording": self.recorder.waiting}
        for stage, count in stages.items():
            metrics.backlog.set(count, {"stage": stage})

    async def _save_faults(self) -> None:
        """For the inspector, which runs in another process."""
        if new := list(metrics.unsaved_faults):
            metrics.unsaved_faults.clear()
            await self.store.db.write(
                lambda tx: state.put(
                    tx, "faults", [*state.get(tx, "faults", []), *new][-metrics.KEPT_FAULTS :]
                )
            )
