"""One agent's learning, as the facades use it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from memory_plugin.intake import indexing
from memory_plugin.learning import by_hand, digest, media
from memory_plugin.learning.estimate import Estimate, estimate
from memory_plugin.learning.extraction import Learnt
from memory_plugin.learning.jobs.schedule import Schedule
from memory_plugin.learning.loop import LearningLoop
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import Summary
from memory_plugin.model.digest import Digest
from memory_plugin.model.errors import EmbedderError
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Item
from memory_plugin.storage import backlog, chats, spending


class Learner:
    def __init__(self, loop: LearningLoop, agent: str) -> None:
        self._loop, self._store, self._agent = loop, loop.store, agent
        self.model = LanguageModel(loop.provider, agent)
        self.has_model, self.model_name = loop.provider.model is not None, loop.provider.name
        self._schedule = Schedule(loop.store, self.model, agent)

    async def learn(self, chat_key: str | None = None) -> Learnt:
        """Work off what is pending now, due or not. What the model fails on is tried once, and stays pending."""
        await self._loop.end_plans()
        if not self._loop.provider.is_ready:
            return Learnt()
        with suppress(EmbedderError):
            await indexing.catch_up(self._store)  # which ends the spam check
        learnt = await self._loop.work_off(self._agent, await self._moved(chat_key))
        with suppress(EmbedderError):
            await indexing.catch_up(self._store)  # so that what was learnt is found by meaning too
        return learnt

    async def tick(self) -> None:
        """Do the batches and jobs that are due, for every agent, as the background work would."""
        await self._loop.end_plans()
        await self._loop.run_jobs()
        await self._loop.run_batches()

    async def check_model(self) -> None:
        """Make one small call. If it fails, the error names the fix."""
        await self.model.ask(Summary, '[1] "Ann": "The demo is on Monday."')

    async def remember(
        self,
        identity: PlatformIdentity,
        text: str,
        *,
        category: str | None = None,
        shareable: bool = False,
        expires_at: datetime | None = None,
        replaces: int | None = None,
        message_id: str | None = None,
        shown: Sequence[Item] = (),
    ) -> Item:
        """Store a fact about this person in this chat, and make history of the note that it `replaces`.

        It is erased or expires with the message `message_id`, and with whatever it repeats of `shown`.
        """
        draft = await asyncio.to_thread(
            by_hand.fact, identity, text, category, expires_at, shareable=shareable
        )
        item = await self._store.db.write(
            by_hand.store,
            self._store.settings,
            self._store.reader(self._agent, identity),
            identity,
            draft,
            replaces=replaces,
            message_id=message_id,
            shown=shown,
        )
        self._store.written.set()
        return item

    async def add_group_note(
        self, identity: PlatformIdentity, text: str, *, expires_at: datetime | None = None
    ) -> Item:
        """Store a note that belongs to the group. The caller has checked that this person is an admin."""
        draft = await asyncio.to_thread(by_hand.group_note, identity, text, expires_at)
        reader = self._store.reader(self._agent, identity)
        item = await self._store.db.write(by_hand.store, self._store.settings, reader, identity, draft)
        self._store.written.set()
        return item

    async def group_notes(self, identity: PlatformIdentity) -> list[Item]:
        """Oldest first."""
        return await self._store.db.read(by_hand.group_notes, self._store.reader(self._agent, identity))

    async def digest(
        self, identity: PlatformIdentity, *, since: datetime | None = None, language: str | None = None
    ) -> Digest:
        """What happened in this chat since then, or since this person last spoke. Nothing is stored."""
        reader = self._store.reader(self._agent, identity)
        return await digest.write(self._store, self.model, reader, since, language)

    async def describe_media(self, data: bytes, mime_type: str, filename: str | None = None) -> str:
        """A voice note's words, or what a photo or document holds."""
        return await media.describe(self._store.settings, self.model, data, mime_type, filename)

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
