"""The facade for a person in a chat. It wires the parts together, and notes what each read showed."""

import asyncio
import copy
import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Self

from memory_plugin.erasure.eraser import Eraser
from memory_plugin.history import History
from memory_plugin.intake.controls import Controls
from memory_plugin.intake.events import ChatEvents
from memory_plugin.intake.files import UnreadFiles
from memory_plugin.intake.knowledge import Knowledge
from memory_plugin.intake.message import BotReply, Message
from memory_plugin.intake.reads import Reads, current_reads
from memory_plugin.intake.spam.blocks import Blocks
from memory_plugin.learning.extraction import Learnt
from memory_plugin.learning.learner import Learner
from memory_plugin.model import limits, metrics
from memory_plugin.model.digest import Digest
from memory_plugin.model.errors import InputError
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import SPOKEN, Item, Kind, Receipt
from memory_plugin.model.limits import checked_text
from memory_plugin.model.privacy import Reader
from memory_plugin.model.settings import AGENT_NAME, Settings
from memory_plugin.model.stats import Stats
from memory_plugin.providers.embedders import Embedder
from memory_plugin.providers.models import Model
from memory_plugin.recall import Expert, Hit, MemoryContext, Quote, Recaller
from memory_plugin.recall.browsing import Browser
from memory_plugin.recall.feedback import Feedback
from memory_plugin.runtime import Runtime
from memory_plugin.storage import accounts
from memory_plugin.storage.maintenance import counting
from memory_plugin.tools import MemoryTools

