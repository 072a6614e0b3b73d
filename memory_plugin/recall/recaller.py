"""One agent's reads: gathers a pool, ranks it, and hands back hits or a context."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from memory_plugin.index.candidates import Candidates
from memory_plugin.model.errors import InputError
from memory_plugin.model.identity import PlatformIdentity, person_key
from memory_plugin.model.items import BOT, SPOKEN, Item, Kind
from memory_plugin.model.limits import check_time, checked_id
from memory_plugin.model.privacy import Reader
from memory_plugin.recall import composite, feedback, follow_ups, people, planner
from memory_plugin.recall.calibration import Calibration
from memory_plugin.recall.context import Composer, heading_for
from memory_plugin.recall.fixed_sections import FixedSections
from memory_plugin.recall.lines import Labels
from memory_plugin.recall.planner import Plan
from memory_plugin.recall.preload import preload
from memory_plugin.recall.query import Query
from memory_plugin.recall.ranking import Ranking
from memory_plugin.recall.results import Expert, Formatted, Hit, MemoryContext, Quote
from memory_plugin.recall.signals import Signals
from memory_plugin.recall.timeline import Timeline
from memory_plugin.storage import audiences, reading
from memory_plugin.storage.reading import Filter
from memory_plugin.store import Store

_MAX_INVOLVED = 10


class Recaller:
    def __init__(self, store: Store, agent: str, plan: Plan | None = None) -> None:
        self._store, self._agent = store, agent
        self._plan = plan if store.settings.planner else None
        self._persona = store.settings.personas.get(agent)
        self._calibration = Calibration(store.embeddings)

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
        where = await self._filter(reader, since, until, author, kinds)
        rankings = await self._rank_each(reader, [query, *await self._planned(query)])
        lists = [(hit for hit in each.hits() if _passes(hit.item, where)) for each in rankings]
        return list(islice(planner.merged(lists, max(limit, 50)), limit))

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
        _check_counts(limit=limit)
        where = await self._filter(reader, since, until, author, SPOKEN)
        where = where._replace(thread_id=None if thread_id is None else checked_id(thread_id, "thread_id"))
        return await self._store.db.read(
            lambda tx: reading.newest(tx, audiences.of(tx, reader).grants, where, limit)
        )

    async def facts(self, reader: Reader, about: str | None = None) -> list[Item]:
        persons = await self._people(reader, about or reader.person or "")
        return await self._store.db.read(
            lambda tx: reading.notes_about(tx, audiences.of(tx, reader).grants, persons)
        )

    async def who_knows(self, reader: Reader, topic: str, *, limit: int = 5) -> list[Expert]:
        theirs: dict[str, list[Hit]] = {}
        for hit in await self.search(reader, topic, limit=50):
            if (person := hit.item.subject or hit.item.author) and person not in (reader.person, BOT):
                theirs.setdefault(person, []).append(hit)
        return [
            Expert(person, hits[0].item.name or person, tuple(hit.item for hit in hits[:3]), hits[0].score)
            for person, hits in theirs.items()
        ][:limit]

    async def format(
        self, reader: Reader, items: Sequence[Item], *, budget: int, query: str = "", ids: bool = False
    ) -> Formatted:
        """Items that a read returned, in order of time. The first ones given stay if not all fit."""
        _check_counts(budget=budget)
        pool = await self._store.retriever.retrieve(reader, "")
        names = {person: name or username for person, (name, username) in pool.names.items()}
        composer = Composer(Labels(names, pool.audience, pool.now), reader, query, budget)
        composer.page.fill(1, ((heading_for(item, reader), item) for item in items))
        return Formatted(str(composer.page), tuple(composer.page.items.values()))

    async def timezone(self, reader: Reader) -> ZoneInfo:
        here = (await self._store.db.read(audiences.of, reader)).here
        return ZoneInfo((here and here.timezone) or self._store.settings.timezone)

    async def _filter(
        self,
        reader: Reader,
        since: datetime | None,
        until: datetime | None,
        author: str | None,
        kinds: Iterable[Kind | str] | None,
    ) -> Filter:
        check_time(since, "since")
        check_time(until, "until")
        if kinds is not None:
            kinds = tuple(map(str, [kinds] if isinstance(kinds, str) else kinds))
            if not set(kinds) <= set(Kind):
                raise InputError(f"kinds must be among: {', '.join(Kind)}")
        authors = None if author is None else await self._people(reader, author)
        return Filter(since and since.timestamp(), until and until.timestamp(), authors, kinds)

    async def _people(self, reader: Reader, typed: str) -> tuple[str, ...]:
        """Whom a person's key, a bare id, an @username or a display name stands for."""
        typed = checked_id(typed, "a person").strip()
        said = await self._store.db.read(
            lambda tx: reading.last_words(tx, audiences.of(tx, reader).grants, None)
        )
        named = (
            item.author
            for item in said
            if item.author
            and typed.casefold() in ((item.name or "").casefold(), f"@{item.username}".casefold())
        )
        return typed, f"{(reader.person or '').partition(':')[0]}:{typed}", *named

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
        reader, platform = self._reader(identity), person_key(identity.platform, "")
        mentions = involved_users[:_MAX_INVOLVED]
        known = [identity.person, *people.resolve({}, platform, mentions)]
        asked = Query.read(query, reader.person, self._store.clock())
        pool = await self._store.retriever.retrieve(reader, query, known, asked.periods)
        backdrop = FixedSections(pool, identity)
        current = backdrop.current_id(query, None if message_id is None else str(message_id))
        recent = backdrop.recent(recent_limit, besides=current)

        completed = follow_ups.completed(asked, quoted, recent, identity.person)
        others = [*filter(None, [completed]), *await self._planned(completed or query)]
        rankings = await self._rank_each(reader, others, current)
        if signals := await self.signals(pool, asked, current):
            rankings.append(Ranking(signals))

        names = {person: name or username for person, (name, username) in pool.names.items()}
        names[identity.person] = identity.name or names.get(identity.person)
        composer = Composer(Labels(names, pool.audience, pool.now), reader, asked.text, budget)
        composer.add_persona(self._persona)
        if backdrop.has_learnt:
            composer.add_backdrop(backdrop, people.resolve(pool.names, platform, mentions))
        composer.add_quote(quoted)
        if backdrop.has_learnt or others:
            composer.add_memories(_found(rankings, spoken=False), memory_limit)
        composer.add_messages(_found(rankings, spoken=True), recent)
        return composer.finish(identity, query, hid_earlier=backdrop.hid_earlier)

    async def working_set(self, reader: Reader, query: str, limit: int) -> list[Hit]:
        """The best of the 64 newest items, by the composite score that the HTTP API documents."""
        _check_counts(limit=limit)
        pool = await self._store.retriever.retrieve(reader, query)
        return await asyncio.to_thread(composite.working_set, pool, limit)

    async def preload(self, identity: PlatformIdentity, budget: int) -> MemoryContext:
        _check_counts(budget=budget)
        return await self._store.db.read(preload, self._reader(identity), identity, self._persona, budget)

    async def react(self, identity: PlatformIdentity, message_id: str, emojis: Sequence[str]) -> int:
        key = checked_id(message_id, "message_id")
        return await self._store.db.write(self._voter(identity).react, key, emojis)

    async def report(self, identity: PlatformIdentity, context: MemoryContext, *, success: bool) -> int:
        if not (item_ids := feedback.judged_by_outcome(context.items, context.recalled_ids)):
            return 0
        return await self._store.db.write(self._voter(identity).report, item_ids, success)

    async def rate(
        self,
        identity: PlatformIdentity,
        rating: int,
        *,
        message_id: str | None = None,
        item_id: int | None = None,
    ) -> int:
        key = None if message_id is None else checked_id(message_id, "message_id")
        return await self._store.db.write(self._voter(identity).rate, rating, key, item_id)

    async def signals(
        self, pool: Candidates, query: Query, leave_out_id: int | None = None
    ) -> Signals | None:
        """None where there is nothing to rank."""
        line = Timeline(pool, leave_out_id)
        if not line.size:
            return None
        unrelated = 0.0 if pool.query_vector is None else await self._calibration.unrelated()
        return Signals(pool, line, query, unrelated)

    def _reader(self, identity: PlatformIdentity) -> Reader:
        return self._store.reader(self._agent, identity)

    def _voter(self, identity: PlatformIdentity) -> feedback.Voter:
        return feedback.Voter(self._store.settings, self._reader(identity))

    async def _planned(self, query: str) -> list[str]:
        return await planner.sub_queries(self._plan, query) if self._plan and query.strip() else []

    async def _rank_each(
        self, reader: Reader, queries: list[str], leave_out_id: int | None = None
    ) -> list[Ranking]:
        rankings = []
        for query in queries:
            asked = Query.read(query, reader.person, self._store.clock())
            pool = await self._store.retriever.retrieve(reader, query, periods=asked.periods)
            if signals := await self.signals(pool, asked, leave_out_id):
                rankings.append(Ranking(signals))
        return rankings


def _passes(item: Item, where: Filter) -> bool:
    return (
        (where.since is None or item.at.timestamp() >= where.since)
        and (where.until is None or item.at.timestamp() < where.until)
        and (where.authors is None or item.author in where.authors)
        and (where.kinds is None or item.kind in where.kinds)
    )


def _found(rankings: list[Ranking], *, spoken: bool) -> Iterator[Hit]:
    return planner.merged([each.hits(spoken=spoken) for each in rankings])


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int) or not 0 <= count < 2**31:
            raise InputError(f"{name} must be a whole number from 0 to 2,147,483,647")
