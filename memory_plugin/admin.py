"""The facade for a bot's owner, under the command line, the HTTP API and the inspector.

It shows whole chats, so nothing that it returns may go into a chat or a prompt, and it checks nobody's rights.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from memory_plugin.doctor import examine
from memory_plugin.history import ImportReport, Survey, backups
from memory_plugin.history.restoring import Restored, restore
from memory_plugin.history.survey import survey
from memory_plugin.intake import indexing
from memory_plugin.learning.jobs.steps import JOBS
from memory_plugin.memory import Memory
from memory_plugin.model import privacy
from memory_plugin.model.errors import EmbedderError, InputError
from memory_plugin.model.faults import log_and_continue
from memory_plugin.model.identity import PlatformIdentity, dm_key, group_key, identity_of_chat
from memory_plugin.model.items import ALL_AGENTS, KNOWLEDGE, NOTES, Chat, Item, Kind
from memory_plugin.model.overview import (
    Answer,
    ChatActivity,
    ChatSummary,
    ChatView,
    Document,
    Fault,
    ItemView,
    Overview,
    Page,
    Person,
    PersonView,
    Shown,
)
from memory_plugin.model.privacy import Reader
from memory_plugin.storage import accounts, chats, embedding_queue, spending
from memory_plugin.storage.maintenance import counting, overview, people
from memory_plugin.storage.maintenance.encryption import encrypt
from memory_plugin.storage.maintenance.transfer import move
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction

__all__ = [
    "JOBS",
    "Admin",
    "ImportReport",
    "NotFoundError",
    "Restored",
    "Survey",
    "encrypt",
    "examine",
    "move",
    "restore",
    "survey",
]

PAGE_SIZE = 50
_CHAT_KINDS = Kind.GROUP_PROFILE, Kind.GROUP_MEMORY, Kind.TOPIC, Kind.SUMMARY
_EMBEDDER_TIMEOUT = 10  # seconds
_DM = dm_key("")


class NotFoundError(InputError):
    """The agent knows no such person, chat or item."""


class Admin:
    """The owner's view of one agent. People and chats are named by their keys."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self.agent_id = memory, memory.agent_id
        self._store, self._read = memory.store, memory.store.db.read
        self._anyone = Reader(self.agent_id, None, None, shares_by_default=memory.settings.share_by_default)

    def agent(self, agent_id: str) -> Admin:
        return Admin(self.memory.agent(agent_id))

    async def agents(self) -> list[str]:
        """All of the store's."""
        return await self._read(accounts.agents)

    async def knows(
        self, *, person: str | None = None, chat: str | None = None, item: int | None = None
    ) -> bool:
        """Whether the agent knows all that is given."""
        try:
            if person is not None:
                await self.find_person(person)
            if chat is not None:
                await self.chat_named(chat)
            if item is not None:
                await self.item(item)
        except NotFoundError:
            return False
        return True

    async def other_agents_holding(self, person: str) -> list[str]:
        """Those that an erasure through this agent does not reach, and that have something of the person."""
        reached = self.agent_id, *self.memory.settings.agents_linked_to(self.agent_id)
        others = (self.memory.agent(each) for each in await self.agents() if each not in reached)
        return [each.agent_id for each in others if await each.erase.count_person_everywhere(person)]

    async def person_named(self, typed: str) -> str:
        """The key of a person who is given by their key, their @username or a bare Telegram id."""
        if not (typed := typed.strip()).startswith("@"):
            if not _is_number(typed) and not typed.partition(":")[2]:
                raise InputError(
                    "That is no person. Write telegram:123, xmtp: and an inbox id, or @username."
                )
            return identity_of_chat(dm_key(f"telegram:{typed}" if _is_number(typed) else typed)).person
        found = await self._read(people.with_username, self.agent_id, typed[1:]) if typed[1:] else []
        if not found:
            raise NotFoundError(f"The agent {self.agent_id} has no message from that username. Give the id.")
        if len(found) > 1:  # a username can pass from one person to another
            raise InputError(
                f"That username was used by {' and '.join(each.person for each in found)}. Give the id."
            )
        return found[0].person

    async def chat_named(self, typed: str) -> Chat:
        """A chat that is given by its key or a bare Telegram id, or a DM by its person's @username."""
        key = typed.strip()
        if key.startswith("-") and _is_number(key):
            key = group_key("telegram", key)
        elif key.startswith("@") or _is_number(key):
            key = dm_key(await self.person_named(key))
        if not key.isprintable() or (chat := await self._read(chats.find, self.agent_id, key)) is None:
            raise NotFoundError(f"The agent {self.agent_id} has no chat {typed}.")
        return chat

    async def identity(self, person: str, chat: str | None = None) -> PlatformIdentity:
        """That person in that chat, or with no chat in their DM. Both may be given as an owner types them."""
        key = await self.person_named(person)
        known = (await self._read(people.named, self.agent_id, [key])).get(key, Person(key))
        in_dm = replace(identity_of_chat(dm_key(key)), name=known.name, username=known.username)
        if chat is None or chat == in_dm.chat or (home := (await self.chat_named(chat)).key) == in_dm.chat:
            return in_dm
        if not home.startswith(prefix := group_key(in_dm.platform, "")):
            raise InputError(f"{home} is neither the DM of {key} nor a group on their platform.")
        return PlatformIdentity.in_group(
            in_dm.platform, in_dm.user_id, home.removeprefix(prefix), known.name, username=known.username
        )

    async def names(self, keys: Iterable[str]) -> dict[str, str]:
        """The titles of groups, and the names of people and of their DMs, as far as they are known."""
        wanted = set(keys)

        def read(tx: Transaction) -> dict[str, str]:
            found = people.named(tx, self.agent_id, {key.removeprefix(_DM) for key in wanted})
            names = {key: name for key, each in found.items() if (name := each.name or each.username)}
            dms = {dm_key(key): name for key, name in names.items()}
            return names | dms | overview.titles(tx, self.agent_id, wanted)

        return await self._read(read)

    async def overview(self) -> Overview:
        """How the agent is doing. Unlike `Memory.stats`, it takes no longer in a large store."""
        jobs, settings = await self.memory.learning.job_stats(), self.memory.settings

        def read(tx: Transaction) -> Overview:
            total, by_day = overview.messages_by_day(tx, self.agent_id, 30)
            unembedded, unlearnt = overview.backlogs(tx)
            spent = spending.totals(tx, self.agent_id)
            faults = [
                Fault(work, cause, moment(at)) for at, work, cause in reversed(state.get(tx, "faults", []))
            ]
            faults += [Fault("The language model", spent["last_fault"])] if spent["last_fault"] else []
            faults += [
                Fault(f"The job {name}", job["last_error"], moment(job["last_run"]))
                for name, job in jobs.items()
                if job["last_error"]
            ]
            return Overview(
                messages=total,
                messages_by_day=by_day,
                unembedded=unembedded,
                unlearnt=unlearnt,
                llm_model=self.memory.learning.model_name,
                llm_calls_today=spending.calls_today(tx),
                llm_daily_calls=settings.llm_daily_calls,
                llm_calls=spent["calls"],
                llm_cost=spent["cost"],
                faults=faults,
                latest_answers=overview.latest_answers(tx, self.agent_id, 5),
            )

        return await self._read(read)

    async def chat_summaries(self) -> list[ChatSummary]:
        """Every chat with exact counts, the busiest first."""
        return await self._read(overview.chat_summaries, self.agent_id)

    async def chats(self, search: str = "", after: str | None = None) -> Page[ChatActivity]:
        """The latest to change first."""
        return await self._read(overview.active_chats, self.agent_id, search.strip(), after, PAGE_SIZE)

    async def chat(self, key: str) -> ChatView:
        chat = await self.chat_named(key)
        return await self._read(
            lambda tx: ChatView(
                chat,
                overview.count_messages(tx, chat),
                people.listing(tx, self.agent_id, chat, "", None, 20),
                overview.newest_learnt(tx, chat, _CHAT_KINDS, 12),
            )
        )

    async def log(
        self, chat: str, *, search: str = "", author: str | None = None, after: str | None = None
    ) -> Page[Item]:
        """A chat's messages, spam included, newest first. With `search`, those that have all of its words."""
        return await self._read(overview.log, await self.chat_named(chat), search, author, after, PAGE_SIZE)

    async def people(
        self, search: str = "", *, chat: str | None = None, after: str | None = None, limit: int = PAGE_SIZE
    ) -> Page[Person]:
        """In order of their keys. `search` is an id, or whole words of a name or username, in any script."""
        home = None if chat is None else await self.chat_named(chat)
        return await self._read(people.listing, self.agent_id, home, search.strip(), after, limit)

    async def find_person(self, person: str) -> Person:
        """Raises `NotFoundError` for someone who was in none of the agent's chats."""
        key = await self.person_named(person)
        if not (found := await self._read(people.named, self.agent_id, [key])):
            raise NotFoundError(f"The agent {self.agent_id} does not know {key}.")
        return found[key]

    async def person(self, person: str, after: str | None = None) -> PersonView:
        who = await self.find_person(person)

        def read(tx: Transaction) -> PersonView:
            learnt = people.learnt_about(tx, self.agent_id, who.person, after, PAGE_SIZE)
            return PersonView(
                who,
                privacy.shares(self._anyone, chats.find(tx, self.agent_id, dm_key(who.person))),
                people.memberships(tx, self.agent_id, who.person),
                Page(people.views(tx, self._anyone, learnt.entries), learnt.next),
            )

        return await self._read(read)

    async def learnt(self, kind: Kind, *, chat: str | None = None, person: str | None = None) -> list[Item]:
        """The current items of a kind in a chat, about a person, or both, in order of time."""
        return await self._read(overview.learnt_items, self.agent_id, kind, chat=chat, person=person)

    async def item(self, item_id: int) -> ItemView:
        found = await self._read(
            lambda tx: people.views(tx, self._anyone, overview.by_ids(tx, [self.agent_id], [item_id]))
        )
        if not found:
            raise NotFoundError(f"The agent {self.agent_id} has no item {item_id}.")
        return found[0]

    async def answer(self, reply: Item) -> Answer:
        """What a reply of the bot's answered, and what it was shown at the time."""
        used = reply.details.get("used", [])
        agents = self.agent_id, *self.memory.settings.agents_linked_to(self.agent_id)

        def read(tx: Transaction) -> Answer:
            asked = overview.by_ids(tx, agents, [reply.parent_id or 0])
            matched = overview.matches_of(tx, reply.id)
            edited = overview.edited_after(tx, used, reply.at.timestamp())
            shown = [
                Shown(item, item.id in matched, item.id in edited)
                for item in overview.by_ids(tx, agents, used)
            ]
            return Answer(reply, next(iter(asked), None), shown, len(used) - len(shown))

        return await self._read(read)

    async def documents(self) -> list[Document]:
        """The knowledge that the agent may be shown, newest first."""
        shared = await self._read(chats.find, ALL_AGENTS, KNOWLEDGE)
        found: dict[tuple[int, str | int], Document] = {}
        for chunk in await self.memory.knowledge.items():
            source = chunk.details.get("source")
            document = Document(source, shared is not None and chunk.chat_id == shared.id, [])
            found.setdefault((chunk.chat_id, source or chunk.id), document).chunks.append(chunk)
        return list(reversed(found.values()))

    @staticmethod
    def can_correct(item: Item) -> bool:
        """Messages are what people said, and profiles and summaries are rewritten from their sources."""
        return item.kind in NOTES and item.subject is not None and item.superseded_at is None

    async def correct(self, item_id: int, text: str) -> Item:
        """Put `text` in the place of a statement about a person. The wrong one is erased."""
        if not self.can_correct(old := (await self.item(item_id)).item):
            raise InputError(
                "Only a current statement about a person can be corrected. This item can be erased."
            )
        remember = partial(
            self.memory.learning.remember,
            await self.identity(str(old.subject), old.home),
            text,
            category=old.category if old.kind is Kind.FACT else None,
            shareable=old.shareable,
            expires_at=old.expires_at,
        )
        new = await remember()  # first, so that a text which is refused loses nothing
        if new.text == old.text == text.strip():
            return new
        await self.memory.erase.item(old.id)
        return await remember() if new.id == old.id else new  # a near copy was merged into the old one

    async def count_erasure(self, item: Item) -> int:
        """How many items `erase_item` would erase at the least: a reply that only means the same goes too."""
        return await self._store.db.write(counting.erased_with_item, self.agent_id, item.id, item.author)

    async def erase_item(self, item: Item) -> int:
        """With the messages of its author's that it cites, or the bot would still know."""
        return await self.memory.erase.item(item.id, with_evidence_by=item.author)

    async def back_up(self, url: str) -> str:
        """Copy the whole store to a file, or under a dated name into a folder. Returns where it lies."""
        return await backups.back_up(self._store, url)

    async def embed_newest(self) -> None:
        """Make the vectors of the texts that came last, so that the next read finds them by meaning too."""
        await log_and_continue("Embedding", indexing.index_batch(self._store), timeout=_EMBEDDER_TIMEOUT)

    async def embed_backlog(
        self, on_progress: Callable[[int, int], object] = lambda done, total: None
    ) -> bool:
        """Make the missing vectors. False if a running bot does that. Raises `EmbedderError`."""
        done, total = 0, (await self._read(embedding_queue.backlog))["embedding"]
        while total and await self._store.leadership.take():
            if not (count := await indexing.index_batch(self._store)):
                if fault := self._store.embeddings.fault:
                    raise EmbedderError(fault)
                await self.memory.flush()
                return True
            on_progress(done := done + count, total)
        return not total

    async def drop_vectors(self) -> int:
        """Have every vector made again, and return how many items wait for one."""
        if await self._store.embeddings.model() is None:
            raise EmbedderError(f"{self._store.embeddings.fault} The vectors were left as they are.")
        await self._store.indexer.drop_vectors()
        return (await self._read(embedding_queue.backlog))["embedding"]


def _is_number(typed: str) -> bool:
    return re.fullmatch(r"-?[0-9]+", typed) is not None
