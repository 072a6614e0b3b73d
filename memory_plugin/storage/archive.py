"""Keeps Chroma in step with the database, and rebuilds it from there whenever it is in doubt."""

import asyncio
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from memory_plugin import metrics
from memory_plugin.errors import StoreError, describe
from memory_plugin.settings import Settings
from memory_plugin.storage import archive_queue as queue
from memory_plugin.storage import vectors
from memory_plugin.storage.chroma import CHROMA_FOLDER, Chroma
from memory_plugin.storage.database import Database
from memory_plugin.storage.leadership import Leadership
from memory_plugin.storage.vectors import Vector

T = TypeVar("T")

_QUERY_PATIENCE = 2  # seconds
_THREADS = ThreadPoolExecutor(4, "memory-chroma")


class ChromaError(StoreError):
    """Chroma failed. Reads scan the database's own vectors until it is back."""


class Archive:
    def __init__(self, settings: Settings, db: Database, leadership: Leadership) -> None:
        self._settings, self._db, self._leadership = settings, db, leadership
        self._chroma: Chroma | None = None
        self._sound = False  # open, and checked against the database
        self._damaged = self._led = False
        self._seen = -1  # large chats are in step up to this version
        self._busy = asyncio.Lock()
        self._calls: set[asyncio.Future[Any]] = set()
        self._steps: set[asyncio.Task[bool]] = set()
        self._scrubbed: asyncio.Event | None = None

    async def nearest(self, chat_id: int, vector: Vector, count: int) -> list[tuple[float, int]] | None:
        """Cosines and ids of the archived items nearest to `vector`; None when Chroma cannot answer now."""
        while self._scrubbed:
            await self._scrubbed.wait()
        if not (self._sound and self._chroma):
            return None
        try:
            async with asyncio.timeout(_QUERY_PATIENCE):
                return await self._call(self._chroma.nearest, chat_id, vector, count)
        except ChromaError as error:
            self._sound = False
            metrics.report_fault("A search in Chroma", error)
        except TimeoutError:
            pass
        return None

    async def step(self, *, add: bool = True) -> bool:
        """Drop erased vectors, then add a batch of owed ones. True if there may be more to do.

        A step runs to its end even if its caller is cancelled, as a write cut short costs a rebuild.
        """
        step = asyncio.create_task(self._step(add))
        self._steps.add(step)
        step.add_done_callback(self._steps.discard)
        return await asyncio.shield(step)

    async def catch_up(self) -> None:
        """A failing Chroma is only logged: the database's vectors answer in its place."""
        try:
            while await self.step():
                pass
        except ChromaError as error:
            metrics.report_fault("Indexing in Chroma", error)

    async def has_stale(self) -> bool:
        return bool(await self._db.read(queue.stale))

    async def close(self) -> None:
        await asyncio.gather(*self._steps, return_exceptions=True)
        await self._disconnect()
        self._busy = asyncio.Lock()

    async def _step(self, add: bool) -> bool:
        async with self._busy:
            leads = await self._leadership.take()
            if not leads and not self._settings.chroma_url:
                await self._disconnect()
                return False
            large = await self._db.read(queue.large_chats, self._seen if self._sound else -1) if add else {}
            if not large and not await self.has_stale():
                return False
            try:
                return await self._advance(leads, large)
            except ChromaError as error:
                if self._settings.chroma_url:
                    raise
                metrics.report_fault("Embedded Chroma, which is being rebuilt,", error)
                return await self._advance(leads, large)

    async def _advance(self, leads: bool, large: dict[int, int]) -> bool:
        try:
            chroma = await self._ready(leads)
            return leads and (await self._remove_stale(chroma) or await self._add_batch(chroma, large))
        except BaseException as error:
            self._sound, self._damaged = False, isinstance(error, ChromaError)
            raise

    async def _ready(self, leads: bool) -> Chroma:
        if self._sound and self._chroma and leads == self._led:
            return self._chroma
        await self._disconnect()
        folder, url = self._settings.data_dir / CHROMA_FOLDER, self._settings.chroma_url
        interrupted = await self._db.read(queue.interrupted)
        if not url and (
            self._damaged or interrupted
        ):  # a half-written index can crash the process that loads it
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        chroma = self._chroma = await self._call(Chroma, folder, url, await self._db.write(queue.prefix))
        if leads:
            await self._check(chroma, interrupted)
        self._sound, self._damaged, self._seen, self._led = True, False, -1, leads
        return chroma

    async def _check(self, chroma: Chroma, interrupted: int | None) -> None:
        """Start over with every collection that does not hold what the database expects."""
        held = await self._call(chroma.chats)
        known = {*await self._db.read(queue.large_chats), *await self._db.read(queue.stale)}
        for chat_id in held | known:
            count = await self._call(chroma.count, chat_id) if chat_id in held else 0
            if chat_id == interrupted or count != await self._db.read(queue.expected_count, chat_id):
                await self._start_over(chroma, chat_id)
            elif count and (sample := await self._db.read(queue.sample, chat_id)):
                await self._call(chroma.nearest, chat_id, vectors.unpack([sample])[0], 1)  # loads the index
        await self._db.write(queue.end_writing)

    async def _start_over(self, chroma: Chroma, chat_id: int) -> None:
        await self._db.write(queue.begin_writing, chat_id)
        await self._call(chroma.drop, chat_id)
        await self._scrub(chroma)
        await self._db.write(queue.start_over, chat_id)

    async def _remove_stale(self, chroma: Chroma) -> bool:
        stale = await self._db.read(queue.stale)
        for chat_id, item_ids in stale.items():
            # Overwriting a vector costs several times what adding one does.
            if len(item_ids) * 3 > await self._db.read(queue.expected_count, chat_id):
                await self._start_over(chroma, chat_id)
            else:
                await self._db.write(queue.begin_writing, chat_id)
                await self._call(chroma.remove, chat_id, item_ids)
                await self._scrub(chroma)
                await self._db.write(queue.clear_stale, chat_id, item_ids)
            await self._db.write(queue.end_writing)
            self._seen = -1
        return bool(stale)

    async def _add_batch(self, chroma: Chroma, large: dict[int, int]) -> bool:
        for chat_id in large:
            if await self._db.read(queue.is_due, chat_id) and (
                batch := await self._db.write(queue.take_batch, chat_id)
            ):
                await self._call(chroma.add, chat_id, list(batch), vectors.unpack(list(batch.values())))
                await self._db.write(queue.end_writing)
                return True
        self._seen = max(large.values(), default=self._seen)
        return False

    async def _scrub(self, chroma: Chroma) -> None:
        self._scrubbed = scrubbed = asyncio.Event()
        try:
            await self._quiet()
            await self._call(chroma.scrub)
        finally:
            self._scrubbed = None
            scrubbed.set()

    async def _disconnect(self) -> None:
        chroma, self._chroma, self._sound = self._chroma, None, False
        await self._quiet()
        if chroma:
            with suppress(ChromaError):
                await self._call(chroma.close)

    async def _quiet(self) -> None:
        while self._calls:
            await asyncio.wait(self._calls)

    async def _call(self, work: Callable[..., T], *arguments: Any) -> T:
        call = asyncio.get_running_loop().run_in_executor(_THREADS, work, *arguments)
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        try:
            return await asyncio.shield(call)
        except Exception as error:
            raise ChromaError(f"Chroma failed ({describe(error)}); recall goes on without it.") from None
