"""The facade. It wires the parts together and holds no logic of its own."""

import asyncio
import copy
import re
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Self

from memory_plugin.background import PeriodicTask
from memory_plugin.erasure.eraser import Eraser
from memory_plugin.history import History
from memory_plugin.intake.controls import Controls
from memory_plugin.intake.events import ChatEvents
from memory_plugin.intake.knowledge import Knowledge
from memory_plugin.intake.message import BotReply, Message
from memory_plugin.intake.spam.blocks import Blocks
from memory_plugin.learning.learner import Learner, Learnt
from memory_plugin.learning.planning import plan_searches
from memory_plugin.model import limits, metrics
from memory_plugin.model.errors import InputError
from memory_plugin.model.faults import log_and_continue
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import SPOKEN, Item, Receipt
from memory_plugin.model.limits import checked_text
from memory_plugin.model.privacy import Reader
from memory_plugin.model.settings import AGENT_NAME, Settings
from memory_plugin.model.stats import Stats
from memory_plugin.providers.embedders import Embedder
from memory_plugin.providers.models import Model
from memory_plugin.recall import Hit, MemoryContext, Quote, Recaller
from memory_plugin.recall.browsing import Browser
from memory_plugin.runtime import Runtime
from memory_plugin.storage import accounts
from memory_plugin.storage.maintenance import counting

_CONTEXT_TIMEOUT = 15  # seconds; the first one may wait for the embedder to load


