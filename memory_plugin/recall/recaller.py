"""One agent's reads: gathers candidates, ranks them, and hands back hits, items or a context."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from memory_plugin.index import intents
from memory_plugin.index.candidates import Candidates
from memory_plugin.index.columns import Names
from memory_plugin.language.terms import fold
from memory_plugin.model.errors import InputError
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import BOT, SPOKEN, Item, Kind
from memory_plugin.model.limits import check_time, checked_id
from memory_plugin.model.privacy import Reader
from memory_plugin.recall import composite, planner
from memory_plugin.recall.background import Background
from memory_plugin.recall.context import HEADINGS, TODAY, Composer, heading_for, write_persona
from memory_plugin.recall.experts import rank_experts
from memory_plugin.recall.lines import SHORTEST_EXCERPT, BudgetedText, Labels, excerpt
from memory_plugin.recall.planner import Plan
from memory_plugin.recall.ranking import Ranking
from memory_plugin.recall.results import Expert, Formatted, Hit, MemoryContext, Quote
from memory_plugin.recall.signals import Signals
from memory_plugin.recall.timeline import Timeline
from memory_plugin.storage import audiences, reading, votes
from memory_plugin.storage.reading import NO_FILTER, Filter
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_MAX_INVOLVED = 10


class Recaller:
    def __init__(self, store: Store, agent: str, plan: Plan | None = None) -> None:
        self._store, self._agent = store, agent
        self._plan = plan if store.settings.planner else None
        self._persona = store.settings.personas.get(agent)

    async def context(
        self,
        identity: PlatformIdentity,
        query: str,
        *,
        budget: int,
        message_id: str | None,
        quoted: Quote | None,
        involved_users: Sequence[str],
        recent_limit: int,
        memory_limit: int,
    ) -> MemoryContext:
        _check_counts(budget=budget, recent_limit=recent_limit, memory_limit=memory_limit)
        reader = self._store.reader(self._agent, identity)
        mentions = [str(each) for each in involved_users[:_MAX_INVOLVED]]
        people = [identity.person, *(_as_key(reader, each) for each in mentions)]
        candidates = await self._store.retriever.retrieve(reader, query, people)

        # All of this overlaps with the embedding of the query.
        key = None if message_id is None else str(message_id)
        background = Background(candidates, identity, query, key, recent_limit)
        composer = Composer(candidates, background, reader, identity, budget)
        involved = [person for each in mentions for person in _bearers(reader, each, candidates.names)]
        composer.add_background(self._persona, involved, quoted)
        ranking = await _rank(candidates, composer.timeline, reader)

        rankings, is_follow_up = [], planner.is_follow_up(candidates.query)
        if is_follow_up or candidates.query.intents.small_talk < 1:
            others: list[str] = []
            if is_follow_up:
                recent = list(background.recent.values())
                others += filter(None, [planner.completed(candidates.query, quoted, recent, identity.person)])
            if self._plan:
                others += await planner.sub_queries(self._plan, others[0] if others else query)
            if others:
                rankings = await self._rank_each(reader, others, leave_out_id=background.current_id)
            rankings += filter(None, [ranking])
        if background.has_learnt or len(rankings) > 1:
            composer.add_memories(
                planner.merged([each.hits(spoken=False) for each in rankings]), memory_limit
            )
        composer.add_messages(planner.merged([each.hits(spoken=True) for each in rankings]))
        return composer.finish(query)

    async def search(
        self,
        reader: Reader,
        query: str,
        *,
        limit: int,
        since: datetime | None = None,
        until: datetime | None = None,
        author: str | None = None,
        kinds: Iterable[Kind | str] | None = None,
    ) -> list[Hit]:
        _check_counts(limit=limit)
        where = _filter(since, until, kinds)
        if author is not None:
            where = where._replace(authors=await self._store.db.read(self._people, reader, author))
        planned = await planner.sub_queries(self._plan, query) if self._plan else []
        rankings = await self._rank_each(reader, [query, *planned], where)
        return list(islice(planner.merged([each.hits() for each in rankings], max(limit, 50)), limit))

    async def messages(
        self,
        reader: Reader,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        author: str | None = None,
        thread_id: str | None = None,
        limit: int = 100,
    ) -> list[Item]:
        """Oldest first. Of more than `limit`, the newest."""
        _check_counts(limit=limit)
        thread_id = None if thread_id is None else checked_id(thread_id, "thread_id")
        where = _filter(since, until, SPOKEN)._replace(thread_id=thread_id)

        def read(tx: Transaction) -> list[Item]:
            authors = None if author is None else self._people(tx, reader, author)
            return reading.newest(tx, audiences.of(tx, reader).grants, where._replace(authors=authors), limit)

        return await self._store.db.read(read)

    async def facts(self, reader: Reader, about: str | None = None) -> list[Item]:
        def read(tx: Transaction) -> list[Item]:
            people = [reader.person or ""] if about is None else self._people(tx, reader, about)
            return reading.notes_about(tx, audiences.of(tx, reader).grants, people)

        return await self._store.db.read(read)

    async def who_knows(self, reader: Reader, topic: str, *, limit: int = 5) -> list[Expert]:
        _check_counts(limit=limit)
        rankings = await self._rank_each(reader, [topic])
        classifier = await intents.classifier_if_ready(self._store.embeddings, may_wait=False)
        return await asyncio.to_thread(
            lambda: rank_experts(rankings[0], classifier, reader.person)[:limit] if rankings else []
        )

    async def format(
        self, reader: Reader, items: Sequence[Item], *, budget: int, query: str = "", ids: bool = False
    ) -> Formatted:
        """Items that a read returned, in order of time. If not all fit, those given first stay."""
        _check_counts(budget=budget)

        def write(tx: Transaction) -> Formatted:
            audience, retriever = audiences.of(tx, reader), self._store.retriever
            zone, names = retriever.zone(audience), _names_on(items) | retriever.names(tx, audience)
            labels = Labels(names, audience, zone, datetime.fromtimestamp(tx.now, zone).date())
            text = BudgetedText(HEADINGS, budget, labels, with_ids=ids)
            if items and budget > 10 * SHORTEST_EXCERPT:
                text.write(TODAY, "", labels.today(), budget)
            _add_all(text, items, reader, query)
            return Formatted(text.render(), tuple(text.items.values()))

        return await self._store.db.read(write)

    async def timezone(self, reader: Reader) -> ZoneInfo:
        return self._store.retriever.zone(await self._store.db.read(audiences.of, reader))

    async def working_set(self, reader: Reader, query: str, limit: int) -> list[Hit]:
        """The best of the 64 newest items, by the composite score that the HTTP API documents."""
        _check_counts(limit=limit)
        candidates = await self._store.retriever.retrieve(reader, query)
        await candidates.query.embedded()
        return await asyncio.to_thread(composite.working_set, candidates, limit)

    async def preload(self, identity: PlatformIdentity, budget: int) -> MemoryContext:
        """In a group it leaves out what is the speaker's alone, so that one cached prefix serves all members."""
        _check_counts(budget=budget)
        reader = self._store.reader(self._agent, identity)

        def write(tx: Transaction) -> MemoryContext:
            audience = audiences.of(tx, reader)
            grants = [grant for grant in audience.grants if grant.subject is None or not identity.is_group]
            best = votes.most_useful(tx, grants, budget // SHORTEST_EXCERPT)
            labels = Labels(_names_on(best), audience, self._store.retriever.zone(audience), today=None)
            write_persona(text := BudgetedText(HEADINGS, budget, labels), self._persona)
            _add_all(text, best, replace(reader, person=None) if identity.is_group else reader)
            return MemoryContext(identity, "", text.render(), items=tuple(text.items.values()))

        return await self._store.db.read(write)

    def _people(self, tx: Transaction, reader: Reader, typed: str) -> tuple[str, ...]:
        typed = checked_id(typed, "a person").strip()
        return _bearers(reader, typed, self._store.retriever.names(tx, audiences.of(tx, reader), typed))

    async def _rank_each(
        self, reader: Reader, queries: list[str], where: Filter = NO_FILTER, leave_out_id: int | None = None
    ) -> list[Ranking]:
        rankings: list[Ranking] = []
        for query in queries:
            candidates = await self._store.retriever.retrieve(reader, query, where=where)
            rankings += filter(
                None, [await _rank(candidates, Timeline(candidates, leave_out_id), reader, where)]
            )
        return rankings


async def _rank(
    candidates: Candidates, timeline: Timeline, reader: Reader, where: Filter = NO_FILTER
) -> Ranking | None:
    """None where there is nothing to rank."""
    signals = Signals(candidates, timeline, reader.person) if timeline.size else None
    await candidates.query.embedded()
    if signals is None:
        return None
    signals.add_meaning()
    return Ranking(signals, where)


def _as_key(reader: Reader, typed: str) -> str:
    platform = (reader.person or "").partition(":")[0]
    return typed if typed == BOT or typed.startswith(f"{platform}:") else f"{platform}:{typed}"


def _bearers(reader: Reader, typed: str, names: Names) -> tuple[str, ...]:
    """Whom a key, a bare id, an @username, a display name or a first name stands for, in that order."""
    if known := tuple(key for key in (typed, _as_key(reader, typed)) if key in names):
        return known[:1]
    wanted = fold(typed)
    spellings = {
        person: (
            f"@{fold(username or '')}",
            fold(name or ""),
            fold(username or ""),
            fold(name or "").partition(" ")[0],
        )
        for person, (name, username) in names.items()
        if person != BOT
    }
    for way in range(4) if wanted.strip("@") else ():
        if found := tuple(person for person, each in spellings.items() if each[way] == wanted):
            return found
    return (typed,) if ":" in typed else (_as_key(reader, typed),)


def _names_on(items: Iterable[Item]) -> Names:
    by_age = sorted(items, key=lambda item: item.id)
    return {item.author: (item.name, item.username) for item in by_age if item.author and item.name}


def _add_all(text: BudgetedText, items: Iterable[Item], reader: Reader, query: str = "") -> None:
    items = list(items)
    longest = max(text.room // min(len(items) + 1, 6), SHORTEST_EXCERPT)
    for item in items:
        if item.id not in text.items and not text.add(
            heading_for(item, reader), item, excerpt(item.text, longest, query)
        ):
            return


def _filter(since: datetime | None, until: datetime | None, kinds: Iterable[Kind | str] | None) -> Filter:
    check_time(since, "since")
    check_time(until, "until")
    names = None if kinds is None else tuple(map(str, [kinds] if isinstance(kinds, str) else kinds))
    if not set(names or ()) <= set(Kind):
        raise InputError(f"kinds must be among: {', '.join(Kind)}")
    return Filter(since.timestamp() if since else None, until.timestamp() if until else None, kinds=names)


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int) or not 0 <= count < 2**31:
            raise InputError(f"{name} must be a whole number from 0 to 2,147,483,647")
