"""The embedder for async code: loaded in the background, run in threads, and never a reason to fail a read."""

import asyncio
import os
import re
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from memory_plugin.model import metrics
from memory_plugin.model.errors import EmbedderError, describe
from memory_plugin.providers import embedders
from memory_plugin.providers.embedders import Embedder
from memory_plugin.providers.vectors import Vector

_MAX_CHARACTERS = 2000
_LOAD_TIMEOUT = 10  # seconds from the start of loading for which a query waits, before it goes by words
_QUERY_TIMEOUT = 5
_RETRY_AFTER = 60
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_LATIN = re.compile(r"[A-Za-z\u00c0-\u024f\u1e00-\u1eff]+")


def _give_way() -> None:
    """Let the bot's other threads go first. Outside Linux this would slow the whole process."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(10)


# Apart, so that a query never waits behind a backlog.
_QUERY_THREADS = ThreadPoolExecutor(4, "memory-query")
_BULK_THREADS = ThreadPoolExecutor(8, "memory-embed", initializer=_give_way)


class Embeddings:
    def __init__(self, name: str, own: Embedder | None = None) -> None:
        embedders.check_installed(name)
        self.name, self._own = type(own).__qualname__ if own else name, own
        self.fault: str | None = None
        self._loading: Future[Embedder | None] | None = None
        self._deadline = self._retry_at = 0.0

    async def model(self) -> Embedder | None:
        """The embedder, once loaded; None if that failed."""
        loading = self.start_loading()
        return loading.result() if loading.done() else await asyncio.shield(asyncio.wrap_future(loading))

    def start_loading(self) -> Future[Embedder | None]:
        if self._loading is None:
            self._deadline = time.monotonic() + _LOAD_TIMEOUT
        elif not (
            self._loading.done() and self._loading.result() is None and time.monotonic() > self._retry_at
        ):
            return self._loading
        self._loading = Future()
        # A daemon, so that a download which hangs does not keep the process alive.
        threading.Thread(target=self._load, args=(self._loading,), name="memory-load", daemon=True).start()
        return self._loading

    async def settle(self) -> None:
        """Let a load that is under way end, within reason: native code dislikes an exit in its midst."""
        if self._loading is not None:
            await self._loaded_in_time()

    async def query(self, text: str) -> Vector | None:
        """None where the embedder cannot read the text, is not loaded yet, or fails."""
        model = await self._loaded_in_time()
        if model is None or not reads(model, text):
            return None
        try:
            async with asyncio.timeout(_QUERY_TIMEOUT):
                run = asyncio.get_running_loop().run_in_executor
                vector: Vector = (await run(_QUERY_THREADS, model.embed, [text[:_MAX_CHARACTERS]]))[0]
        except Exception as error:
            self._note(error)
            return None
        return vector

    async def embed(
        self, texts: Sequence[str], authors: Sequence[str | None] | None = None, *, hurry: bool = False
    ) -> Vector:
        """A unit row for each text, or a zero row where it cannot be read. Raises `EmbedderError`.

        In a busy process a thread spends much of its time waiting for the GIL, so `hurry` takes twice as many.
        """
        if (model := await self.model()) is None:
            raise EmbedderError(self.fault)
        names = authors or [None] * len(texts)
        readable = [index for index, text in enumerate(texts) if reads(model, text)]
        readable.sort(key=lambda index: len(texts[index]))  # so that the shares below are of one size
        threads = model.threads * (2 if hurry and model.threads > 1 else 1)
        shares = [share for first in range(threads) if (share := readable[first::threads])]

        def embed_share(share: list[int]) -> Vector:
            said = (f"{names[index]}: {texts[index]}" if names[index] else texts[index] for index in share)
            return model.embed([text[:_MAX_CHARACTERS] for text in said])

        run = asyncio.get_running_loop().run_in_executor
        try:
            parts = await asyncio.gather(*(run(_BULK_THREADS, embed_share, share) for share in shares))
        except Exception as error:
            self._note(error)
            raise EmbedderError(f"The embedder {self.name} failed: {self.fault}") from None
        self.fault = None
        matrix = np.zeros((len(texts), parts[0].shape[1] if parts else 0), np.float32)
        for share, part in zip(shares, parts, strict=True):
            matrix[share] = part
        return matrix

    async def _loaded_in_time(self) -> Embedder | None:
        loading = self.start_loading()
        if not loading.done():
            with suppress(TimeoutError):
                await asyncio.wait_for(self.model(), self._deadline - time.monotonic())
        return loading.result() if loading.done() else None

    def _load(self, loading: Future[Embedder | None]) -> None:
        try:
            loading.set_result(self._own or embedders.load(self.name))
            self.fault = None
        except EmbedderError as error:
            self._retry_at = time.monotonic() + _RETRY_AFTER
            self._note(error)
            loading.set_result(None)

    def _note(self, error: Exception) -> None:
        self.fault = describe(error)
        metrics.report_fault("Embedding", error)


def reads(model: Embedder, text: str) -> bool:
    """Whether a vector of this text means anything."""
    letters = _NOT_LETTERS.sub("", text[:_MAX_CHARACTERS])
    if not model.latin_only or letters.isascii():
        return bool(letters)
    return len(_LATIN.sub("", letters)) * 2 < len(letters)
