"""The one learning loop of a `Memory`: the batches and jobs that are due, for all its agents, a few at once."""

import asyncio
from collections import Counter, defaultdict, deque
from contextlib import suppress

from memory_plugin.learning import batches, extraction, history
from memory_plugin.learning.claims import claim
from memory_plugin.learning.extraction import Learnt
from memory_plugin.learning.jobs import summaries
from memory_plugin.learning.jobs.schedule import Schedule
from memory_plugin.learning.model import LanguageModel, ModelUnavailable, Provider
from memory_plugin.model.faults import log_and_continue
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

    async def tick(self) -> None:
        """Do all that is due, and what becomes due meanwhile. Call it every few seconds."""
        running: dict[asyncio.Task[None], Backlog | None] = {}
        turns = Counter[str | int]()  # by agent and by chat
        jobs_ran = False
        try:
            while True:
                await self.end_plans()
                if None not in running.values() and not 0 < self._jobs_at - self.store.clock() <= _JOBS_EVERY:
                    self._jobs_at, jobs_ran = self.store.clock() + _JOBS_EVERY, True
                    running[asyncio.create_task(log_and_continue("The jobs", self._jobs(), timeout=None))] = (
                        None
                    )
                busy = {each.chat_id for each in running.values() if each}
                waiting = defaultdict[str, deque[Backlog]](deque)
                for each in sorted(await self._backlogs(), key=lambda each: turns[each.chat_id]):
                    if each.chat_id not in busy:
                        waiting[each.agent].append(each)
                while any(waiting.values()) and len(busy) < self.provider.calls_at_once:
                    # The agent that has had the fewest turns, and of its chats the same.
                    agent = min(filter(waiting.get, waiting), key=turns.__getitem__)
                    if plan := await self._plan(chosen := waiting[agent].popleft()):
                        turns.update([agent, chosen.chat_id])
                        busy.add(chosen.chat_id)
                        running[asyncio.create_task(self._turn(chosen, *plan))] = chosen
                if not running and not jobs_ran:
                    return
                if not running:  # once more, for the chats that a job had claimed
                    soon, jobs_ran = self.store.clock() + _LOOK_EVERY, False
                    self._not_due = {each: until for each, until in self._not_due.items() if until > soon}
                    continue
                done, _ = await asyncio.wait(
                    running, timeout=_LOOK_EVERY, return_when=asyncio.FIRST_COMPLETED
                )
                for task in done:
                    del running[task]
        finally:
            await asyncio.gather(*(task for task in running if task.cancel()), return_exceptions=True)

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

    async def _plan(self, waiting: Backlog) -> tuple[Chat, list[int]] | None:
        db, needs_vectors = self.store.db, self.store.embeddings.fault is None
        chat = await db.read(chats.by_id, waiting.chat_id)
        plan = await db.read(batches.next_if_due, chat, needs_vectors=needs_vectors)
        if not plan.ids:
            self._not_due[waiting] = plan.look_again_at
        return (chat, plan.ids) if plan.ids else None

    async def _turn(self, waiting: Backlog, chat: Chat, ids: list[int]) -> None:
        pause = await log_and_continue("Learning", self._one_batch(chat, ids), timeout=None)
        self._not_due[waiting] = self.store.clock() + (_PAUSE if pause is None else pause)

    async def _one_batch(self, chat: Chat, ids: list[int]) -> float:
        """Returns for how many seconds to leave the chat alone."""
        model = LanguageModel(self.provider, chat.agent)
        async with claim(self.store.db, f"chat:{chat.id}", wait=False) as is_ours:
            if not is_ours:
                return _LOOK_EVERY
            try:
                with suppress(ModelError):  # the batch has been set back
                    await extraction.extract(self.store, model, chat, ids, set())
                    await self._summarise(model, chat, most=3)
            except ModelUnavailable:
                self._paused_until = self.store.clock() + _PAUSE
        return 0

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

    async def _jobs(self) -> None:
        for agent in await self.store.db.read(chats.agents):
            next_at = await Schedule(self.store, LanguageModel(self.provider, agent), agent).run_due()
            self._jobs_at = min(self._jobs_at, max(next_at, self.store.clock() + _LOOK_EVERY))
