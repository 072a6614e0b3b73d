"""Records, learns and erases without pause."""

import asyncio
import functools
import inspect
import itertools
import multiprocessing
import random
import time
from contextlib import suppress

from benchmarks.crashing.ledger import MESSAGES_EACH, author_of, mark
from memory_plugin import Memory
from memory_plugin.erasure import eraser
from memory_plugin.index.chroma.index import ChromaIndex
from memory_plugin.index.indexer import Indexer
from memory_plugin.learning import extraction
from memory_plugin.model.errors import StoreError
from memory_plugin.storage.sql import migrations
from memory_plugin.testing import FakeEmbedder
from tests.support.people import context_or_empty

WORK = {
    "migrating": [(migrations, "upgrade")],
    "recording": [(Memory, "record")],
    "embedding": [(Indexer, "embed_batch")],
    "writing to Chroma": [(ChromaIndex, "_write")],
    "learning": [(extraction, "extract")],
    "erasing": [(eraser, "purge")],
}
_NUMBERS_IN_A_LIFE = 1_000_000
_BURST = 16

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([f"{__package__}.warm"])


class Bot:
    """`life` numbers its messages. `ahead` sets its clock forwards, past the claims of the lives before."""

    def __init__(self, settings, ledger, texts, life, *, ahead=0, erases=True, pause=0.1):
        self._settings, self._ledger, self._texts, self._life = settings, ledger, texts, life
        self._ahead, self._erases, self._pause = ahead, erases, pause
        self._running = processes.RawArray("i", len(WORK))
        self._leads = processes.RawValue("b")
        process = processes.Process(target=self._live, daemon=True)
        process.start()
        self._process = process

    @property
    def doing(self):
        return {work for work, running in zip(WORK, self._running, strict=True) if running}

    @property
    def leads(self):
        return bool(self._leads.value)

    async def until_doing(self, work, timeout=5):
        deadline = time.monotonic() + timeout
        while work not in self.doing and time.monotonic() < deadline and self._process.is_alive():
            await asyncio.sleep(0.001)

    def kill(self):
        """Returns what it was doing."""
        assert self._process.is_alive(), f"the bot died by itself, with {self._process.exitcode}"
        self._process.kill()
        self._process.join()
        return self.doing

    def _live(self):
        for index, functions in enumerate(WORK.values()):
            for owner, name in functions:
                setattr(owner, name, _counted(getattr(owner, name), self._running, index))
        asyncio.run(self._work())

    async def _work(self):
        memory = Memory(self._settings, clock=lambda: time.time() + self._ahead, embedder=FakeEmbedder())
        await memory.open()
        past = self._ledger.read()
        if self._erases:  # as a platform would, deliver again what may not have arrived, and some that had
            again = {*sorted(past["sent"])[-_BURST:], *sorted(past["erased"])[-_BURST:]}
            await record(memory, self._ledger, self._texts, again | past["sent"] - past["acknowledged"])
        loops = [self._keep_recording(memory), self._keep_learning(memory)]
        if self._erases:
            loops.append(self._keep_erasing(memory, sorted(past["acknowledged"] - past["erasing"])))
        await asyncio.gather(*loops)

    async def _keep_recording(self, memory):
        for first in itertools.count(self._life * _NUMBERS_IN_A_LIFE, _BURST):
            await record(memory, self._ledger, self._texts, range(first, first + _BURST))
            context = await context_or_empty(
                memory, author_of(first + 1), self._texts[first % len(self._texts)]
            )
            self._ledger.note("degraded" if context.degraded else "answered", first)
            self._leads.value = memory.store.leadership.held
            await asyncio.sleep(self._pause)

    async def _keep_learning(self, memory):
        while True:
            with suppress(StoreError):
                await memory.learning.learn()
            await asyncio.sleep(0.2)

    async def _keep_erasing(self, memory, kept):
        while kept:
            await asyncio.sleep(random.uniform(0, 0.5))
            number, whole_person = random.choice(kept), random.random() < 0.3
            first = number - number % MESSAGES_EACH
            numbers = range(first, first + MESSAGES_EACH) if whole_person else [number]
            self._ledger.note("erasing", *numbers)
            if whole_person:
                await memory.forget(author_of(number), everywhere=True)
            else:
                await memory.erase.message(author_of(number), str(number))
            self._ledger.note("erased", *numbers)


async def record(memory, ledger, texts, numbers):
    async def record_one(number):
        text = f"{texts[number % len(texts)]} {mark(number)}"
        with suppress(StoreError):
            await memory.record(author_of(number), text, message_id=str(number), spam_exempt=True)
            ledger.note("acknowledged", number)

    ledger.note("sent", *numbers)
    await asyncio.gather(*map(record_one, numbers))


def _counted(function, running, index):
    @functools.wraps(function)
    def blocking(*arguments, **options):
        running[index] += 1
        try:
            return function(*arguments, **options)
        finally:
            running[index] -= 1

    @functools.wraps(function)
    async def awaited(*arguments, **options):
        running[index] += 1
        try:
            return await function(*arguments, **options)
        finally:
            running[index] -= 1

    return awaited if inspect.iscoroutinefunction(function) else blocking
