"""One agent's learning: its backlog, its jobs, and what they have cost."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from memory_plugin.intake import indexing
from memory_plugin.learning import by_hand, extraction, pacing
from memory_plugin.learning.checks import sharing
from memory_plugin.learning.claims import claim
from memory_plugin.learning.estimate import Estimate, estimate
from memory_plugin.learning.jobs import summaries
from memory_plugin.learning.jobs.schedule import Schedule
from memory_plugin.learning.model import LanguageModel, ModelFault, ModelUnavailable
from memory_plugin.model.errors import EmbedderError
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Chat, Item
from memory_plugin.providers.models import Model
from memory_plugin.storage import backlog, chats, spending
from memory_plugin.storage.backlog import Backlog
from memory_plugin.storage.deriving import SourcesChangedError
from memory_plugin.store import Store

_ROUNDS = 10  # batches of one chat in a tick, so that a long backlog leaves the jobs their turn


class Learnt(NamedTuple):
    processed: int = 0  # messages
    created: int = 0  # facts and memories


class Learner:
    def __init__(self, store: Store, agent: str, own_model: Model | None = None) -> None:
        self._store, self._agent = store, agent
        self.model = LanguageModel(store, agent)
        self._schedule = Schedule(store, self.model, agent)
        self._not_due: dict[Backlog, float] = {}  # until when, unless the backlog changes

    async def learn(self, chat_key: str | None = None) -> Learnt:
        """Work off what is pending now, due or not. What the model fails on is tried once, and stays pending."""
        done: list[Learnt] = []
        if self.model.is_ready:
            with suppress(EmbedderError):
                await indexing.catch_up(self._store)  # which ends the spam check
            with suppress(ModelUnavailable):
                for waiting in await self._store.db.read(
                    backlog.backlogs, self._agent, await self._moved(chat_key)
                ):
                    await self._work_off(waiting, done)
            with suppress(EmbedderError):
                await indexing.catch_up(self._store)  # so that what was learnt is found by meaning too
        return Learnt(*map(sum, zip(*done, strict=True)))

    async def tick(self) -> None:
        """Do the batches and jobs that are due, each chat in turn. Call it every few seconds."""
        with suppress(ModelUnavailable):
            for _ in range(_ROUNDS):
                if not self.model.is_ready or not await self._round():
                    break
        await self._schedule.run_due()

    async def remember(
        self,
        identity: PlatformIdentity,
        text: str,
        *,
        category: str | None,
        shareable: bool,
        expires_at: datetime | None,
    ) -> Item:
        draft = await asyncio.to_thread(by_hand.draft_of, identity, text, category, expires_at)
        if shareable and not identity.is_group:
            draft = replace(
                draft, shareable=await sharing.may_share(self._store.embeddings, draft.text, identity.name)
            )
        item = await self._store.db.write(by_hand.store, self._store.settings, self._agent, identity, draft)
        self._store.written.set()
        return item

    async def run_job(self, name: str, chat_key: str | None = None) -> dict[str, Any]:
        """Returns counts of what it did, and `error` if something is left for the next run."""
        return await self._schedule.run(name, chat_key)

    async def job_stats(self) -> dict[str, dict[str, Any]]:
        """For each job: `runs`, `last_run` (seconds since the epoch), `last_error` and `last_result`."""
        return await self._store.db.read(self._schedule.stats)

    async def stats(self) -> dict[str, Any]:
        """The fields of `Stats` that learning knows."""
        totals = await self._store.db.read(spending.totals, self._agent)
        spent = {f"llm_{name}": totals[name] for name in ("calls", "tokens", "cost", "faults")}
        return {
            **spent,
            "llm_dropped_notes": totals["dropped"],
            "last_llm_fault": totals["last_fault"],
            "jobs": await self.job_stats(),
        }

    async def estimate_held(self, chat_key: str | None = None) -> Estimate:
        return await estimate(self._store, self.model, self._agent, await self._moved(chat_key))

    async def release_held(self, chat_key: str | None = None) -> int:
        """Let the model see imported history. Returns how many messages are now pending."""
        return await self._store.db.write(backlog.release, self._agent, await self._moved(chat_key))

    async def _moved(self, chat_key: str | None) -> str | None:
        chat = await self._store.db.read(chats.find, self._agent, chat_key) if chat_key else None
        return chat.key if chat else chat_key

    async def _work_off(self, waiting: Backlog, done: list[Learnt]) -> None:
        db, tried = self._store.db, set[int]()
        chat = await db.read(chats.by_id, waiting.chat_id)
        async with claim(db, f"chat:{chat.id}", wait=True):
            while ids := await db.read(extraction.plan_now, chat, waiting.newest_id, tried):
                try:
                    done.append(Learnt(*await extraction.extract(self._store, self.model, chat, ids, tried)))
                except ModelFault as fault:
                    if not fault.input_may_be_at_fault:
                        return
            if not tried:
                await self._summarise(chat, most=waiting.messages + 1)

    async def _round(self) -> bool:
        """One batch from each chat that has one due. Returns whether any had."""
        now, backlogs = self._store.clock(), await self._store.db.read(backlog.backlogs, self._agent)
        self._not_due = {
            each: until
            for each in backlogs
            if now < (until := self._not_due.get(each, 0)) <= now + pacing.LAST_RETRY
        }
        return any([await self._turn(each) for each in backlogs if each not in self._not_due])

    async def _turn(self, waiting: Backlog) -> bool:
        db, needs_vectors = self._store.db, self._store.embeddings.fault is None
        chat = await db.read(chats.by_id, waiting.chat_id)
        plan = await db.read(extraction.plan_if_due, chat, needs_vectors=needs_vectors)
        if not plan.ids:
            self._not_due[waiting] = plan.look_again_at
            return False
        async with claim(db, f"chat:{chat.id}", wait=False) as is_ours:
            if not is_ours:
                return False
            with suppress(ModelFault):
                await extraction.extract(self._store, self.model, chat, plan.ids, set())
                await self._summarise(chat, most=3)
        return True

    async def _summarise(self, chat: Chat, most: int) -> None:
        """The hourly job takes up what is left."""
        with suppress(ModelFault, ModelUnavailable, SourcesChangedError):
            for _ in range(most):
                if not await summaries.roll_up(self._store, self.model, chat):
                    break
