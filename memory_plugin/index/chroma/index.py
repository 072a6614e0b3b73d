"""Keeps Chroma in step with the database, and rebuilds it from there whenever it is in doubt."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from memory_plugin.index.chroma import process
from memory_plugin.index.chroma.calls import Calls, ChromaError
from memory_plugin.index.chroma.client import Chroma
from memory_plugin.index.chroma.folder import ChromaFolder
from memory_plugin.model import metrics
from memory_plugin.model.errors import StoreError
from memory_plugin.model.settings import Settings
from memory_plugin.providers import vectors
from memory_plugin.providers.vectors import Vector
from memory_plugin.storage import chroma_queue as queue
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.files import CHROMA_FOLDER
from memory_plugin.storage.sql.leadership import Leadership

# In seconds.
_QUERY_TIMEOUT = 2
_LEADER_TIMEOUT = 300
_SERVER_TIMEOUT = 15
_LOOK_EVERY = 5


class ChromaIndex:
    def __init__(self, settings: Settings, db: Database, leadership: Leadership) -> None:
        self._url, self._db, self._leadership = settings.chroma_url, db, leadership
        self._folder = ChromaFolder(settings.data_dir / CHROMA_FOLDER)
        # Chroma cannot encrypt, and much of a text can be read back from its vector.
        self._in_ram = bool(settings.encryption_key) and not self._url
        self._on_disk = not (self._url or self._in_ram)
        self._chroma: Chroma | None = None
        self._sound = False  # open, and checked against the database
        self._damaged = self._led = self._owes_checksums = False
        self._seen = -1  # large chats are in step up to this version
        self._looked_at = 0.0
        self._writing = False  # a search would wait for that, whichever chat it is in
        self._call = Calls()
        self._steps: set[asyncio.Task[bool]] = set()
        leadership.on_leaving = self._leave

    async def nearest(self, chat_id: int, vector: Vector, count: int) -> list[tuple[float, int]] | None:
        """Cosines and ids of the archived items nearest to `vector`; None when Chroma cannot answer now."""
        if self._writing or not (self._sound and self._chroma):
            return None
        try:
            async with asyncio.timeout(_QUERY_TIMEOUT):
                await self._call.turn()
                if self._sound and self._chroma:
                    return await self._call(self._chroma.nearest, chat_id, vector, count)
        except (ChromaError, TimeoutError) as error:
            if self._url or isinstance(error, ChromaError):
                self._sound, self._damaged = False, True
            metrics.report_fault("A search in Chroma", error)
        return None

    async def step(self, *, add: bool = True) -> bool:
        """Drop erased vectors, then add a batch of owed ones. True if there may be more to do.

        A step runs to its end even if its caller is cancelled, as a write cut short costs a rebuild.
        """
        step = asyncio.create_task(self._step(add and (self._leadership.runs_background or not self._in_ram)))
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

    async def drop_stale(self) -> None:
        """Return when the erased vectors are gone. A server that is away drops them once it is back."""
        deadline = time.monotonic() + (_SERVER_TIMEOUT if self._url else _LEADER_TIMEOUT)
        try:
            while await self._db.read(queue.any_stale):
                if time.monotonic() > deadline:
                    raise ChromaError("The text is erased, but Chroma has yet to drop its vectors.")
                if not await self.step(add=False):
                    await asyncio.sleep(0.05)
        except ChromaError as error:
            if not self._url and await self._db.read(queue.any_stale):
                raise
            metrics.report_fault("Dropping erased vectors", error)

    async def close(self) -> None:
        await asyncio.gather(*self._steps, return_exceptions=True)
        async with self._leadership.working:
            await self._leave()

    async def _step(self, add: bool) -> bool:
        async with self._leadership.working:
            leads = await self._leadership.take()
            if not leads and not self._url:
                await self._disconnect()
                return False
            if time.monotonic() > self._looked_at + _LOOK_EVERY:
                await self._look_for_losses()
            large = await self._db.read(queue.large_chats, self._seen if self._sound else -1) if add else {}
            if not large and not await self._db.read(queue.any_stale):
                return False
            try:
                return await self._advance(leads, large)
            except ChromaError as error:
                if self._url:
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

    async def _look_for_losses(self) -> None:
        self._looked_at = time.monotonic()
        if self._sound and self._chroma:
            is_whole = False
            with suppress(ChromaError):
                is_whole = await self._call(
                    self._folder.is_as_left if self._on_disk else self._chroma.has_all
                )
            self._sound &= is_whole

    async def _ready(self, leads: bool) -> Chroma:
        if self._sound and self._chroma and leads == self._led:
            return self._chroma
        await self._disconnect()
        unsound = await self._check_folder() if leads else set()
        place: str | Path | None = self._folder.path if self._on_disk else self._url
        chroma = self._chroma = await self._call(process.connect, place, await self._db.write(queue.prefix))
        if leads:
            await self._check_collections(chroma, await self._call(chroma.chats_of, unsound))
        self._sound, self._damaged, self._seen, self._led = True, False, -1, leads
        return chroma

    async def _check_folder(self) -> set[str]:
        """Returns the collections that have lost their index."""
        if self._damaged or not self._on_disk:
            await self._call(self._folder.wipe)
        unsound = set()
        if self._on_disk:
            unsound = await self._call(self._folder.verify, await self._db.read(queue.checksums))
        if not self._url and await self._call(self._folder.is_empty):
            await self._owe_again(await self._db.read(queue.known_chats))  # even should Chroma not start
        return unsound

    async def _check_collections(self, chroma: Chroma, unsound: set[int]) -> None:
        """Start over with every collection that does not hold what the database expects."""
        held, known = await self._call(chroma.chats), await self._db.read(queue.known_chats)
        doubtful = unsound | (held ^ known) | await self._db.read(queue.interrupted)
        await self._start_over(chroma, doubtful)
        miscounted = set()
        for chat_id in held - doubtful:
            await self._db.write(queue.begin_writing, chat_id)  # counting loads the index, which could crash
            if await self._call(chroma.count, chat_id) != await self._db.read(queue.expected_count, chat_id):
                miscounted.add(chat_id)
        await self._start_over(chroma, miscounted)
        await self._end_writing()

    async def _remove_stale(self, chroma: Chroma) -> bool:
        stale = await self._db.read(queue.stale)
        for chat_id, item_ids in stale.items():
            if not await self._may_write():
                return True
            await self._db.write(queue.begin_writing, chat_id)
            # Overwriting a vector costs several times what adding one does.
            if len(item_ids) * 3 > await self._db.read(queue.expected_count, chat_id):
                await self._start_over(chroma, {chat_id})
            else:
                await self._write(chroma.remove, chat_id, item_ids)
                await self._scrub()
                await self._db.write(queue.clear_stale, chat_id, item_ids)
            await self._end_writing()
            self._seen = -1
        return bool(stale)

    async def _add_batch(self, chroma: Chroma, large: dict[int, int]) -> bool:
        for chat_id in large:
            if not await self._db.read(queue.is_due, chat_id):
                continue
            if not await self._may_write():
                return True
            if self._on_disk and not await self._call(self._folder.has_room):
                return False
            if batch := await self._db.write(queue.take_batch, chat_id):
                await self._write(chroma.add, chat_id, list(batch), vectors.unpack(list(batch.values())))
                await self._end_writing(more_follows=len(batch) == queue.BATCH)
                return True
        await self._keep_checksums()
        self._seen = max(large.values(), default=self._seen)
        return False

    async def _write(self, method: Callable[..., None], *arguments: Any) -> None:
        self._writing = True
        try:
            await self._call(method, *arguments)
        finally:
            self._writing = False

    async def _may_write(self) -> bool:
        """Not over files that something else has changed, or their damage would get into the checksums."""
        if self._on_disk:
            await self._look_for_losses()
        return self._sound

    async def _end_writing(self, *, more_follows: bool = False) -> None:
        if self._on_disk:
            await self._call(self._folder.note_writes)
            self._owes_checksums = True
        if not more_follows:  # or filling a large chat would read its whole index for every batch
            await self._keep_checksums()
        await self._db.write(queue.end_writing)

    async def _keep_checksums(self) -> None:
        if self._owes_checksums:
            await self._db.write(queue.keep_checksums, await self._call(self._folder.checksums))
            self._owes_checksums = False

    async def _start_over(self, chroma: Chroma, chat_ids: set[int]) -> None:
        if chat_ids:
            await self._write(chroma.drop, chat_ids)
            await self._scrub()
            await self._owe_again(chat_ids)

    async def _owe_again(self, chat_ids: set[int]) -> None:
        for chat_id in chat_ids:
            position: int | None = 0
            while position is not None:
                position = await self._db.write(queue.owe_again, chat_id, position)

    async def _scrub(self) -> None:
        if self._on_disk:
            await self._call.alone(self._folder.scrub)

    async def _leave(self) -> None:
        with suppress(StoreError):  # without them, the next start rebuilds what has changed
            if self._owes_checksums and await self._may_write():
                await self._keep_checksums()
        await self._disconnect()

    async def _disconnect(self) -> None:
        chroma, self._chroma, self._sound, self._owes_checksums = self._chroma, None, False, False
        if chroma:
            with suppress(ChromaError):
                await self._call.alone(chroma.close)
