"""What all agents of one `Memory` share: the store, the recorder and the background work."""

from collections.abc import Awaitable, Callable
from functools import partial

from memory_plugin import metrics
from memory_plugin.background import Background, Chore
from memory_plugin.intake import expiry
from memory_plugin.intake.recording import Recorder
from memory_plugin.intake.spam import MeaningCheck
from memory_plugin.settings import Settings
from memory_plugin.storage import chats
from memory_plugin.storage.semantic import indexer
from memory_plugin.storage.store import Store
from memory_plugin.storage.upkeep import backups

_HOUR = 3600


class Runtime:
    def __init__(self, settings: Settings, clock: Callable[[], float], background: bool) -> None:
        self.store = store = Store(settings, clock)
        self.recorder = Recorder(store)
        store.indexer.on_embedded = spam_check = MeaningCheck(store)
        store.on_purged = spam_check.clear
        self.before_close: list[Callable[[], Awaitable[None]]] = []
        self.chores = [
            Chore("Embedding", store.indexer.embed_batch, every=1, after_writes=True),
            Chore("Indexing in Chroma", store.archive.step, every=1, leader_only=False),
            Chore("Erasing what has expired", partial(expiry.erase_expired, store), every=2),
            Chore("Applying retention", partial(expiry.apply_retention, store), every=_HOUR),
            Chore("Compacting the store", store.compact, every=24 * _HOUR),
            Chore("Measuring the backlog", self._measure_backlog, every=30),
        ]
        if settings.backup_url:
            self.chores.append(Chore("Backing up", partial(backups.back_up_if_due, store), every=60))
        self._background = Background(store, self.chores)
        if background:
            store.db.on_open = self._background.start

    async def flush(self) -> None:
        await self.recorder.drain()
        await self.store.indexer.catch_up()
        await self.store.archive.catch_up()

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
