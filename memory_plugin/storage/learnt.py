"""Queries on what was learnt, for the code that keeps it tidy."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import ColumnElement, and_, case, delete, func, or_, select

from memory_plugin.model import privacy
from memory_plugin.model.identity import Place, dm_key
from memory_plugin.model.items import NOTES, START_USEFULNESS, Chat, Item, Kind, Learning, Status
from memory_plugin.model.limits import DAY
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import deriving, reading, removal, writing
from memory_plugin.storage.chats import SELECT_CHATS
from memory_plugin.storage.rows import CURRENT, IS_LEARNT, IS_SPOKEN
from memory_plugin.storage.sql import schema, state
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import chats, contents, items, sources
from memory_plugin.storage.sql.session import Transaction

_UNUSED_FOR = 90 * DAY  # seconds, after which a note's usefulness decays
_DECAY = 0.1
_MAX_ENDED = 200


def of_kinds(
    tx: Transaction,
    view: Sequence[Grant],
    kinds: Iterable[Kind],
    *conditions: ColumnElement[bool],
    limit: int | None = None,
) -> list[Item]:
    """The newest learnt items, in order of time."""
    ids = _ids(tx, view, kinds, *conditions)
    return reading.by_ids(tx, view, ids[-limit:] if limit else ids)


def current_notes(tx: Transaction, view: Sequence[Grant], limit: int) -> list[Item]:
    return of_kinds(tx, view, NOTES, CURRENT, limit=limit)


def notes_about(tx: Transaction, view: Sequence[Grant], subject: str | None, limit: int) -> list[Item]:
    """Unconfirmed ones and history too. For comparing notes locally, never for a model or a reader."""
    unconfirmed = (grant._replace(status=Status.UNCONFIRMED) for grant in view)
    return of_kinds(tx, [*view, *unconfirmed], NOTES, about(subject), limit=limit)


def ended_notes(
    tx: Transaction, home: Chat, subjects: Collection[str | None], times: Iterable[float]
) -> list[Item]:
    """The notes that are history, and are either about one of the subjects or ended at one of the times."""
    is_chosen = or_(*map(about, subjects), items.c.superseded_at.in_(list(times)))
    return of_kinds(tx, whole_chat(home), NOTES, ~CURRENT, is_chosen, limit=_MAX_ENDED)


def replaceable_ids(tx: Transaction, view: Sequence[Grant], people: Collection[str]) -> list[int]:
    """The current notes of these people, on them, or of the whole group, in order of time."""
    is_theirs = or_(
        one_of(items.c.author, people),
        one_of(items.c.subject, people),
        items.c.kind == Kind.GROUP_MEMORY.value,
    )
    return _ids(tx, view, NOTES, CURRENT, is_theirs)


def shareable_between(tx: Transaction, view: Sequence[Grant], start: float, end: float) -> list[Item]:
    return of_kinds(tx, view, NOTES, items.c.shareable, items.c.at.between(start, end))


def own_facts(tx: Transaction, view: Sequence[Grant], person: str, limit: int) -> list[Item]:
    """Current facts from a person's own words alone or, in their DM, from those and the bot's."""
    is_in_dm = select(chats.c.id).where(chats.c.id == items.c.chat_id, chats.c.key == dm_key(person)).exists()
    is_own = or_(items.c.sole_author == person, and_(is_in_dm, ~items.c.confined))
    return of_kinds(tx, view, [Kind.FACT], about(person), is_own, CURRENT, limit=limit)


def about(person: str | None) -> ColumnElement[bool]:
    return items.c.subject.is_(None) if person is None else items.c.subject == person


def whole_chat(home: Chat) -> list[Grant]:
    return [*privacy.owners_view([home]), *privacy.owners_view([home], Status.UNCONFIRMED)]


def packed_vectors(tx: Transaction, ids: Sequence[int]) -> list[bytes | None]:
    stored = select(items.c.id, contents.c.data).join(contents, contents.c.id == items.c.vector_id)
    found = {row.id: bytes(row.data) for row in tx.execute(stored.where(one_of(items.c.id, ids)))}
    return [found.get(item_id) for item_id in ids]


def still_standing(tx: Transaction, ids: Collection[int]) -> set[int]:
    """Those that are neither erased nor hidden, nor edited and waiting to be learnt from again."""
    is_standing = items.c.status == int(Status.VISIBLE), items.c.learning + 0 == int(Learning.DONE)
    return (
        set(tx.execute(select(items.c.id).where(one_of(items.c.id, ids), *is_standing)).scalars())
        if ids
        else set()
    )


def set_superseded(tx: Transaction, note: Item, at: float | None) -> None:
    writing.change(tx, [note.id], superseded_at=at)


def remind(tx: Transaction, home: Chat, at: float) -> None:
    """Note that a plan in this chat runs out then. The keys sort by time, so `due_chats` reads only its own."""
    state.put(tx, _reminder(at) + str(home.id), home.id)


def due_chats(tx: Transaction) -> list[int]:
    return list(tx.execute(select(schema.state.c.value).where(_is_due(tx.now)).limit(100)).scalars())


def clear_reminders(tx: Transaction, chat_id: int) -> None:
    is_of_chat = func.substr(schema.state.c.key, len(_reminder(0)) + 1) == str(chat_id)
    tx.execute(delete(schema.state).where(_is_due(tx.now), is_of_chat))


def changed_chats(tx: Transaction, agent: str, since_tick: int) -> list[Chat]:
    """Decay alone does not count as a change, or every quiet chat would change every day."""
    is_news = or_(IS_SPOKEN, ~_is_unused(tx), items.c.usefulness >= START_USEFULNESS)
    news = select(items.c.id).where(items.c.chat_id == chats.c.id, items.c.version > since_tick, is_news)
    chosen = SELECT_CHATS.where(
        chats.c.version > since_tick,
        chats.c.agent == agent,
        chats.c.place != Place.KNOWLEDGE.value,
        chats.c.moved_to.is_(None),
        or_(chats.c.shrunk > since_tick, news.exists()),
    )
    return [Chat(*row) for row in tx.execute(chosen.order_by(chats.c.id))]


def retire(tx: Transaction, ids: Sequence[int]) -> None:
    """Drop digests that are out of date. A reply that was shown one is linked to that digest's sources."""
    for item_id in ids:
        theirs = tx.execute(select(sources.c.source_id).where(sources.c.item_id == item_id)).scalars().all()
        for dependant in (
            tx.execute(select(sources.c.item_id).where(sources.c.source_id == item_id)).scalars().all()
        ):
            deriving.link(tx, dependant, theirs, cited=False, background=True)
    removal.hide(tx, ids)


