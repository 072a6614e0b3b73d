"""Starts the learning that is due, for all agents of a `Memory`: a few batches at once, and the jobs."""

import asyncio
from collections import Counter, defaultdict, deque
from contextlib import suppress

from memory_plugin.learning import batches, extraction, history
from memory_plugin.learning.batches import Plan
from memory_plugin.learning.claims import claim
from memory_plugin.learning.extraction import Learnt
from memory_plugin.learning.jobs import summaries
from memory_plugin.learning.jobs.schedule import Schedule
from memory_plugin.learning.model import LanguageModel, ModelUnavailable, Provider
from memory_plugin.model.faults import logging_faults
from memory_plugin.model.items import Chat
from memory_plugin.providers.models import Failure, Model, ModelError
from memory_plugin.storage import backlog, chats, learnt
from memory_plugin.storage.backlog import Backlog
from memory_plugin.storage.deriving import SourcesChangedError
from memory_plugin.store import Store

_LOOK_EVERY = 5  # seconds, while calls are under way
_JOBS_EVERY = 600  # seconds between looks for new agents and their jobs
_PAUSE = 60  # seconds, for one chat after a fault of ours, and for all when no call can be made


class LearningLoop:
    def __init__(self, store: Store, own_model: Model | None = None) -> None:
        self.store, self.provider = store, Provider(store, own_model)
        self._not_due: dict[Backlog, float] = {}  # until when, unless the backlog changes
        self._seen: tuple[int, list[Backlog]] = (-1, [])  # the backlogs as of a write
        self._jobs_at = self._paused_until = 0.0

    async def run_batches(self) -> None:
        """Learn from the batches that are due, and from those that become due meanwhile."""
        running: dict[int, asyncio.Task[None]] = {}  # by chat
        turns = Counter[str | int]()  # by agent and by chat
        try:
            while True:
                waiting = defaultdict[str, deque[Backlog]](deque)
                for each in sorted(await self._backlogs(), key=lambda each: turns[each.chat_id]):
                    if each.chat_id not in running:
                        waiting[each.agent].append(each)
                while any(waiting.values()) and len(running) < self.provider.calls_at_once:
                    # The agent that has had the fewest turns, and of its chats the same.
                    chosen = waiting[min(filter(waiting.get, waiting), key=turns.__getitem__)].popleft()
                    plan = await self.store.db.read(
                        batches.next_if_due, chosen.chat_id, needs_vectors=self.store.embeddings.fault is None
                    )
                    if plan.ids:
                        turns.update([chosen.agent, chosen.chat_id])
                        running[chosen.chat_id] = asyncio.create_task(self._take_turn(chosen, plan))
                    else:
                        self._not_due[chosen] = plan.look_again_at
                if not running:
                    return
                await asyncio.wait(running.values(), timeout=_LOOK_EVERY, return_when=asyncio.FIRST_COMPLETED)
                running = {chat_id: task for chat_id, task in running.items() if not task.done()}
        finally:
            await asyncio.gather(
                *(task for task in running.values() if task.cancel()), return_exceptions=True
            )

    async def run_jobs(self) -> None:
        """Run every agent's jobs that are due."""
        clock = self.store.clock
        if 0 < self._jobs_at - clock() <= _JOBS_EVERY:
            return
        self._jobs_at = clock() + _JOBS_EVERY
        with logging_faults("The jobs"):
            for agent in await self.store.db.read(chats.agents):
                next_at = await Schedule(self.store, LanguageModel(self.provider, agent), agent).run_due()
                self._jobs_at = min(self._jobs_at, max(next_at, clock() + _LOOK_EVERY))

    async def work_off(self, agent: str, chat_key: str | None) -> Learnt:
        """All that is pending now, due or not. What the model fails on is tried once, and stays pending."""
        waiting = iter(await self.store.db.read(backlog.backlogs, agent, chat_key))
        done: list[Learnt] = []

        async def work() -> None:
            with suppress(ModelUnavailable):
                for each in waiting:
                    await self._work_off(each, done)

        workers = (work() for _ in range(self.provider.calls_at_once))
        for error in await asyncio.gather(*workers, return_exceptions=True):
            if error:
                raise error
        return Learnt(*map(sum, zip(*done, strict=True)))

    async def end_plans(self) -> None:
        """Make history of the plans whose date has passed."""
        for chat_id in await self.store.db.read(learnt.due_chats):
            await self.store.db.write(history.refresh_chat, chat_id)

    async def _backlogs(self) -> list[Backlog]:
        """Those that may have a batch due. They are read again only after a write."""
        if not self.provider.is_ready or 0 < self._paused_until - self.store.clock() <= _PAUSE:
            return []
        if (last_write := await self.store.db.read(backlog.last_write)) != self._seen[0]:
            self._seen = last_write, await self.store.db.read(backlog.backlogs)
        now, backlogs = self.store.clock(), self._seen[1]
        self._not_due = {
            each: until
            for each in backlogs
            if now < (until := self._not_due.get(each, 0)) <= now + batches.LAST_RETRY
        }
        return [each for each in backlogs if each not in self._not_due]

    async def _take_turn(self, waiting: Backlog, plan: Plan) -> None:
        """One batch, unless a job or another process is at work on the chat."""
        model, pause = LanguageModel(self.provider, waiting.agent), _PAUSE
        with logging_faults("Learning"):
            async with claim(self.store.db, f"chat:{waiting.chat_id}", wait=False) as is_ours:
                try:
                    if is_ours:
                        await extraction.extract(self.store, model, plan.chat, plan.ids, set())
                        await self._summarise(model, plan.chat, most=3)
                except ModelError:
                    pass  # the batch has been set back
                except ModelUnavailable:
                    self._paused_until = self.store.clock() + _PAUSE
            pause = 0 if is_ours else _LOOK_EVERY
        self._not_due[waiting] = self.store.clock() + pause

    async def _work_off(self, waiting: Backlog, done: list[Learnt]) -> None:
        db, model = self.store.db, LanguageModel(self.provider, waiting.agent)
        chat, tried = await db.read(chats.by_id, waiting.chat_id), set[tuple[int, ...]]()
        async with claim(db, f"chat:{chat.id}", wait=True):
            while ids := await db.read(batches.next_now, chat, waiting.newest_id, tried):
                try:
                    done.append(await extraction.extract(self.store, model, chat, ids, tried))
                except ModelError as error:
                    if error.failure is Failure.SERVICE:
                        return
            if not tried:
                await self._summarise(model, chat, most=waiting.messages + 1)

    async def _summarise(self, model: LanguageModel, chat: Chat, most: int) -> None:
        """The hourly job takes up what is left."""
        with suppress(ModelError, ModelUnavailable, SourcesChangedError):
            for _ in range(most):
                if not await summaries.roll_up(self.store, model, chat):
                    break