# The adapters' flow reaches what lies below through this module.
__all__ = ["Memory", "MemoryContext", "MemoryTools", "Message", "Quote", "Reads", "current_reads"]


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
        self._runtime = Runtime(self.settings, clock, background, embedder, model)
        self.store = self._runtime.store
        self._feedback = Feedback(self.store)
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

    def before_close(self, wind_down: Callable[[], Awaitable[None]]) -> None:
        """Have every `close` first await this, as an adapter does to end its own background work."""
        self._runtime.before_close.append(wind_down)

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
        quoted_user_id: str | None = None,
        edited_at: datetime | None = None,
        expires_at: datetime | None = None,
        secondhand: bool = False,
        confined: bool = False,
        spam_exempt: bool = False,
    ) -> Receipt:
        """Store a message, once for each `message_id`. It can be found by its words when this returns.

        The keywords are explained at the fields of `Message`.
        """
        return await self.record_message(
            Message(
                identity=identity,
                text=text,
                message_id=message_id,
                sent_at=sent_at,
                reply_to=reply_to,
                quoted_user_id=quoted_user_id,
                edited_at=edited_at,
                expires_at=expires_at,
                secondhand=secondhand,
                confined=confined,
                spam_exempt=spam_exempt,
                by_owner=True,
            )
        )

    async def record_message(self, message: Message) -> Receipt:
        """`record`, for an adapter that has the message as one object."""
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
        sent_at: datetime | None = None,
        edited_at: datetime | None = None,
        expires_at: datetime | None = None,
        confined: bool = False,
    ) -> Receipt:
        """Store what the bot said to `identity`, in answer to the message `answers`.

        The same `message_id` again replaces the text. An erasure reaches the reply through what it was shown:
        its `context` and its handler's reads or else, outside a handler, this process's latest reads in the chat.
        """
        reply = BotReply(
            identity=identity,
            text=text,
            message_id=message_id,
            reply_to=answers,
            sent_at=sent_at,
            edited_at=edited_at,
            expires_at=expires_at,
            confined=confined,
        )
        given = None if context is None else _reads_of(context)
        reply.reads = self._runtime.reads.behind_reply(self.agent_id, identity.chat, reply.reply_to, given)
        return await self.record_message(reply)

    def last_reader(self, chat: PlatformIdentity, answers: str | None = None) -> PlatformIdentity | None:
        """For an adapter: whom memory was read for at the message `answers`, or else lately in this chat."""
        return self._runtime.reads.awaiting_reply(self.agent_id, chat.chat, answers)

    async def flush(self) -> None:
        """Return when all that was recorded is fully indexed, or by its words alone if no embedder loads."""
        await self._runtime.flush()

    def reader(self, identity: PlatformIdentity) -> Reader:
        return self.store.reader(self.agent_id, identity)

    async def search(
        self,
        identity: PlatformIdentity,
        query: str,
        limit: int = 10,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        author: str | None = None,
        kinds: Collection[Kind | str] | None = None,
    ) -> list[Hit]:
        """The best matches among all that this person may see in this chat, and that passes the filters."""
        self._runtime.start()
        with metrics.timed("search"):
            hits = await self.recall.search(
                self.reader(identity),
                checked_text(query, "query"),
                limit=limit,
                since=since,
                until=until,
                author=author,
                kinds=kinds,
            )
        self._note_found(identity, (hit.item for hit in hits))
        return hits

    async def messages(
        self,
        identity: PlatformIdentity,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        author: str | None = None,
        thread_id: str | None = None,
        limit: int = 100,
    ) -> list[Item]:
        """The log as this person may see it here, oldest first. Of more than `limit`, the newest."""
        found = await self.recall.messages(
            self.reader(identity), since=since, until=until, author=author, thread_id=thread_id, limit=limit
        )
        self._note_found(identity, found)
        return found

    async def facts(self, identity: PlatformIdentity, about: str | None = None) -> list[Item]:
        """What is known of a person, by default this one, as far as they may see it here."""
        self._note_found(identity, found := await self.recall.facts(self.reader(identity), about))
        return found

    async def who_knows(self, identity: PlatformIdentity, topic: str, *, limit: int = 5) -> list[Expert]:
        """The people of this chat who have shown that they know about a topic, best first."""
        self._runtime.start()
        experts = await self.recall.who_knows(
            self.reader(identity), checked_text(topic, "topic"), limit=limit
        )
        self._note_found(identity, (item for expert in experts for item in expert.evidence))
        return experts

    async def digest(
        self, identity: PlatformIdentity, *, since: datetime | None = None, language: str | None = None
    ) -> Digest:
        """What happened in this chat since a time, by default since this person last spoke."""
        digest = await self.learning.digest(identity, since=since, language=language)
        self._note_found(identity, digest.read)
        return digest

    def tools(self, identity: PlatformIdentity, *, message_id: str | None = None) -> MemoryTools:
        """Tools for the bot's model, bound to this person in this chat, and to the message being answered."""
        remember = partial(self.remember, identity, message_id=message_id)
        return MemoryTools(self.recall, self.reader(identity), remember, partial(self._note_found, identity))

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
            context = await self.recall.context(
                identity,
                checked_text(query, "query"),
                budget=budget,
                message_id=message_id,
                quoted=quoted,
                involved_users=involved_users,
                recent_limit=recent_limit,
                memory_limit=memory_limit,
            )
        self._runtime.reads.note(self.agent_id, identity, _reads_of(context, message_id))
        return context

    async def preload(self, identity: PlatformIdentity, budget: int = 50_000) -> MemoryContext:
        """The chat's most useful learnt items, as a prompt prefix that stays the same until they change."""
        context = await self.recall.preload(identity, budget=budget)
        self._runtime.reads.note(self.agent_id, identity, Reads().add(context.items))
        return context

    async def react(self, identity: PlatformIdentity, message_id: str, emojis: Sequence[str]) -> int:
        """All of this person's reactions to a reply of the bot's. They move the usefulness of what it used."""
        return await self._feedback.react(self.reader(identity), message_id, emojis)

    async def report(self, identity: PlatformIdentity, context: MemoryContext, *, success: bool) -> int:
        """Whether the handler that got `context` succeeded."""
        return await self._feedback.report(self.reader(identity), context, success=success)

    async def rate(
        self,
        identity: PlatformIdentity,
        rating: int,
        *,
        message_id: str | None = None,
        item_id: int | None = None,
    ) -> int:
        """Rate a reply or an item from 1 to 5."""
        return await self._feedback.rate(self.reader(identity), rating, message_id, item_id)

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
    ) -> Item:
        """Store a fact about this person in this chat. It needs no model.

        `replaces` is the id of a fact that it outdates. It is erased with the message `message_id`.
        """
        self._runtime.start()
        await self._runtime.recorder.drain()
        reads = current_reads.get()
        return await self.learning.remember(
            identity,
            text,
            category=category,
            shareable=shareable,
            expires_at=expires_at,
            replaces=replaces,
            message_id=message_id,
            shown=list(reads.items.values()) if reads and reads.is_open else (),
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

    def _note_found(self, identity: PlatformIdentity, items: Iterable[Item]) -> None:
        ids = list((read := Reads().add(items)).items)
        self._runtime.reads.note(self.agent_id, identity, read.add((), ids, ids))

    def _become(self, agent_id: str) -> None:
        self.agent_id = agent_id
        self.controls = Controls(self.store, agent_id)
        self.events = ChatEvents(self.store, agent_id)
        self.unread_files = UnreadFiles(self.store, agent_id)
        self.spam = Blocks(self.store, agent_id)
        self.history = History(self.store, agent_id)
        self.knowledge = Knowledge(self.store, agent_id)
        self.erase = Eraser(self.store, agent_id, self._runtime.recorder.drain)
        self.learning = Learner(self._runtime.learning, agent_id)
        self.recall = Recaller(self.store, agent_id, self.learning.model.plan_searches)
        self.browse = Browser(self.store, agent_id)
        self._agents[agent_id] = self


def _reads_of(context: MemoryContext, message_id: str | None = None) -> Reads:
    reads = Reads([] if message_id is None else [str(message_id)], asked=context.query)
    return reads.add(context.items, (hit.item.id for hit in context.hits), context.recalled_ids)
