"""Queries on what was learnt, for the code that keeps it tidy."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, func, select

from memory_plugin.model.items import BOT, NOTES, Chat, Item, Kind, Status
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import reading, removal, writing
from memory_plugin.storage.backlog import FIRSTHAND
from memory_plugin.storage.rows import CURRENT
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import items, sources
from memory_plugin.storage.sql.session import Transaction


class Activity(NamedTuple):
    person: str
    messages: int
    last_at: float


def of_kinds(
    tx: Transaction,
    view: Sequence[Grant],
    kinds: Iterable[Kind],
    *conditions: ColumnElement[bool],
    limit: int | None = None,
) -> list[Item]:
    """The newest learnt items, in order of time."""
    ids = [item_id for _, item_id, _ in _listing(tx, view, kinds, *conditions)]
    return reading.by_ids(tx, view, ids[-limit:] if limit else ids)


def notes_on(
    tx: Transaction,
    view: Sequence[Grant],
    subjects: Collection[str | None],
    most: int | None,
    *conditions: ColumnElement[bool],
) -> list[Item]:
    """The `most` newest notes on each of the subjects."""
    on_people = one_of(items.c.subject, filter(None, subjects))
    by_subject = defaultdict(list)
    for on_them in (on_people, about(None))[: 1 + (None in subjects)]:
        for _, item_id, subject in _listing(tx, view, NOTES, on_them, *conditions):
            by_subject[subject].append(item_id)
    return reading.by_ids(
        tx, view, [item_id for ids in by_subject.values() for item_id in ids[-(most or 0) :]]
    )


def subjects_with_history(tx: Transaction, home: Chat) -> set[str | None]:
    is_history = items.c.chat_id == home.id, items.c.key.is_(None), ~CURRENT
    return set(tx.execute(select(items.c.subject).where(*is_history)).scalars())


def _listing(
    tx: Transaction, view: Sequence[Grant], kinds: Iterable[Kind], *conditions: ColumnElement[bool]
) -> list[tuple[float, int, str | None]]:
    """Sorted here: asked for the order of time, the database would walk all the chat's messages."""
    homes = [chat_id for grant in view for chat_id in grant.chats]
    is_learnt = items.c.key.is_(None), items.c.kind.in_([kind.value for kind in kinds])
    is_granted = items.c.chat_id.in_(homes), reading.visible(tx, view, by_id=True)
    found = tx.execute(
        select(items.c.at, items.c.id, items.c.subject).where(*is_learnt, *is_granted, *conditions)
    )
    return sorted((row.at, row.id, row.subject) for row in found)


def about(person: str | None) -> ColumnElement[bool]:
    return items.c.subject.is_(None) if person is None else items.c.subject == person


def with_unconfirmed(view: Sequence[Grant]) -> list[Grant]:
    """For comparing notes locally. Never for a model or a reader."""
    return [*view, *(grant._replace(status=Status.UNCONFIRMED) for grant in view)]


def activity(tx: Transaction, view: Sequence[Grant], *conditions: ColumnElement[bool]) -> list[Activity]:
    totals = select(items.c.author, func.count(), func.max(items.c.at))
    found = tx.execute(
        totals.where(reading.visible(tx, view), FIRSTHAND, *conditions).group_by(items.c.author)
    )
    return list(map(Activity._make, found))


def answered_by_bot(tx: Transaction, chat_ids: Iterable[int]) -> set[str]:
    replies = select(items.c.subject).where(items.c.chat_id.in_(list(chat_ids)), items.c.author == BOT)
    return set(tx.execute(replies.distinct()).scalars())


def retire(tx: Transaction, ids: Sequence[int]) -> None:
    """Drop digests that are out of date. A reply that repeats one now hangs on that digest's sources."""
    for item_id in ids:
        theirs = tx.execute(select(sources.c.source_id).where(sources.c.item_id == item_id)).scalars().all()
        for dependant in (
            tx.execute(select(sources.c.item_id).where(sources.c.source_id == item_id)).scalars().all()
        ):
            removal.link(tx, dependant, theirs, cited=False)
    removal.hide(tx, ids)


def ids_of(tx: Transaction, home: Chat, kind: Kind, *conditions: ColumnElement[bool]) -> list[int]:
    """Whether or not the chat may still read them."""
    chosen = items.c.chat_id == home.id, items.c.key.is_(None), items.c.kind == kind.value
    return list(tx.execute(select(items.c.id).where(*chosen, *conditions)).scalars())


def decay(tx: Transaction, home: Chat, unused_for: float, step: float) -> int:
    is_unused = func.coalesce(items.c.used_at, items.c.at) < tx.now - unused_for
    ids = [
        item_id
        for kind in (*NOTES, Kind.CROSS_GROUP_MEMORY)
        for item_id in ids_of(tx, home, kind, is_unused, items.c.usefulness > 0)
    ]
    if ids:
        writing.change(
            tx, ids, usefulness=case((items.c.usefulness > step, items.c.usefulness - step), else_=0)
        )
    return len(ids)


def orphans(tx: Transaction) -> list[int]:
    """Items whose source has gone without them, as in a store that was repaired by hand."""
    source_exists = select(items.c.id).where(items.c.id == sources.c.source_id).exists()
    return list(tx.execute(select(sources.c.item_id).where(~source_exists).distinct()).scalars())


def newer_than(item_id: int) -> ColumnElement[bool]:
    return items.c.id + 0 > item_id  # the sum keeps the planner on the index of learnt items
