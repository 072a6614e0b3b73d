"""What all agents of one `Memory` share: the store, the recorder and the background work."""

from collections.abc import Awaitable, Callable
from functools import partial

from memory_plugin.background import Background, PeriodicTask
from memory_plugin.erasure import expiry
from memory_plugin.erasure.purge import compact
from memory_plugin.history import backups
from memory_plugin.index import indexer
from memory_plugin.intake import indexing
from memory_plugin.intake.recording import Recorder
from memory_plugin.model import metrics
from memory_plugin.model.settings import Settings
from memory_plugin.providers.embedders import Embedder
from memory_plugin.storage import chats
from memory_plugin.store import Store

_HOUR = 3600


class Runtime:
    def __init__(
        self, settings: Settings, clock: Callable[[], float], background: bool, embedder: Embedder | None
    ) -> None:
        self.store = store = Store(settings, clock, embedder)
        self.recorder = Recorder(store)
        self.before_close: list[Callable[[], Awaitable[None]]] = []
        self.periodic_tasks = [
            PeriodicTask("Embedding", partial(indexing.index_batch, store), every=1, after_writes=True),
            PeriodicTask("Indexing in Chroma", store.chroma.step, every=1, leader_only=False),
            PeriodicTask("Erasing what has expired", partial(expiry.erase_expired, store), every=2),
            PeriodicTask("Applying retention", partial(expiry.apply_retention, store), every=_HOUR),
            PeriodicTask("Compacting the store", partial(compact, store), every=24 * _HOUR),
            PeriodicTask("Measuring the backlog", self._measure_backlog, every=30),
        ]
        if settings.backup_url:
            self.periodic_tasks.append(
                PeriodicTask("Backing up", partial(backups.back_up_if_due, store), every=60)
            )
        self._background = Background(store, self.periodic_tasks)
        self._runs_background = background

    def start(self) -> None:
        """Begin the background work, unless it runs already."""
        if self._runs_background:
            self._background.start()

    async def flush(self) -> None:
        await self.recorder.drain()
        await indexing.catch_up(self.store)
        await self.store.chroma.catch_up()

    async def agents(self) -> list[str]:
        return await self.store.db.read(chats.agents)

    async def close(self) -> None:
        self.store.db.hurry()
        try:
            for wind_down in self.before_close:
                await wind_down()
            await self.recorder.drain()
            await self.store.db.settle()
        finally:
            await self._background.stop()
            await self.store.close()

    async def _measure_backlog(self) -> None:
        stages = await self.store.db.read(indexer.backlog) | {"recording": self.recorder.waiting}
        for stage, count in stages.items():
            metrics.backlog.set(count, {"stage": stage})
