"""Commits messages: all that arrive during one transaction share the next."""

import asyncio
from collections import deque
from typing import NamedTuple

from memory_plugin.intake import admission
from memory_plugin.intake.message import Message
from memory_plugin.model.errors import LimitError
from memory_plugin.model.items import Receipt, Refusal
from memory_plugin.model.limits import MAX_WAITING
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_BATCH = 128


class _Waiting(NamedTuple):
    agent: str
    message: Message
    receipt: asyncio.Future[Receipt]


class Recorder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._queues: dict[tuple[str, str], deque[_Waiting]] = {}
        self._committing: asyncio.Task[None] | None = None
        self._handled = 0

    async def record(self, agent: str, message: Message) -> Receipt:
        """Messages of a chat are stored in the order of the calls. A cancelled call still stores its own."""
        if (chat := message.identity.chat) is None:
            return Receipt(False, refusal=Refusal.NO_CHAT)
        queue = self._queues.setdefault((agent, chat), deque())
        if len(queue) >= MAX_WAITING:
            raise LimitError(f"{MAX_WAITING:,} messages of this chat are waiting to be stored; slow down")
        queue.append(waiting := _Waiting(agent, message, asyncio.get_running_loop().create_future()))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_all())
        return await waiting.receipt

    @property
    def waiting(self) -> int:
        return sum(map(len, self._queues.values()))

    async def drain(self) -> None:
        """Wait for the messages that are queued now."""
        target = self._handled + self.waiting + _BATCH
        while self._committing and not self._committing.done() and self._handled < target:
            await asyncio.wait([self._committing], timeout=0.01)

    async def _commit_all(self) -> None:
        while batch := self._next_batch():
            outcomes: list[Receipt | Exception]
            try:
                outcomes = [*await self._store.db.write(self._admit_all, batch)]
            except Exception as error:
                outcomes = [error] * len(batch)
            self._handled += len(batch)
            for waiting, outcome in zip(batch, outcomes, strict=True):
                if waiting.receipt.done():
                    continue
                if isinstance(outcome, Exception):
                    waiting.receipt.set_exception(outcome)
                else:
                    waiting.receipt.set_result(outcome)
            self._store.written.set()

    def _next_batch(self) -> list[_Waiting]:
        """One from each chat in turn, so that a flood in one delays the others by a batch at most."""
        batch: list[_Waiting] = []
        while self._queues and len(batch) < _BATCH:
            chat = next(iter(self._queues))
            queue = self._queues.pop(chat)
            batch.append(queue.popleft())
            if queue:
                self._queues[chat] = queue
        return batch

    def _admit_all(self, tx: Transaction, batch: list[_Waiting]) -> list[Receipt]:
        return [admission.admit(tx, self._store.settings, each.agent, each.message) for each in batch]
