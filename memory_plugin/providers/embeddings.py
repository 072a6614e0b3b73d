"""The embedder for async code: loaded in the background, run in threads, and never a reason to fail a read.

All vectors are calibrated: a dot product is near 0 for unrelated texts and 1 for equal ones, with any model.
"""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

import numpy as np
from cachetools import TTLCache
from semantic_text_splitter import TextSplitter

from memory_plugin.model import metrics
from memory_plugin.model.concurrency import thread_pool
from memory_plugin.model.errors import EmbedderError, SettingsError, describe
from memory_plugin.providers import calibration, embedders
from memory_plugin.providers.calibration import CalibratedModel
from memory_plugin.providers.embedders import Backend, Embedder
from memory_plugin.providers.vectors import Vector, normalised

_SHORT = 300  # characters; a longer text is split into passages
_MAX_CHARACTERS = 32_000
_SPLITTER = TextSplitter((20, 240))  # about a sentence: among several, one fact hardly moves the vector

# In seconds.
_LOAD_TIMEOUT = 10  # from the start of loading; after it, queries go by words until the model is ready
_QUERY_TIMEOUT = 5
_LONGEST_RETRY = 60
_QUERY_CACHE_LIFE = 60


def passages(text: str) -> list[str]:
    """The stretches of a text that get a vector each."""
    return [text] if len(text) <= _SHORT else _SPLITTER.chunks(text[:_MAX_CHARACTERS]) or [""]


class Embeddings:
    def __init__(self, setting: str, own: Embedder | None = None) -> None:
        if own is None:
            embedders.check_installed(setting)
        elif not (isinstance(getattr(own, "name", None), str) and callable(getattr(own, "embed", None))):
            raise SettingsError(
                "An embedder needs a `name`, and a method `embed(texts)` that returns vectors."
            )
        self.name, self._own = setting if own is None else own.name, own
        self.version = f"{self.name}, calibration {calibration.VERSION}"  # equal for comparable vectors
        self.fault: str | None = None
        self._model: CalibratedModel | None = None
        self._load: _Load | None = None
        self._retry_after = 1
        # A message that is answered is a query first. Its vector waits here, by the text's hash, to be stored.
        self._asked: TTLCache[int, Vector] = TTLCache(2000, _QUERY_CACHE_LIFE)

    async def model(self) -> CalibratedModel | None:
        """The model, once loaded; None if that failed."""
        if self._model is None:
            await asyncio.wrap_future(self.start_loading().ended)
        return self._model

    def start_loading(self) -> _Load:
        load = self._load
        if load is None or (self._model is None and not load.is_alive() and time.monotonic() > load.retry_at):
            load = self._load = _Load(self._load_model, may_delay_reads=load is None)
            load.start()
        return load

    async def settle(self) -> None:
        """Let a load that is under way end, within reason: native code dislikes an exit in its midst."""
        self._asked.clear()
        if self._load is not None:
            await self._load.wait_briefly()

    async def query(self, text: str) -> Vector | None:
        """None where the model cannot read the text, is not loaded yet, or fails."""
        if self._model is None:
            await self.start_loading().wait_briefly()
        if (model := self._model) is None or not (parts := list(filter(model.reads, passages(text)))):
            return None
        try:
            async with asyncio.timeout(_QUERY_TIMEOUT):
                matrix = await _in_thread(partial(model.embed, parts, as_query=True), urgent=True)
        except Exception as error:
            self._note(error)
            return None
        if model.backend.query_prefix == model.backend.document_prefix:
            self._asked.update(zip(map(hash, parts), matrix, strict=True))
        return _whole(matrix)

    async def embed(self, texts: Sequence[str]) -> Vector:
        """A unit row for each text, or a zero row where it cannot be read. Raises `EmbedderError`."""
        return np.array([rows[0] for rows in await self.embed_passages(texts)], np.float32)

    async def embed_passages(self, texts: Sequence[str]) -> list[Vector]:
        """For each text, the row that `embed` gives and then, if it is long, a row for each passage."""
        model = await self._required()
        split = [passages(text) for text in texts]
        readable = {part for parts in split for part in parts if model.reads(part)}
        found = {part: row for part in readable if (row := self._asked.pop(hash(part), None)) is not None}
        missing = sorted(readable - found.keys(), key=len)  # so that the threads' shares are of one size
        threads = min(model.backend.threads, len(missing))
        shares = (_in_thread(partial(_embed_all, model, missing[first::threads])) for first in range(threads))
        try:
            for embedded in await asyncio.gather(*shares):
                found |= embedded
        except Exception as error:
            self._note(error)
            raise EmbedderError(f"The embedder {self.name} failed: {self.fault}") from None
        self.fault = None
        blank = np.zeros(model.width, np.float32)
        matrices = (np.array([found.get(part, blank) for part in parts]) for parts in split)
        return [rows if len(rows) == 1 else np.vstack([_whole(rows), rows]) for rows in matrices]

    async def embed_examples(self, texts: Sequence[str]) -> Vector:
        """`embed` for the library's own short example texts, whose vectors are cached on disk."""
        model = await self._required()
        try:
            return await _in_thread(partial(model.embed_examples, texts))
        except Exception as error:
            raise EmbedderError(f"The embedder {self.name} failed: {describe(error)}") from None

    async def _required(self) -> CalibratedModel:
        if (model := await self.model()) is None:
            raise EmbedderError(self.fault)
        return model

    def _load_model(self, load: _Load) -> None:
        try:
            if self._own is None:
                self._model = CalibratedModel(embedders.load(self.name, load.stop_delaying_reads), self.name)
            else:
                self._model = CalibratedModel(Backend(self._own.embed), None)
            self.fault = None
        except Exception as error:
            load.retry_at = time.monotonic() + self._retry_after
            self._retry_after = min(self._retry_after * 4, _LONGEST_RETRY)
            self._note(error)

    def _note(self, error: Exception) -> None:
        self.fault = describe(error)
        metrics.report_fault("Embedding", error)


