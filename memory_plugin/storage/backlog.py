"""The messages that a model may be shown, and those that wait for it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, and_, false, func, literal_column, or_, select, update

from memory_plugin.model.identity import Place
from memory_plugin.model.items import Chat, Item, Kind, Learning, Status
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.storage import audiences, reading, writing
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import chats, contents, items, members
from memory_plugin.storage.sql.session import Transaction

_PENDING = items.c.learning == literal_column(str(int(Learning.PENDING)))  # a literal, to match the index
_OPTED_OUT = (
    select(members.c.person)
    .where(
        members.c.chat_id == items.c.chat_id, members.c.person == items.c.author, members.c.consent == false()
    )
    .exists()
)
# Not the bot's replies, nor forwards, which have no sole_author. Grants leave out spam.
FIRSTHAND = and_(
    items.c.kind == Kind.MESSAGE.value, or_(items.c.sole_author.is_not(None), items.c.confined), ~_OPTED_OUT
)


class Backlog(NamedTuple):
    chat_id: int
    messages: int
    newest_id: int


def backlogs(tx: Transaction, agent: str, key: str | None = None) -> list[Backlog]:
    """For each chat with pending messages, unless it is paused."""
    waiting = select(items.c.chat_id, func.count(), func.max(items.c.id)).where(_PENDING)
    is_ours = _chat_ids(agent, key).where(~chats.c.paused, chats.c.id == items.c.chat_id).exists()
    return list(map(Backlog._make, tx.execute(waiting.group_by(items.c.chat_id).having(is_ours))))


def common_view(tx: Transaction, chat: Chat) -> list[Grant]:
    """What anyone in a chat may read of that chat: all that a model call which writes there is shown."""
    reader = Reader(chat.agent, chat.key, owner_of(chat))
    return [grant for grant in audiences.of(tx, reader).grants if grant.chats == (chat.id,)]


def owner_of(chat: Chat) -> str | None:
    return chat.key.removeprefix("dm_") if chat.place == Place.DM else None


def messages(
    tx: Transaction, view: Sequence[Grant], *conditions: ColumnElement[bool], limit: int, newest: bool = False
) -> list[Item]:
    """The oldest or newest firsthand messages, in order of time."""
    found = reading.find(tx, view, FIRSTHAND, *conditions, limit=limit, newest_first=newest)
    return own_words(found[::-1] if newest else found)


def count(tx: Transaction, view: Sequence[Grant], *conditions: ColumnElement[bool]) -> int:
    counted = select(func.count()).where(reading.visible(tx, view), FIRSTHAND, *conditions)
    return int(tx.execute(counted).scalar_one())


def pending_ids(tx: Transaction, chat: Chat, limit: int, besides: Collection[int] = ()) -> list[int]:
    is_left_out = one_of(items.c.id, besides)
    oldest = select(items.c.id).where(_PENDING, items.c.chat_id == chat.id, ~is_left_out)
    return list(tx.execute(oldest.order_by(items.c.at, items.c.id).limit(limit)).scalars())


def still_pending(tx: Transaction, ids: Collection[int], *conditions: ColumnElement[bool]) -> set[int]:
    chosen = select(items.c.id).where(
        one_of(items.c.id, ids), items.c.learning + 0 == int(Learning.PENDING), *conditions
    )
    return set(tx.execute(chosen).scalars())


def learnable(tx: Transaction, view: Sequence[Grant], ids: Sequence[int]) -> list[Item]:
    firsthand = still_pending(tx, ids, FIRSTHAND)
    return own_words(reading.by_ids(tx, view, [item_id for item_id in ids if item_id in firsthand]))


def own_words(found: Sequence[Item]) -> list[Item]:
    """`FIRSTHAND` cannot tell these from the others in a confined chat, where nothing has a sole_author."""
    return [item for item in found if not item.details.get("secondhand")]


def set_aside(tx: Transaction, chat: Chat, ids: Sequence[int]) -> None:
    """Take messages that no model may be shown off the backlog. Those from before a closed group's newest
    member are held, since its admins may open its history."""
    view = common_view(tx, chat)
    left_out = still_pending(tx, ids) - {item.id for item in learnable(tx, view, ids)}
    since = max((grant.since or 0 for grant in view), default=0)
    closed = still_pending(
        tx, left_out, FIRSTHAND, items.c.status == int(Status.VISIBLE), items.c.since < since
    )
    writing.set_learning(tx, list(closed), Learning.HELD)
    writing.set_learning(tx, list(left_out - closed), Learning.DONE)


def held(tx: Transaction, agent: str, key: str | None) -> list[tuple[str, int, int]]:
    """The place, number of held messages and their stored size in bytes, for each chat that has some."""
    sizes = (
        select(
            chats.c.place, func.count().label("number"), func.sum(func.length(contents.c.data)).label("size")
        )
        .select_from(
            items.join(contents, contents.c.id == items.c.content_id).join(
                chats, chats.c.id == items.c.chat_id
            )
        )
        .where(*_held(agent, key))
        .group_by(chats.c.id, chats.c.place)
    )
    return [(row.place, row.number, int(row.size)) for row in tx.execute(sizes)]


def release(tx: Transaction, agent: str, key: str | None) -> int:
    return tx.execute(update(items).where(*_held(agent, key)).values(learning=int(Learning.PENDING))).rowcount


def _held(agent: str, key: str | None) -> tuple[ColumnElement[bool], ...]:
    return items.c.learning == int(Learning.HELD), items.c.chat_id.in_(_chat_ids(agent, key).correlate(None))


def _chat_ids(agent: str, key: str | None) -> Select[int]:
    return select(chats.c.id).where(chats.c.agent == agent, *([chats.c.key == key] if key else []))
