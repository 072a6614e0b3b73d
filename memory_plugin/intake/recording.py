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
    number: int
    agent: str
    message: Message
    receipt: asyncio.Future[Receipt]


class Recorder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._queues: dict[tuple[str, str], deque[_Waiting]] = {}
        self._committing: asyncio.Task[None] | None = None
        self._batch: list[_Waiting] = []
        self._numbered = 0

    async def record(self, agent: str, message: Message) -> Receipt:
        """Messages of a chat are stored in the order of the calls. A cancelled call still stores its own."""
        if (chat := message.identity.chat) is None:
            return Receipt(False, refusal=Refusal.NO_CHAT)
        queue = self._queues.setdefault((agent, chat), deque())
        if len(queue) >= MAX_WAITING:
            raise LimitError(f"{MAX_WAITING:,} messages of this chat are waiting to be stored; slow down")
        self._numbered += 1
        queue.append(
            waiting := _Waiting(self._numbered, agent, message, asyncio.get_running_loop().create_future())
        )
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_all())
        return await waiting.receipt

    @property
    def waiting(self) -> int:
        return sum(map(len, self._queues.values()))

    async def drain(self) -> None:
        """Wait for the messages that are queued now, though more may keep coming."""
        last = self._numbered
        while self._committing and not self._committing.done():
            oldest = [*self._batch, *(queue[0] for queue in self._queues.values())]
            if all(each.number > last for each in oldest):
                return
            await asyncio.wait([self._committing], timeout=0.01)

    async def _commit_all(self) -> None:
        while batch := self._next_batch():
            self._batch = batch
            while batch:
                await self._commit(batch)
            self._store.written.set()

    async def _commit(self, batch: list[_Waiting]) -> None:
        """Takes what it has settled out of `batch`. A message that raises fails alone, and the rest stay."""
        failed: list[_Waiting] = []

        def admit_all(tx: Transaction) -> list[Receipt]:
            receipts = []
            for each in batch:
                failed[:] = [each]
                receipts.append(admission.admit(tx, self._store.settings, each.agent, each.message))
            failed.clear()
            return receipts

        try:
            receipts = await self._store.db.write(admit_all)
        except Exception as error:
            for each in failed or list(batch):
                batch.remove(each)
                if not each.receipt.done():
                    each.receipt.set_exception(error)
            return
        for each, receipt in zip(batch, receipts, strict=True):
            if not each.receipt.done():
                each.receipt.set_result(receipt)
        batch.clear()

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