class _Load(threading.Thread):
    """One attempt to load the model. A daemon, so that a download which hangs does not keep the process alive."""

    def __init__(self, work: Callable[[_Load], None], *, may_delay_reads: bool) -> None:
        super().__init__(name="memory-load", daemon=True)
        self.ended, self._waited_enough = Future[None](), Future[None]()
        for future in (self.ended, self._waited_enough):
            future.set_running_or_notify_cancel()  # so that no waiter can cancel it for the others
        self.retry_at = 0.0
        self._work, self._deadline = work, time.monotonic() + _LOAD_TIMEOUT * may_delay_reads

    def run(self) -> None:
        try:
            self._work(self)
        finally:
            self.stop_delaying_reads()
            self.ended.set_result(None)

    def stop_delaying_reads(self) -> None:
        if not self._waited_enough.done():
            self._waited_enough.set_result(None)

    async def wait_briefly(self) -> None:
        """For a model that is being read from disk, not for one that is being downloaded."""
        if not self._waited_enough.done() and (left := self._deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(self._waited_enough), left)


def _embed_all(model: CalibratedModel, texts: Sequence[str]) -> dict[str, Vector]:
    """A text that a working model refuses is left out, or it would hold up all later ones for ever."""
    try:
        return dict(zip(texts, model.embed(texts), strict=True))
    except Exception:
        if not model.is_working():
            raise
    if half := len(texts) // 2:
        return _embed_all(model, texts[:half]) | _embed_all(model, texts[half:])
    try:
        return {texts[0]: model.embed(texts)[0]}  # once more, as the fault may have passed
    except Exception as error:
        if not model.is_working():
            raise
        metrics.report_fault("Embedding a text, which will be found by its words alone,", error)
        return {}


def _whole(rows: Vector) -> Vector:
    whole: Vector = rows[0] if len(rows) == 1 else normalised(rows.sum(axis=0))
    return whole


def _in_thread[T](work: Callable[[], T], *, urgent: bool = False) -> asyncio.Future[T]:
    """Queries have threads of their own, so that none waits behind a backlog."""
    pool = thread_pool("memory-query") if urgent else thread_pool("memory-embed", _lower_priority)
    return asyncio.get_running_loop().run_in_executor(pool, work)


def _lower_priority() -> None:
    """Outside Linux this would slow the whole process, not one thread."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(10)