def ids_of(tx: Transaction, home: Chat, kind: Kind, *conditions: ColumnElement[bool]) -> list[int]:
    """Whether or not the chat may still read them."""
    chosen = items.c.chat_id == home.id, IS_LEARNT, items.c.kind == kind.value
    return list(tx.execute(select(items.c.id).where(*chosen, *conditions)).scalars())


def unused_ids(tx: Transaction, agent: str, chat_id: int | None) -> list[int]:
    kinds = [kind.value for kind in (*NOTES, Kind.CROSS_GROUP_MEMORY)]
    is_ours = select(chats.c.id).where(chats.c.id == items.c.chat_id, chats.c.agent == agent).exists()
    here = items.c.chat_id == chat_id if chat_id else items.c.chat_id > 0  # which keeps to the index
    chosen = IS_LEARNT, here, items.c.kind.in_(kinds), _is_unused(tx), items.c.usefulness > 0, is_ours
    return list(tx.execute(select(items.c.id).where(*chosen)).scalars())


def decay(tx: Transaction, ids: Sequence[int]) -> int:
    writing.change(
        tx, ids, usefulness=case((items.c.usefulness > _DECAY, items.c.usefulness - _DECAY), else_=0)
    )
    return len(ids)


def orphans(tx: Transaction, chat_ids: Collection[int] | None = None) -> list[int]:
    """Items whose source has gone without them, as in a store that was repaired by hand."""
    source_exists = select(items.c.id).where(items.c.id == sources.c.source_id).exists()
    found = select(sources.c.item_id).where(~source_exists).distinct()
    if chat_ids is not None:
        found = found.where(
            sources.c.item_id.in_(select(items.c.id).where(one_of(items.c.chat_id, chat_ids), IS_LEARNT))
        )
    return list(tx.execute(found).scalars())


def delete_orphans(tx: Transaction) -> int:
    return len(removal.mark_deleted(tx, orphans(tx)))


def _ids(
    tx: Transaction, view: Sequence[Grant], kinds: Iterable[Kind], *conditions: ColumnElement[bool]
) -> list[int]:
    """Sorted here: asked for the order of time, the database would walk all the chat's messages."""
    homes = [chat_id for grant in view for chat_id in grant.chats]
    is_learnt = IS_LEARNT, items.c.kind.in_([kind.value for kind in kinds])
    is_granted = items.c.chat_id.in_(homes), reading.visible(tx, view, by_id=True)
    found = tx.execute(select(items.c.at, items.c.id).where(*is_learnt, *is_granted, *conditions))
    return [item_id for _, item_id in sorted(map(tuple, found))]


def _is_unused(tx: Transaction) -> ColumnElement[bool]:
    return func.coalesce(items.c.used_at, items.c.at) < tx.now - _UNUSED_FOR


def _reminder(at: float) -> str:
    return f"due{int(at):012d}"


def _is_due(now: float) -> ColumnElement[bool]:
    return and_(schema.state.c.key > _reminder(0), schema.state.c.key < _reminder(now))
