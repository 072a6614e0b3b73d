"""What the commands read and change. Text leaves here only under a reader's grants."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, true

from memory_plugin.model import privacy
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import BOT, PERSON_PROFILES, Chat, Item, Kind, Status
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.storage import audiences, chats, deriving, moving, reading, removal, writing
from memory_plugin.storage.chats import Member
from memory_plugin.storage.rows import CURRENT
from memory_plugin.storage.sql.schema import items, members, sources
from memory_plugin.storage.sql.session import Transaction

_LEARNT = items.c.key.is_(None)
_MAX_SPEAKERS = 500


class Listing(NamedTuple):
    items: list[Item]
    chats: Mapping[int, Chat]  # their homes


class Speaker(NamedTuple):
    person: str
    name: str | None
    username: str | None


def switches(tx: Transaction, agent: str, who: PlatformIdentity) -> tuple[Chat | None, Member]:
    chat = chats.find(tx, agent, who.home)
    return chat, (chat and chats.member(tx, chat.id, who.person)) or Member()


def about(tx: Transaction, reader: Reader, limit: int) -> Listing:
    """What was learnt about the reader: what awaits their word, their profile, then the newest first."""
    audience = audiences.of(tx, reader)
    theirs = _LEARNT, items.c.subject == reader.person
    parts = (
        (privacy.awaiting_confirmation(reader, audience.grants), true()),
        (audience.grants, items.c.kind.in_(PERSON_PROFILES)),
        (audience.grants, items.c.kind.not_in(PERSON_PROFILES)),
    )
    found = [
        item
        for grants, kind in parts
        for item in reading.find(tx, grants, *theirs, kind, limit=limit, newest_first=True)
    ]
    return Listing(found[:limit], audience.chats)


def shareable(tx: Transaction, reader: Reader, limit: int) -> Listing:
    """For a reader in their DM: what follows them into groups while they share."""
    theirs = items.c.subject == reader.person, items.c.shareable == true()
    return _current(tx, reader, *theirs, limit=limit)


def of_kinds(tx: Transaction, reader: Reader, kinds: Sequence[Kind], limit: int) -> Listing:
    """The newest such items of the chat being read in."""
    here = audiences.of(tx, reader).here
    chosen = items.c.chat_id == (here and here.id), items.c.kind.in_([kind.value for kind in kinds])
    return _current(tx, reader, *chosen, limit=limit)


def by_ids(tx: Transaction, reader: Reader, item_ids: Sequence[int]) -> Listing:
    audience = audiences.of(tx, reader)
    grants = [*audience.grants, *privacy.awaiting_confirmation(reader, audience.grants)]
    return Listing(reading.by_ids(tx, grants, item_ids), audience.chats)


def message(tx: Transaction, reader: Reader, message_id: str) -> Item | None:
    audience = audiences.of(tx, reader)
    here = [grant for grant in audience.grants if audience.here and grant.chats == (audience.here.id,)]
    return next(iter(reading.find(tx, here, items.c.key == message_id)), None)


def still_readable(tx: Transaction, reader: Reader, item_ids: Sequence[int]) -> list[Item] | None:
    granted = reading.by_ids(tx, audiences.of(tx, reader).grants, item_ids)
    return granted if len(granted) == len(item_ids) else None


def last_answer(tx: Transaction, reader: Reader) -> Item | None:
    """The bot's newest reply to the reader, in the chat being read in."""
    audience = audiences.of(tx, reader)
    here = items.c.chat_id == (audience.here and audience.here.id)
    to_them = items.c.author == BOT, items.c.subject == reader.person
    return next(iter(reading.find(tx, audience.grants, here, *to_them, limit=1, newest_first=True)), None)


def count_messages(tx: Transaction, reader: Reader) -> int:
    visible = reading.visible(tx, audiences.of(tx, reader).grants)
    own = items.c.author == reader.person, items.c.kind == Kind.MESSAGE.value
    return int(tx.execute(select(func.count()).select_from(items).where(visible, *own)).scalar_one())


def parties(tx: Transaction, agent: str, who: PlatformIdentity, message_id: str) -> set[str]:
    """Who wrote a stored message of this chat and, if it was the bot, whom it answered."""
    if (chat := chats.find(tx, agent, who.home)) is None:
        return set()
    chosen = items.c.chat_id == chat.id, items.c.key == moving.key_in(chat, who, message_id)
    return set(filter(None, tx.execute(select(items.c.author, items.c.subject).where(*chosen)).first() or ()))


def most_active(tx: Transaction, room: Reader, limit: int) -> dict[str, int]:
    """Message counts by person, largest first."""
    visible = reading.visible(tx, audiences.of(tx, room).grants)
    counted = select(items.c.author, func.count()).where(visible, items.c.kind == Kind.MESSAGE.value)
    rows = tx.execute(counted.group_by(items.c.author).order_by(func.count().desc()).limit(limit))
    return dict(rows.all())


def speakers(tx: Transaction, room: Reader, people: Sequence[str]) -> list[Speaker]:
    """The names on each person's newest message, spam included: a flooder may have sent nothing else."""
    grants = audiences.of(tx, room).grants
    grants += [grant._replace(status=Status.SPAM) for grant in grants]
    return [_speaker(tx, grants, person) for person in people]


def suspects(tx: Transaction, room: Reader) -> list[Speaker]:
    """Those who have ever been counted for spam here, the latest first."""
    here = audiences.of(tx, room).here
    counted = select(members.c.person).where(
        members.c.chat_id == (here and here.id), members.c.spam_count > 0
    )
    latest = counted.order_by(members.c.scored_at.desc()).limit(_MAX_SPEAKERS)
    return speakers(tx, room, tx.execute(latest).scalars().all())


def confirm(tx: Transaction, item: Item) -> None:
    details = {**item.details, "provenance": "explicit", "confidence": 1.0}
    deriving.amend(tx, chats.by_id(tx, item.chat_id), item, details=details)
    writing.change(tx, [item.id], status=int(Status.VISIBLE))


def keep_private(tx: Transaction, item_id: int) -> None:
    """Its evidence is confined too, so that learning it again does not share it again."""
    cited = select(sources.c.source_id).where(sources.c.item_id == item_id, sources.c.cited == true())
    writing.change(tx, [item_id, *tx.execute(cited).scalars()], shareable=False, confined=True)
    repeating = select(sources.c.item_id).where(sources.c.source_id == item_id)
    removal.erase(tx, items.c.id.in_(repeating), items.c.status == int(Status.QUOTES_SHARED))


def _current(tx: Transaction, reader: Reader, *conditions: ColumnElement[bool], limit: int) -> Listing:
    audience = audiences.of(tx, reader)
    found = reading.find(tx, audience.grants, _LEARNT, CURRENT, *conditions, limit=limit, newest_first=True)
    return Listing(found, audience.chats)


def _speaker(tx: Transaction, grants: Sequence[Grant], person: str) -> Speaker:
    own = items.c.author == person, items.c.kind == Kind.MESSAGE.value
    newest = reading.find(tx, grants, *own, limit=1, newest_first=True)
    return Speaker(person, newest[0].name, newest[0].username) if newest else Speaker(person, None, None)
