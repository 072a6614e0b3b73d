"""Keeps Chroma in step with the database, and rebuilds it from there whenever it is in doubt."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, cast

from memory_plugin.index.chroma.client import Chroma, weight_of
from memory_plugin.index.chroma.folder import ChromaFolder
from memory_plugin.index.chroma.process import ChromaProcess
from memory_plugin.model import metrics
from memory_plugin.model.concurrency import thread_pool
from memory_plugin.model.errors import StoreError, describe
from memory_plugin.model.privacy import Grant
from memory_plugin.model.settings import Settings
from memory_plugin.providers.vectors import Cosines, Vector, width_of
from memory_plugin.storage import chroma_queue as queue
from memory_plugin.storage.chroma_queue import LargeChat
from memory_plugin.storage.reading import Filter, Shape
from memory_plugin.storage.sql.database import Database
from memory_plugin.storage.sql.files import CHROMA_FOLDER
from memory_plugin.storage.sql.leadership import Leadership

_MAX_REMOVED = 250  # items in one call

# In seconds.
_QUERY_TIMEOUT = 1
_LEADER_TIMEOUT = 300
_SERVER_TIMEOUT = 15
_LOOK_EVERY = 5


class ChromaError(StoreError):
    """Chroma failed. Reads use the scan until it is back."""


@dataclass
class _Connection:
    chroma: Chroma
    leads: bool  # if so, it was checked against the database when it opened
    must_reopen: bool = False
    weights: dict[int, int] = field(default_factory=dict)  # the RAM that each chat's collection takes
    slow_calls: set[asyncio.Future[Any]] = field(default_factory=set)  # a search would wait for these
    seen: int = -1  # large chats are in step up to this version
    looked_at: float = field(default_factory=time.monotonic)

    def note_slow[T](self, call: asyncio.Future[T]) -> asyncio.Future[T]:
        self.slow_calls.add(call)
        call.add_done_callback(self.slow_calls.discard)
        return call


class ChromaIndex:
    def __init__(self, settings: Settings, db: Database, leadership: Leadership) -> None:
        self._url, self._db, self._leadership = settings.chroma_url, db, leadership
        self._folder = ChromaFolder(settings.data_dir / CHROMA_FOLDER)
        # Bytes of RAM. Chroma cannot encrypt, and much of a text can be read back from its vector.
        embedded_cap = 0 if settings.encryption_key else 2 * settings.working_memory_mb << 20
        self._cap = math.inf if self._url else embedded_cap
        self._connection: _Connection | None = None
        self._evicted: set[int] = set()  # chats that did not fit under the cap, and are left to the scan
        self._steps: set[asyncio.Task[bool]] = set()

    async def nearest(self, grant: Grant, vector: Vector, count: int, where: Filter) -> Cosines | None:
        """Chroma filters slowly, so it answers only for a whole chat, and one that it holds in full."""
        connection = self._connection
        if not connection or not connection.chroma.is_open or connection.must_reopen or connection.slow_calls:
            return None
        if where.shape or any(Shape.of(grant)) or not (self._url or grant.chats[0] in connection.weights):
            return None
        search = _in_thread(connection.chroma.nearest, grant.chats[0], vector, count)
        if await self._db.read(queue.is_behind, grant.chats[0]):  # asked while Chroma searches
            return None
        await asyncio.wait([search], timeout=_QUERY_TIMEOUT)
        if not search.done():
            connection.note_slow(search)
            return None
        if isinstance(found := search.result(), ChromaError):
            connection.must_reopen = True
            metrics.report_fault("A search in Chroma", found)
            return None
        return found

    async def step(self, *, add: bool = True) -> bool:
        """Drop erased vectors, or else add a batch of new ones. True if there may be more to do.

        A step runs to its end even if its caller is cancelled, as a write cut short costs a rebuild.
        """
        step = asyncio.create_task(self._step(add))
        self._steps.add(step)
        step.add_done_callback(self._steps.discard)
        return await asyncio.shield(step)

    async def catch_up(self) -> None:
        """A failing Chroma is only logged: the scan answers in its place."""
        for _ in range(2):  # the first failure may be damage, which a second try starts without
            try:
                while await self.step():
                    pass
                return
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
        loop = asyncio.get_running_loop()
        await asyncio.gather(
            *(step for step in self._steps if step.get_loop() is loop), return_exceptions=True
        )
        await self._disconnect()

    async def _step(self, add: bool) -> bool:
        async with self._leadership.working:
            leads = await self._leadership.take()
            if self._connection and not await self._is_sound(self._connection, leads):
                await self._disconnect()
            if not (leads or self._url):
                return False
            seen = self._connection.seen if self._connection else -1
            large = await self._db.read(queue.large_chats, seen) if add and self._cap else []
            if not large and not await self._db.read(queue.any_stale):
                return False
            if not self._cap:
                await self._wipe()
                return True
            try:
                connection = self._connection or await self._connect(leads)
                return leads and (await self._remove_stale(connection) or await self._add(connection, large))
            except BaseException as error:
                await self._disconnect()
                if isinstance(error, ChromaError) and not self._url:
                    await self._wipe()
                raise

    async def _is_sound(self, connection: _Connection, leads: bool) -> bool:
        if connection.must_reopen or connection.leads != leads or not connection.chroma.is_open:
            return False
        if time.monotonic() < connection.looked_at + _LOOK_EVERY:
            return True
        connection.looked_at = time.monotonic()
        return await _in_thread(connection.chroma.is_intact) is True

    async def _connect(self, leads: bool) -> _Connection:
        prefix = await self._db.write(queue.prefix)
        if self._url:
            await _call(self._folder.wipe)  # of the time before the server
            connection = _Connection(await _call(Chroma, self._url, prefix), leads)
        else:
            child = await _call(ChromaProcess, self._folder, prefix, await self._db.read(queue.checksums))
            self._leadership.resources.enter_context(closing(child))
            connection = _Connection(cast(Chroma, child), leads)
        try:
            if leads:
                await self._check_collections(connection)
        except BaseException:
            await _in_thread(connection.chroma.close)
            raise
        self._connection = connection
        return connection

    async def _check_collections(self, connection: _Connection) -> None:
        """Start over with each that does not hold what the database expects, as after a crash during a write."""
        chroma, known = connection.chroma, await self._db.read(queue.known_chats)
        held = await _call(chroma.chats)
        for chat_id in held & known:
            if await _call(chroma.count_items, chat_id) == await self._db.read(queue.expected_count, chat_id):
                connection.weights[chat_id] = await _call(chroma.weight, chat_id)
        await self._start_over(connection, (held | known) - connection.weights.keys())

    async def _remove_stale(self, connection: _Connection) -> bool:
        stale = await self._db.read(queue.stale)
        for chat_id, item_ids in stale.items():
            # Overwriting a vector costs several times what adding one does.
            is_much = len(item_ids) * 3 > await self._db.read(queue.expected_count, chat_id)
            if is_much or chat_id not in connection.weights:
                await self._start_over(connection, {chat_id})
            else:
                await self._write(connection, connection.chroma.remove, chat_id, item_ids[:_MAX_REMOVED])
                await self._db.write(queue.clear_stale, chat_id, item_ids[:_MAX_REMOVED])
            connection.seen = -1
        return bool(stale)

    async def _add(self, connection: _Connection, large: list[LargeChat]) -> bool:
        for chat in large:
            if chat.id in self._evicted or not await self._db.read(queue.is_behind, chat.id):
                continue
            if not self._url and not await _call(self._folder.has_room):
                return False
            if batch := await self._db.write(queue.take_batch, chat.id):
                # By the chat's whole length, as Chroma never reuses the room of an erased vector.
                needed = max(
                    weight_of(chat.length, width_of(batch.values())), connection.weights.get(chat.id, 0)
                )
                await self._make_room(connection, chat, needed)
                if chat.id not in self._evicted:
                    await self._write(connection, connection.chroma.add, chat.id, batch)
                    connection.weights[chat.id] = max(needed, await _call(connection.chroma.weight, chat.id))
            return True
        connection.seen = large[0].version if large else connection.seen
        return False

    async def _make_room(self, connection: _Connection, chat: LargeChat, needed: int) -> None:
        """Evict chats that have been quiet for longer than this one or, if that is not enough, this one."""
        if (excess := sum((connection.weights | {chat.id: needed}).values()) - self._cap) <= 0:
            return
        evicted, freed = set(), 0
        for other in reversed(await self._db.read(queue.large_chats)):
            # A little more than is needed, as each eviction costs a restart.
            if (
                freed < excess + self._cap / 8
                and other.version < chat.version
                and other.id in connection.weights
            ):
                evicted.add(other.id)
                freed += connection.weights[other.id]
        self._evicted |= (evicted := evicted if freed >= excess else {chat.id})
        await self._start_over(connection, evicted)

    async def _start_over(self, connection: _Connection, chat_ids: set[int]) -> None:
        for chat_id in chat_ids & connection.weights.keys():
            del connection.weights[chat_id]
            connection.must_reopen |= not self._url  # Chroma keeps a dropped index in RAM until it ends
        await self._write(connection, connection.chroma.drop, chat_ids)
        await self._owe_again(chat_ids)

    async def _write(self, connection: _Connection, method: Callable[..., None], *arguments: Any) -> None:
        if isinstance(failure := await connection.note_slow(_in_thread(method, *arguments)), ChromaError):
            raise failure
        await self._db.write(queue.keep_checksums, await _call(connection.chroma.checksums))

    async def _wipe(self) -> None:
        await _call(self._folder.wipe)
        await self._owe_again(await self._db.read(queue.known_chats))

    async def _owe_again(self, chat_ids: set[int]) -> None:
        for chat_id in chat_ids:
            position: int | None = 0
            while position is not None:
                position = await self._db.write(queue.owe_again, chat_id, position)

    async def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await _in_thread(connection.chroma.close if self._url else self._leadership.resources.close)


async def _call[T](work: Callable[..., T], *arguments: Any) -> T:
    if isinstance(result := await _in_thread(work, *arguments), ChromaError):
        raise result
    return result


def _in_thread[T](work: Callable[..., T], *arguments: Any) -> asyncio.Future[T | ChromaError]:
    """A fault is returned, not raised, as the caller may have stopped waiting."""

    def guarded() -> T | ChromaError:
        try:
            return work(*arguments)
        except Exception as error:
            return ChromaError(f"Chroma failed ({describe(error)}); recall goes on without it.")

    return asyncio.get_running_loop().run_in_executor(thread_pool("memory-chroma"), guarded)
