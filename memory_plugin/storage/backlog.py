"""The messages that a model may be shown, and those that wait for it."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, and_, false, func, literal_column, or_, select, tuple_, update

from memory_plugin.model.identity import Place, dm_key
from memory_plugin.model.items import BOT, Chat, Item, Kind, Learning, Status
from memory_plugin.model.limits import DAY
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.storage import audiences, reading, writing
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import chats, contents, items, members, sources, ticks
from memory_plugin.storage.sql.session import Transaction

type Moment = tuple[float, int]  # a message's time and id, which together order a chat

_PENDING = items.c.learning == literal_column(str(int(Learning.PENDING)))  # a literal, to match the index
_OPTED_OUT = (
    select(members.c.person)
    .where(
        members.c.chat_id == items.c.chat_id, members.c.person == items.c.author, members.c.consent == false()
    )
    .exists()
)
# Not the bot's replies, nor forwards, which have no sole_author. Grants leave out spam.
_FIRSTHAND = and_(
    items.c.kind == Kind.MESSAGE.value, or_(items.c.sole_author.is_not(None), items.c.confined), ~_OPTED_OUT
)
_MOMENT = tuple_(items.c.at, items.c.id)
RELEASED = (Learning.DONE, Learning.PENDING)


class Backlog(NamedTuple):
    agent: str
    chat_id: int
    messages: int
    newest_id: int


class Which(NamedTuple):
    """A choice among the firsthand messages of a view. By default, all but held history."""

    author: str | None = None
    after: Moment | None = None
    before: Moment | None = None
    later_than: float | None = None
    chat_id: int | None = None
    changed_since: int | None = None  # a tick
    states: Sequence[Learning] = RELEASED
    may_leave_chat: bool = False

    def conditions(self) -> Iterable[ColumnElement[bool]]:
        yield from (_FIRSTHAND, (items.c.learning + 0).in_([int(state) for state in self.states]))
        if self.author is not None:
            yield items.c.author == self.author
        if self.after:
            yield from (items.c.at >= self.after[0], self.after < _MOMENT)
        if self.before:
            yield from (items.c.at <= self.before[0], self.before > _MOMENT)
        if self.later_than is not None:
            yield items.c.at > self.later_than
        if self.chat_id is not None:
            yield items.c.chat_id == self.chat_id
        if self.changed_since is not None:
            yield items.c.version > self.changed_since
        if self.may_leave_chat:
            yield ~items.c.confined


class Activity(NamedTuple):
    person: str
    messages: int
    last_at: float


def moment_of(item: Item) -> Moment:
    return item.at.timestamp(), item.id


def last_write(tx: Transaction) -> int:
    """It grows with every write by any process."""
    return int(tx.execute(select(ticks.c.tick)).scalar_one())


def backlogs(tx: Transaction, agent: str | None = None, key: str | None = None) -> list[Backlog]:
    """For each chat with pending messages, unless it is paused."""
    columns = items.c.chat_id, func.count().label("number"), func.max(items.c.id).label("newest")
    waiting = select(*columns).where(_PENDING).group_by(items.c.chat_id).subquery()
    agent_of = select(chats.c.agent).where(
        chats.c.id == waiting.c.chat_id, ~chats.c.paused, *_is_chat(agent, key)
    )
    found = tx.execute(select(agent_of.scalar_subquery(), waiting))
    return [Backlog._make(row) for row in found if row[0] is not None]


def common_view(tx: Transaction, chat: Chat) -> list[Grant]:
    """What anyone in a chat may read of that chat: all that a model call which writes there is shown."""
    return view_here(tx, Reader(chat.agent, chat.key, owner_of(chat)))


def view_here(tx: Transaction, reader: Reader) -> list[Grant]:
    """What a reader may see of the chat that they read in, less anything that came from their DM."""
    audience = audiences.of(tx, reader)
    here = (audience.here.id,) if audience.here else None
    return [grant for grant in audience.grants if grant.chats == here and grant.status is Status.VISIBLE]


def joins(tx: Transaction, chat: Chat) -> list[float]:
    """When each member joined or, failing that, was first seen."""
    came = select(func.coalesce(members.c.joined_at, members.c.seen_at)).where(members.c.chat_id == chat.id)
    return list(filter(None, tx.execute(came.where(members.c.left_at.is_(None))).scalars()))


def owner_of(chat: Chat) -> str | None:
    return chat.key.removeprefix("dm_") if chat.place == Place.DM else None


def newest(tx: Transaction, view: Sequence[Grant], which: Which, limit: int) -> list[Item]:
    """In order of time."""
    return fit_for_model(reading.find(tx, view, *which.conditions(), limit=limit, newest_first=True)[::-1])


def oldest_moments(tx: Transaction, view: Sequence[Grant], which: Which, limit: int | None) -> list[Moment]:
    chosen = select(items.c.at, items.c.id).where(reading.visible(tx, view), *which.conditions())
    return [(row.at, row.id) for row in tx.execute(chosen.order_by(items.c.at, items.c.id).limit(limit))]


def count(tx: Transaction, view: Sequence[Grant], which: Which) -> int:
    counted = select(func.count()).where(reading.visible(tx, view), *which.conditions())
    return int(tx.execute(counted).scalar_one())


def activity(tx: Transaction, view: Sequence[Grant], which: Which) -> list[Activity]:
    totals = select(items.c.author, func.count(), func.max(items.c.at))
    found = tx.execute(totals.where(reading.visible(tx, view), *which.conditions()).group_by(items.c.author))
    return list(map(Activity._make, found))


def answered_by_bot(tx: Transaction, chat_ids: Iterable[int]) -> set[str]:
    replies = select(items.c.subject).where(items.c.chat_id.in_(list(chat_ids)), items.c.author == BOT)
    return set(tx.execute(replies.distinct()).scalars())


def bot_replies(
    tx: Transaction, chat: Chat, view: Sequence[Grant], batch: Sequence[Item]
) -> list[tuple[Item, bool]]:
    """The replies that messages of a batch may be answering, less those that were shown what this chat may
    not keep. For each, whether it was shown anything that must not be shared from here."""
    is_bots = items.c.chat_id == chat.id, items.c.author == BOT
    ids = {message.parent_id for message in batch if message.parent_id}
    if tx.execute(select(items.c.id).where(*is_bots).limit(1)).first():
        for message in batch:
            at, item_id = moment_of(message)
            earlier = select(items.c.id).where(*is_bots, items.c.at <= at, (at, item_id) > _MOMENT)
            earlier = earlier.where(items.c.thread_id.is_not_distinct_from(message.thread_id))
            is_for_them = or_(items.c.subject == message.author, items.c.at > at - 600)
            latest = earlier.where(items.c.at > at - DAY, is_for_them).order_by(
                items.c.at.desc(), items.c.id.desc()
            )
            ids.update(tx.execute(latest.limit(1)).scalars())
    replies = [item for item in reading.by_ids(tx, view, sorted(ids)) if item.kind is Kind.REPLY]
    return _keepable(tx, chat, replies) if replies else []


def _keepable(tx: Transaction, chat: Chat, replies: Sequence[Item]) -> list[tuple[Item, bool]]:
    shown = select(sources.c.item_id, *items.c["chat_id", "status", "confined", "sole_author"], chats.c.agent)
    shown = shown.join(items, items.c.id == sources.c.source_id).join(chats, chats.c.id == items.c.chat_id)
    is_odd = or_(items.c.chat_id != chat.id, items.c.confined, items.c.status != int(Status.VISIBLE))
    left_out, private = set[int](), set[int]()
    for row in tx.execute(
        shown.where(
            one_of(sources.c.item_id, [each.id for each in replies]),
            is_odd,
            chats.c.place != Place.KNOWLEDGE.value,
        )
    ):
        is_owners_word = row.agent == chat.agent and chat.key == dm_key(str(row.sole_author))
        may_keep = row.status == Status.VISIBLE and (row.chat_id == chat.id or is_owners_word)
        (private if may_keep else left_out).add(row.item_id)
    return [(reply, reply.id in private) for reply in replies if reply.id not in left_out]


def pending_ids(tx: Transaction, chat: Chat, limit: int, besides: Collection[int] = ()) -> list[int]:
    is_left_out = one_of(items.c.id, besides)
    oldest = select(items.c.id).where(_PENDING, items.c.chat_id == chat.id, ~is_left_out)
    return list(tx.execute(oldest.order_by(items.c.at, items.c.id).limit(limit)).scalars())


def still_pending(tx: Transaction, ids: Collection[int], *conditions: ColumnElement[bool]) -> set[int]:
    chosen = select(items.c.id).where(
        one_of(items.c.id, ids), items.c.learning + 0 == int(Learning.PENDING), *conditions
    )
    return set(tx.execute(chosen).scalars())


def any_unembedded(tx: Transaction, ids: Collection[int]) -> bool:
    return bool(still_pending(tx, ids, (items.c.vector_id + 0).is_(None)))


def learnable(tx: Transaction, view: Sequence[Grant], ids: Sequence[int]) -> list[Item]:
    firsthand = still_pending(tx, ids, _FIRSTHAND)
    return fit_for_model(reading.by_ids(tx, view, [item_id for item_id in ids if item_id in firsthand]))


def fit_for_model(found: Sequence[Item]) -> list[Item]:
    """Leaves out what SQL cannot tell: messages that an erased note cited, and forwards in a confined chat,
    where nothing has a sole_author."""
    return [item for item in found if not (item.details.get("note_erased") or item.details.get("secondhand"))]


def set_aside(tx: Transaction, view: Sequence[Grant], ids: Collection[int]) -> None:
    """Take messages that no model may be shown off the backlog. Those from before a closed group's newest
    member are held, since its admins may open its history."""
    since = max((grant.since or 0 for grant in view), default=0)
    closed = still_pending(tx, ids, _FIRSTHAND, items.c.status == int(Status.VISIBLE), items.c.since < since)
    done = still_pending(tx, ids) - closed
    writing.set_learning(tx, list(closed), Learning.HELD)
    writing.set_learning(tx, list(done), Learning.DONE)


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
    chosen: Select[int] = select(chats.c.id).where(*_is_chat(agent, key))
    return items.c.learning == int(Learning.HELD), items.c.chat_id.in_(chosen.correlate(None))


def _is_chat(agent: str | None, key: str | None) -> list[ColumnElement[bool]]:
    return [column == value for column, value in ((chats.c.agent, agent), (chats.c.key, key)) if value]
