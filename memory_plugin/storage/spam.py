"""What the spam check reads and changes: a person's latest messages, and members' scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, Select, bindparam, func, select

from memory_plugin.model.items import BOT, Kind, Learning, Status
from memory_plugin.storage import chats, writing
from memory_plugin.storage.chats import Member
from memory_plugin.storage.rows import ALIVE, WITH_CONTENTS, decode_body
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.prepared import Prepared, one_of
from memory_plugin.storage.sql.schema import contents, items, members
from memory_plugin.storage.sql.session import Transaction

COMPARED_MESSAGES = 5
WINDOW_SECONDS = 3600


class Scored(NamedTuple):
    person: str
    chat_id: int
    chat: str
    member: Member


def _latest(*columns: Column[Any]) -> Select[Any]:
    """An author's items of the hour up to a given one, newest first."""
    return (
        select(items.c.id, *columns)
        .where(
            items.c.chat_id == bindparam("chat"),
            items.c.author == bindparam("author"),
            items.c.at.between(bindparam("start"), bindparam("end")),
            items.c.id + 0 < bindparam("item"),
            ALIVE,
        )
        .order_by(items.c.at.desc(), items.c.id.desc())
    )


_IS_MESSAGE = items.c.kind == Kind.MESSAGE.value
_TEXTS = _latest(items.c.at, contents.c.data).select_from(WITH_CONTENTS)
_MESSAGES = Prepared(_TEXTS.where(_IS_MESSAGE).limit(COMPARED_MESSAGES))
_REPLIES = Prepared(_TEXTS.limit(2))
_VECTORS = Prepared(
    _latest(contents.c.data)
    .join(contents, contents.c.id == items.c.vector_id)
    .where(_IS_MESSAGE)
    .limit(COMPARED_MESSAGES + 1)
)


def earlier_messages(
    tx: Transaction, chat_id: int, person: str, item_id: int, at: float
) -> dict[int, tuple[str, float]]:
    """The text and time of the messages that one is compared with, by id."""
    rows = tx.rows(_MESSAGES, chat=chat_id, author=person, item=item_id, start=at - WINDOW_SECONDS, end=at)
    return {old_id: (decode_body(body).get("text", ""), old_at) for old_id, old_at, body in rows}


def latest_vectors(tx: Transaction, chat_id: int, person: str, item_id: int, at: float) -> dict[int, bytes]:
    """Of those messages and of the one itself."""
    start, end = at - WINDOW_SECONDS, at + 0.001  # an item's time is rounded, and its row's is not
    return dict(tx.rows(_VECTORS, chat=chat_id, author=person, item=item_id + 1, start=start, end=end))


def latest_replies(tx: Transaction, chat_id: int, item_id: int, at: float) -> dict[int, str]:
    """The bot's last two messages before a given one, by id. Its clock may run ahead."""
    times = {"start": at - WINDOW_SECONDS, "end": at + WINDOW_SECONDS}
    rows = tx.rows(_REPLIES, chat=chat_id, author=BOT, item=item_id, **times)
    return {reply_id: decode_body(body).get("text", "") for reply_id, _, body in rows}


def replies_to_bot(tx: Transaction, item_id: int) -> bool:
    parent_id = select(items.c.parent_id).where(items.c.id == item_id).correlate(None).scalar_subquery()
    return tx.execute(select(items.c.author).where(items.c.id == parent_id)).scalar() == BOT


def in_same_place(tx: Transaction, item_id: int, others: Sequence[int]) -> list[int]:
    """Those of `others` that have the item's topic and reply to the same message."""
    chosen = select(*items.c["id", "thread_id", "parent_id"]).where(items.c.id.in_([item_id, *others]))
    places = {row.id: (row.thread_id, row.parent_id) for row in tx.execute(chosen)}
    return [other for other in others if places[other] == places[item_id]]


def hide(tx: Transaction, item_ids: Sequence[int]) -> None:
    if item_ids:
        writing.change(tx, item_ids, status=int(Status.SPAM), learning=int(Learning.DONE))


def show(tx: Transaction, item_ids: Sequence[int]) -> None:
    hidden = select(items.c.id).where(one_of(items.c.id, item_ids), items.c.status == int(Status.SPAM))
    if found := tx.execute(hidden).scalars().all():
        writing.change(tx, found, status=int(Status.VISIBLE), learning=int(Learning.PENDING))


def show_blocked(tx: Transaction, chat_id: int, person: str, blocked_until: float) -> None:
    """Bring back what the person's latest block hid: the last hour of their spam."""
    hidden = (
        items.c.chat_id == chat_id,
        items.c.author == person,
        items.c.at < blocked_until,
        items.c.status == int(Status.SPAM),
    )
    if (newest := tx.execute(select(func.max(items.c.at)).where(*hidden)).scalar()) is not None:
        found = tx.execute(select(items.c.id).where(*hidden, items.c.at >= newest - WINDOW_SECONDS))
        show(tx, found.scalars().all())


def scores(tx: Transaction, agent: str, chat_key: str | None, person: str | None) -> list[Scored]:
    """Of one person or, with None, of those who are blocked; in one chat or, with None, in all."""
    query = select(members.c.person, *schema.chats.c["id", "key"], *members.c[Member._fields]).join_from(
        members, schema.chats, members.c.chat_id == schema.chats.c.id
    )
    if chat_key is None:
        query = query.where(schema.chats.c.agent == agent)
    elif chat := chats.find(tx, agent, chat_key):
        query = query.where(schema.chats.c.id == chat.id)
    else:
        return []
    whose = members.c.blocked_until > tx.now if person is None else members.c.person == person
    rows = tx.execute(query.where(whose).order_by(members.c.blocked_until))
    return [Scored(who, chat_id, key, Member(*rest)) for who, chat_id, key, *rest in rows]