class Memory:
    """One agent's memory. It opens at its first use; close it, or use it in `async with`.

    With `background=False` nothing is indexed, learnt or expired unless a call asks for it, which suits a
    short script beside a running bot. `clock` is for replays and tests.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        embedder: Embedder | None = None,
        model: Model | None = None,
        background: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.settings = settings or Settings()
        self._runtime = Runtime(self.settings, clock, background, embedder)
        self._model = model
        self._runtime.periodic_tasks.append(PeriodicTask("Learning", self._learn_what_is_due, every=5))
        self.store = self._runtime.store
        self.before_close = self._runtime.before_close  # where an adapter ends its own background work
        self._agents: dict[str, Memory] = {}
        self._accounts: dict[tuple[str, str, str], asyncio.Task[str]] = {}
        self._become(self.settings.agent_id)

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> None:
        """Open the store now, so that one which cannot be used is reported at start-up."""
        await self.store.db.open()
        self._runtime.start()

    async def close(self) -> None:
        """Commit what is queued and release the store, for every agent. A later call opens it again."""
        await self._runtime.close()

    def agent(self, agent_id: str) -> Memory:
        """Another agent's memory, on the same store and embedder."""
        if agent_id not in self._agents:
            if not re.fullmatch(AGENT_NAME, agent_id):
                raise InputError("agent_id must be 1 to 128 letters, digits and . : @ _ -")
            copy.copy(self)._become(agent_id)
        return self._agents[agent_id]

    async def for_account(self, platform: str, account_id: str) -> Memory:
        """This agent for the first bot account on each platform, and an agent of its own for any other."""
        key = self.agent_id, platform, str(account_id)
        asked = self._accounts.get(key)
        if asked is None or (asked.done() and (asked.cancelled() or asked.exception())):
            asked = self._accounts[key] = asyncio.create_task(self.store.db.write(accounts.agent_of, *key))
        return self.agent(asked.result() if asked.done() else await asyncio.shield(asked))

    async def record(
        self,
        identity: PlatformIdentity,
        text: str,
        *,
        message_id: str | None = None,
        sent_at: datetime | None = None,
        reply_to: str | None = None,
        **particulars: Any,
    ) -> Receipt:
        """Store a message, once for each `message_id`. It can be found by its words when this returns.

        `particulars` are the other fields of `intake.message.Message`, such as `edited_at` and `expires_at`.
        """
        message = Message(
            identity=identity,
            text=text,
            message_id=message_id,
            sent_at=sent_at,
            reply_to=reply_to,
            **particulars,
        )
        self._runtime.start()
        with metrics.timed("record"):
            return await self._runtime.recorder.record(self.agent_id, message)

    async def record_reply(
        self,
        identity: PlatformIdentity,
        text: str,
        *,
        message_id: str | None = None,
        answers: str | None = None,
        context: MemoryContext | None = None,
        **particulars: Any,
    ) -> Receipt:
        """Store what the bot said to `identity`, in answer to the message `answers`.

        The same `message_id` again replaces the text. Given its `context`, the reply is erased or hidden
        with anything that it repeats from there.
        """
        used: dict[str, Any] = (
            {"shown": context.items, "recalled": context.recalled_ids} if context is not None else {}
        )
        reply = BotReply(
            identity=identity, text=text, message_id=message_id, reply_to=answers, **used, **particulars
        )
        return await self._runtime.recorder.record(self.agent_id, reply)

    async def flush(self) -> None:
        """Return when all that was recorded is fully indexed, or by its words alone if no embedder loads."""
        await self._runtime.flush()

    def reader(self, identity: PlatformIdentity) -> Reader:
        return self.store.reader(self.agent_id, identity)

    async def search(self, identity: PlatformIdentity, query: str, limit: int = 10) -> list[Hit]:
        """The best matches among all that this person may see in this chat."""
        self._runtime.start()
        with metrics.timed("search"):
            return await self.recall.search(self.reader(identity), checked_text(query, "query"), limit=limit)

    async def context(
        self,
        identity: PlatformIdentity,
        query: str,
        *,
        budget: int = limits.BUDGET,
        message_id: str | None = None,
        quoted: Quote | None = None,
        involved_users: Sequence[str] = (),
        recent_limit: int = limits.RECENT_LIMIT,
        memory_limit: int = limits.MEMORY_LIMIT,
    ) -> MemoryContext:
        """What a reply to `query` should know, in at most `budget` characters."""
        self._runtime.start()
        with metrics.timed("context"):
            return await self.recall.context(
                identity,
                checked_text(query, "query"),
                budget=budget,
                message_id=message_id,
                quoted=quoted,
                involved_users=involved_users,
                recent_limit=recent_limit,
                memory_limit=memory_limit,
            )

    async def context_or_empty(self, identity: PlatformIdentity, query: str, **options: Any) -> MemoryContext:
        """`context`, or after a fault an empty one that is marked as degraded."""
        context = await log_and_continue(
            "Recall", self.context(identity, query, **options), timeout=_CONTEXT_TIMEOUT
        )
        return MemoryContext.after_fault(identity, query) if context is None else context

    async def preload(self, identity: PlatformIdentity, budget: int = 50_000) -> MemoryContext:
        """The chat's most useful learnt items, as a prompt prefix that stays the same until they change."""
        return await self.recall.preload(identity, budget=budget)

    async def react(self, identity: PlatformIdentity, message_id: str, emojis: Sequence[str]) -> int:
        """All of this person's reactions to a reply of the bot's. They move the usefulness of what it used."""
        return await self.recall.react(identity, message_id, emojis)

    async def report(self, identity: PlatformIdentity, context: MemoryContext, *, success: bool) -> int:
        """Whether the handler that got `context` succeeded."""
        return await self.recall.report(identity, context, success=success)

    async def rate(
        self,
        identity: PlatformIdentity,
        rating: int,
        *,
        message_id: str | None = None,
        item_id: int | None = None,
    ) -> int:
        """Rate a reply or an item from 1 to 5."""
        return await self.recall.rate(identity, rating, message_id=message_id, item_id=item_id)

    async def remember(
        self,
        identity: PlatformIdentity,
        text: str,
        *,
        category: str | None = None,
        shareable: bool = False,
        expires_at: datetime | None = None,
    ) -> Item:
        """Store a fact about this person in this chat. It needs no model."""
        self._runtime.start()
        return await self.learning.remember(
            identity, text, category=category, shareable=shareable, expires_at=expires_at
        )

    async def set_sharing(self, identity: PlatformIdentity, shares: bool) -> None:
        """Whether this person's shareable DM items follow them into groups."""
        await self.controls.set_sharing(identity, shares)

    async def learn(self) -> Learnt:
        """Work off what is pending now. What a failing model could not learn from stays pending."""
        await self.flush()
        return await self.learning.learn()

    async def forget(self, identity: PlatformIdentity, *, everywhere: bool = False) -> int:
        """Erase this person in this chat, or in all chats, and return how many items went."""
        await self._runtime.recorder.drain()
        return await (
            self.erase.person_everywhere(identity.person) if everywhere else self.erase.person(identity)
        )

    async def stats(self) -> Stats:
        counts = await self.store.db.read(counting.count, self.agent_id)
        return Stats(
            agent=self.agent_id,
            messages=sum(counts.by_kind[kind] for kind in SPOKEN),
            embedder_fault=self.store.embeddings.fault,
            **counts._asdict(),
            **await self.learning.stats(),
        )

    def _become(self, agent_id: str) -> None:
        self.agent_id = agent_id
        self.controls = Controls(self.store, agent_id)
        self.events = ChatEvents(self.store, agent_id)
        self.spam = Blocks(self.store, agent_id)
        self.history = History(self.store, agent_id)
        self.knowledge = Knowledge(self.store, agent_id)
        self.erase = Eraser(self.store, agent_id)
        self.learning = Learner(self.store, agent_id, self._model)
        self.recall = Recaller(self.store, agent_id, partial(plan_searches, self.learning.model))
        self.browse = Browser(self.store, agent_id)
        self._agents[agent_id] = self

    async def _learn_what_is_due(self) -> None:
        for agent_id in await self._runtime.agents():
            await self.agent(agent_id).learning.tick()
