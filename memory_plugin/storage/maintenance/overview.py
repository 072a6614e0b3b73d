"""The owner's view of an agent's chats and items. Never for a chat or a model."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, ScalarSelect, Select, func, or_, select, tuple_

from memory_plugin.language.terms import words_of
from memory_plugin.model import privacy
from memory_plugin.model.errors import InputError
from memory_plugin.model.identity import Place
from memory_plugin.model.items import ALL_AGENTS, BOT, SPOKEN, Chat, Item, Kind, Learning
from memory_plugin.model.limits import DAY
from memory_plugin.model.overview import COUNT_LIMIT, ChatActivity, ChatSummary, Page
from memory_plugin.storage import chats, erasing, reading
from memory_plugin.storage.chats import SELECT_CHATS
from memory_plugin.storage.rows import (
    ALIVE,
    CURRENT,
    IS_LEARNT,
    IS_SPOKEN,
    SELECT_ITEMS,
    moment,
    selected_item,
)
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import UNLEARNT, items, sources, words
from memory_plugin.storage.sql.session import Transaction

_MAX_TERMS = 8


def kept(tx: Transaction) -> ColumnElement[bool]:
    """Neither being erased nor expired. Spam and unconfirmed items are kept."""
    return ALIVE & or_(items.c.expires_at.is_(None), items.c.expires_at > tx.now)


def by_ids(tx: Transaction, agents: Collection[str], ids: Sequence[int]) -> list[Item]:
    """Those that belong to one of the agents or to all, in the order given."""
    theirs = one_of(schema.chats.c.agent + "", [*agents, ALL_AGENTS])  # the sum keeps the planner on the ids
    found = {item.id: item for item in _items(tx, SELECT_ITEMS.where(one_of(items.c.id, ids), theirs))}
    return [found[item_id] for item_id in ids if item_id in found]


def chat_summaries(tx: Transaction, agent: str) -> list[ChatSummary]:
    """Every chat with exact counts, the busiest first."""
    is_spoken = items.c.kind.in_([kind.value for kind in SPOKEN])
    tallies = (
        select(
            items.c.chat_id,
            func.count().filter(is_spoken),
            func.count().filter(~is_spoken),
            func.count().filter(items.c.learning == int(Learning.HELD)),
            func.max(items.c.at).filter(is_spoken),
        )
        .join_from(schema.chats, items, items.c.chat_id == schema.chats.c.id)
        .where(schema.chats.c.agent == agent, ALIVE)
        .group_by(items.c.chat_id)
    )
    counted = {row.chat_id: tuple(row)[1:] for row in tx.execute(tallies)}
    found = []
    for chat in chats.of_agent(tx, agent):
        if chat.place != Place.KNOWLEDGE:
            messages, others, held, last = counted.get(chat.id, (0, 0, 0, None))
            last_message = None if last is None else moment(last)
            found.append(
                ChatSummary(chat.key, chat.title, messages, others, held, last_message, bool(chat.paused))
            )
    return sorted(found, key=lambda summary: -summary.messages)


def active_chats(
    tx: Transaction, agent: str, search: str, after: str | None, size: int
) -> Page[ChatActivity]:
    """The latest to change first. `search` is a part of a title or key."""
    column = schema.chats.c
    query = _latest_chats(agent)
    if search := search.casefold():  # SQLite's LIKE folds the case of ASCII letters only
        listed = tx.execute(select(column.id, column.key, column.title).where(column.agent == agent)).all()
        matches = (chat_id for chat_id, key, title in listed if search in f"{key} {title or ''}".casefold())
        query = query.where(one_of(column.id, matches))
    if after:
        query = query.where(tuple_(column.version, column.id) < parse_cursor(after))
    found = [Chat._make(row) for row in tx.execute(query.limit(size + 1))]
    newest = select(items.c.at).where(items.c.chat_id == column.id, IS_SPOKEN).order_by(items.c.at.desc())
    figures = select(column.id, _count_messages(column.id), newest.limit(1).scalar_subquery())
    by_id = {row[0]: row for row in tx.execute(figures.where(one_of(column.id, (each.id for each in found))))}
    entries = [
        ChatActivity(chat, by_id[chat.id][1], (at := by_id[chat.id][2]) and moment(at))
        for chat in found[:size]
    ]
    return Page(entries, f"{found[size - 1].version}_{found[size - 1].id}" if found[size:] else None)


def count_messages(tx: Transaction, chat: Chat) -> int:
    count: int = tx.execute(select(_count_messages(chat.id))).scalar_one()
    return count


def titles(tx: Transaction, agent: str, keys: Collection[str]) -> dict[str, str]:
    column = schema.chats.c
    chosen = one_of(column.key, keys), column.agent + "" == agent, column.title.is_not(None)
    return dict(map(tuple, tx.execute(select(column.key, column.title).where(*chosen))))


def log(
    tx: Transaction, chat: Chat, search: str, author: str | None, after: str | None, size: int
) -> Page[Item]:
    """A chat's messages, spam included, newest first. With `search`, those that have all of its words."""
    query = SELECT_ITEMS.where(IS_SPOKEN, *([items.c.author == author] if author else []))
    if search.strip():
        if not (terms := [word.terms[0] for word in words_of(search)[:_MAX_TERMS]]):
            return Page([])
        first, *others = postings = [words.alias() for _ in terms]
        query = query.join(first, first.c.item_id == items.c.id).order_by(first.c.item_id.desc())
        has_term = [
            (each.c.chat_id == chat.id) & (each.c.term == term)
            for each, term in zip(postings, terms, strict=True)
        ]
        also = (
            select(each.c.item_id).where(condition, each.c.item_id == first.c.item_id).exists()
            for each, condition in zip(others, has_term[1:], strict=True)
        )
        query = query.where(
            has_term[0], *also, *([first.c.item_id < parse_cursor(after)[1]] if after else [])
        )
    else:
        query = query.where(items.c.chat_id == chat.id).order_by(items.c.at.desc(), items.c.id.desc())
        if after:
            at, item_id = parse_cursor(after)
            # A datetime rounds the stored time, so the item's own counts while it is there.
            at = tx.execute(select(items.c.at).where(items.c.id == item_id)).scalar() or at
            query = query.where(items.c.at <= at, or_(items.c.at < at, items.c.id < item_id))
    found = _items(tx, query.limit(size + 1))
    return Page(
        found[:size], f"{found[size - 1].at.timestamp()}_{found[size - 1].id}" if found[size:] else None
    )


