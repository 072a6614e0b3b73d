"""One agent's reads: gathers a pool, ranks it, and hands back hits or a context."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from memory_plugin.identity import PlatformIdentity, person_key
from memory_plugin.items import BOT, SPOKEN, Item, Kind
from memory_plugin.privacy import Reader
from memory_plugin.recall import people
from memory_plugin.recall.calibration import Calibration
from memory_plugin.recall.context import Composer
from memory_plugin.recall.query import Query
from memory_plugin.recall.ranking import Ranking
from memory_plugin.recall.results import Hit, MemoryContext, Quote
from memory_plugin.recall.signals import Signals
from memory_plugin.recall.standing import Standing
from memory_plugin.recall.timeline import Timeline, of_kind
from memory_plugin.storage.pool import Pool
from memory_plugin.storage.store import Store

_FOLLOW_UP_WITHIN = 30 * 60  # seconds
_MOST_INVOLVED = 10


class Recaller:
    def __init__(
        self, store: Store, agent: str, complete: Callable[..., Awaitable[Any]] | None = None
    ) -> None:
        self._store, self._agent = store, agent
        self._calibration = Calibration(store.embeddings)

    async def search(self, reader: Reader, query: str, *, limit: int = 10) -> list[Hit]:
        ranking = await self._ranked(reader, query)
        return list(islice(ranking.hits(), limit)) if ranking else []

    async def context(
        self,
        identity: PlatformIdentity,
        query: str,
        *,
        budget: int = 6000,
        message_id: str | None = None,
        quoted: Quote | None = None,
        involved_users: Sequence[str] = (),
        recent_limit: int = 10,
        memory_limit: int = 5,
    ) -> MemoryContext:
        reader, platform = self._store.reader(self._agent, identity), person_key(identity.platform, "")
        mentions = involved_users[:_MOST_INVOLVED]
        pool = await self._store.library.gather(
            reader, query, [identity.person, *people.resolve({}, platform, mentions)]
        )
        standing = Standing(pool, identity)
        current = standing.current_row(query, None if message_id is None else str(message_id))
        recent = standing.recent(recent_limit, besides=current)

        asked = Query.read(query, reader.person, pool.now)
        rankings = [await self._rank(pool, asked, current)]
        if asked.is_follow_up and (before := _antecedent(quoted, recent, identity, pool.now)):
            current_id = None if current is None else pool.ids[current]
            rankings.insert(0, await self._ranked(reader, f"{before} {query}", current_id))

        composer = Composer(pool, identity, query, budget)
        composer.add_persona(self._store.settings.personas.get(self._agent))
        if standing.has_learnt:
            composer.add_standing(standing, people.resolve(pool.names, platform, mentions))
        composer.add_quote(quoted)
        if standing.has_learnt or len(rankings) > 1:
            composer.add_memories(_items(rankings, spoken=False), memory_limit)
        composer.add_messages(_items(rankings, spoken=True), recent)
        page = composer.page
        return MemoryContext(
            identity,
            query,
            str(page),
            tuple(page.items.values()),
            tuple(composer.recalled),
            hid_earlier=_hid_earlier(pool),
        )

    async def signals(self, pool: Pool, query: Query, leave_out: int | None = None) -> Signals | None:
        """None where there is nothing to rank."""
        line = Timeline(pool, leave_out)
        if not line.size:
            return None
        unrelated = 0.0 if pool.query_vector is None else await self._calibration.unrelated()
        return Signals(pool, line, query, unrelated)

    async def _ranked(self, reader: Reader, query: str, leave_out_id: float | None = None) -> Ranking | None:
        pool = await self._store.library.gather(reader, query)
        row = None if leave_out_id is None else next(iter((pool.ids == leave_out_id).nonzero()[0]), None)
        return await self._rank(pool, Query.read(query, reader.person, pool.now), row)

    async def _rank(self, pool: Pool, query: Query, leave_out: int | None) -> Ranking | None:
        signals = await self.signals(pool, query, leave_out)
        return Ranking(signals) if signals else None


def _items(rankings: Iterable[Ranking | None], *, spoken: bool) -> Iterator[Item]:
    """The best of each ranking, then the second best of each, and so on."""
    lists = [each.hits(of_kind(each.pool.kinds, *SPOKEN) == spoken) for each in rankings if each]
    return (hit.item for hit in chain.from_iterable(zip_longest(*lists)) if hit)


def _antecedent(quoted: Quote | None, recent: Sequence[Item], identity: PlatformIdentity, now: float) -> str:
    """What a follow-up leans on: the message that it replies to, or else the last thing said of substance."""
    if quoted and quoted.text:
        return quoted.text[:500]
    fresh = [
        item
        for item in recent[:6]
        if item.kind is Kind.MESSAGE and now - item.at.timestamp() < _FOLLOW_UP_WITHIN
    ]
    if recent and recent[0].author == BOT:  # the speaker's exchange with the bot goes on
        fresh = [item for item in fresh if item.author == identity.person] or fresh
    said: list[str] = []
    for item in fresh[:3]:
        said.insert(0, item.text[:500])
        if not Query.read(item.text, None, now).is_follow_up:
            break
    return " ".join(said)


def _hid_earlier(pool: Pool) -> bool:
    here = pool.audience.here
    if here is None or all(grant.since is None for grant in pool.audience.grants):
        return False
    return bool(pool.positions[pool.chat_ids == here.id].min(initial=here.length) > 0)