def newest_learnt(tx: Transaction, chat: Chat, kinds: Collection[Kind], limit: int) -> list[Item]:
    """The current items of these kinds that are about nobody in particular."""
    chosen = items.c.chat_id == chat.id, IS_LEARNT, items.c.subject.is_(None), CURRENT
    found: list[int] = []
    for kind in kinds:
        newest = select(items.c.id).where(*chosen, items.c.kind == kind.value).order_by(items.c.id.desc())
        found += tx.execute(newest.limit(limit)).scalars()
    return by_ids(tx, [chat.agent], found)


def learnt_items(
    tx: Transaction, agent: str, kind: Kind, *, chat: str | None = None, person: str | None = None
) -> list[Item]:
    """The current items of a kind in a chat, about a person, or both, in order of time."""
    homes: Sequence[Chat]
    if chat is None:
        homes = [chats.by_id(tx, each) for each in erasing.chats_with(tx, [agent], str(person))]
    else:
        homes = [home] if (home := chats.find(tx, agent, chat)) else []
    chosen = [
        one_of(items.c.chat_id, (home.id for home in homes)),
        IS_LEARNT,
        items.c.kind == kind.value,
        CURRENT,
    ]
    chosen += [] if person is None else [items.c.subject == person]
    ids = tx.execute(select(items.c.id).where(*chosen)).scalars().all()
    return sorted(reading.by_ids(tx, privacy.owners_view(homes), ids), key=lambda item: (item.at, item.id))


def latest_answers(tx: Transaction, agent: str, limit: int) -> list[Item]:
    """The bot's newest replies, among those of the chats that changed last."""
    found: list[tuple[float, int]] = []
    for chat_id in tx.execute(_latest_chats(agent).limit(2 * limit)).scalars().all():
        replies = select(items.c.at, items.c.id).where(items.c.chat_id == chat_id, items.c.author == BOT)
        found += map(tuple, tx.execute(replies.order_by(items.c.at.desc()).limit(limit)))
    return by_ids(tx, [agent], [item_id for _, item_id in sorted(found, reverse=True)[:limit]])


def matches_of(tx: Transaction, reply_id: int) -> set[int]:
    """What a reply drew on directly, as against the background that it was shown."""
    direct = select(sources.c.source_id).where(sources.c.item_id == reply_id, ~sources.c.background)
    return set(tx.execute(direct).scalars())


def edited_after(tx: Transaction, ids: Sequence[int], time: float) -> set[int]:
    return set(
        tx.execute(select(items.c.id).where(one_of(items.c.id, ids), items.c.edited_at > time)).scalars()
    )


def messages_by_day(tx: Transaction, agent: str, days: int) -> tuple[int, dict[date, int]]:
    """The agent's total, and the count on each of the last days."""
    column = schema.daily_messages.c
    counts = dict(map(tuple, tx.execute(select(column.day, column.messages).where(column.agent == agent))))
    today = int(tx.now // DAY)
    latest = range(today - days + 1, today + 1)
    return sum(counts.values()), {moment(day * DAY).date(): counts.get(day, 0) for day in latest}


def backlogs(tx: Transaction) -> tuple[int, int]:
    """Items that wait for the embedder, and messages that wait for the model."""
    waiting = (_count(select(items.c.id).where(each)) for each in (items.c.vector_id.is_(None), UNLEARNT))
    unembedded, unlearnt = tx.execute(select(*waiting)).one()
    return unembedded, unlearnt


def parse_cursor(after: str) -> tuple[float, int]:
    try:
        order, item_id = after.split("_")
        if 0 <= int(item_id) < 2**63:
            return float(order), int(item_id)
    except ValueError:
        pass
    raise InputError("after must be the `next` of an earlier page")


def _latest_chats(agent: str) -> Select[*tuple[Any, ...]]:
    column = schema.chats.c
    chosen = column.agent == agent, column.moved_to.is_(None), column.place != Place.KNOWLEDGE.value
    return SELECT_CHATS.where(*chosen).order_by(column.version.desc(), column.id.desc())


def _count_messages(chat_id: int | ColumnElement[int]) -> ScalarSelect[int]:
    return _count(select(items.c.key).where(items.c.chat_id == chat_id, IS_SPOKEN).correlate(schema.chats))


def _count(rows: Select[Any]) -> ScalarSelect[int]:
    return select(func.count()).select_from(rows.limit(COUNT_LIMIT).subquery()).scalar_subquery()


def _items(tx: Transaction, query: Select[*tuple[Any, ...]]) -> list[Item]:
    return [selected_item(row) for row in tx.execute(query.where(kept(tx)))]
