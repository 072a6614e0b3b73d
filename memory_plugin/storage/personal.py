"""The queries behind `Memory.browse`, and two changes that people make to an item.

Text leaves here only under a reader's grants.
"""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, func, select, text, true

from memory_plugin.model import privacy
from memory_plugin.model.browsing import ChatState, Listing, Speaker
from memory_plugin.model.details import Details
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import BOT, NOTES, PERSON_PROFILES, Chat, Item, Kind, Status
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.model.settings import Settings
from memory_plugin.storage import audiences, chats, deriving, moving, reading, removal, writing
from memory_plugin.storage.audiences import Audience
from memory_plugin.storage.chats import Member
from memory_plugin.storage.rows import ALIVE, CURRENT, IS_LEARNT
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import items, members, sources
from memory_plugin.storage.sql.session import Transaction

_MAX_SPEAKERS = 500


def state(tx: Transaction, settings: Settings, agent: str, who: PlatformIdentity) -> ChatState:
    chat = chats.find(tx, agent, who.home)
    member = (chat and chats.member(tx, chat.id, who.person)) or Member()
    return ChatState(chat, chats.refusal(settings, chat, member), member.scored_at, member.blocked_until)


def about(tx: Transaction, reader: Reader, limit: int) -> Listing:
    """What awaits the reader's word, their profile, then the newest facts first."""
    audience = audiences.of(tx, reader)
    theirs = IS_LEARNT & (items.c.subject == reader.person)
    parts = (
        (privacy.awaiting_confirmation(reader, audience.grants), theirs),
        (audience.grants, theirs & items.c.kind.in_(PERSON_PROFILES)),
        (audience.grants, theirs & items.c.kind.not_in(PERSON_PROFILES)),
    )
    found = [
        item
        for grants, chosen in parts
        for item in reading.find(tx, grants, chosen, limit=limit, newest_first=True)
    ]
    if reader.in_own_dm:
        # The model that wrote such a fact had read other people too, so a DM gets only the words that it cites.
        facts = select(items.c.id).where(*_self_reported(reader, audience), items.c.sole_author.is_(None))
        cited = select(sources.c.source_id).where(sources.c.item_id.in_(facts), sources.c.cited == true())
        newest_ids = tx.execute(cited.distinct().order_by(sources.c.source_id.desc())).scalars().all()
        found += reading.by_ids(tx, audience.grants, newest_ids)
    return Listing(found[:limit], audience.chats)


def groups_with_facts(tx: Transaction, reader: Reader, limit: int) -> list[Chat]:
    audience = audiences.of(tx, reader)
    homes = select(items.c.chat_id).where(*_self_reported(reader, audience)).group_by(items.c.chat_id)
    latest = tx.execute(homes.order_by(func.max(items.c.at).desc()).limit(limit))
    return [audience.chats[chat_id] for chat_id in latest.scalars()]


def shareable(tx: Transaction, reader: Reader, limit: int) -> Listing:
    audience = audiences.of(tx, reader)
    theirs = IS_LEARNT, CURRENT, items.c.subject == reader.person, items.c.shareable == true()
    return Listing(reading.find(tx, audience.grants, *theirs, limit=limit, newest_first=True), audience.chats)


def newest(tx: Transaction, reader: Reader, kinds: Sequence[Kind], limit: int) -> list[Item]:
    """The current learnt items of these kinds in the chat being read in."""
    chosen = IS_LEARNT, CURRENT, items.c.kind.in_([kind.value for kind in kinds])
    return reading.find(tx, _here(audiences.of(tx, reader)), *chosen, limit=limit, newest_first=True)


def by_ids(tx: Transaction, reader: Reader, item_ids: Sequence[int]) -> Listing:
    audience = audiences.of(tx, reader)
    found = reading.by_ids(tx, with_hidden(reader, audience.grants), item_ids)
    allowed = [item for item in found if item.status is not Status.SPAM or item.author == reader.person]
    return Listing(allowed, audience.chats)


def own_spam(tx: Transaction, reader: Reader, limit: int) -> list[Item]:
    grants = _as_spam(audiences.of(tx, reader).grants)
    return reading.find(tx, grants, items.c.author == reader.person, limit=limit, newest_first=True)


def message(tx: Transaction, reader: Reader, message_id: str) -> Item | None:
    return next(iter(reading.find(tx, _here(audiences.of(tx, reader)), items.c.key == message_id)), None)


def still_readable(tx: Transaction, reader: Reader, item_ids: Sequence[int]) -> list[Item] | None:
    granted = reading.by_ids(tx, audiences.of(tx, reader).grants, item_ids)
    return granted if len(granted) == len(item_ids) else None


def last_answer(tx: Transaction, reader: Reader) -> Item | None:
    """The bot's newest reply to the reader, in the chat being read in."""
    here = _here(audiences.of(tx, reader))
    to_them = items.c.author == BOT, items.c.subject == reader.person
    return next(iter(reading.find(tx, here, *to_them, limit=1, newest_first=True)), None)


def count_messages(tx: Transaction, reader: Reader) -> int:
    visible = reading.visible(tx, audiences.of(tx, reader).grants)
    own = items.c.author == reader.person, items.c.kind == Kind.MESSAGE.value
    return int(tx.execute(select(func.count()).select_from(items).where(visible, *own)).scalar_one())


def parties(tx: Transaction, agent: str, who: PlatformIdentity, message_id: str) -> set[str]:
    if (chat := chats.find(tx, agent, who.home)) is None:
        return set()
    chosen = items.c.chat_id == chat.id, items.c.key == moving.key_in(chat, who, message_id)
    return set(filter(None, tx.execute(select(items.c.author, items.c.subject).where(*chosen)).first() or ()))


def holds_confined(tx: Transaction, chat_id: int) -> bool:
    confined = select(items.c.id).where(items.c.chat_id == chat_id, text("confined"), ALIVE)
    return tx.execute(confined.limit(1)).first() is not None


def most_active(tx: Transaction, reader: Reader, limit: int) -> dict[str, int]:
    visible = reading.visible(tx, _here(audiences.of(tx, reader)))
    counted = select(items.c.author, func.count()).where(visible, items.c.kind == Kind.MESSAGE.value)
    rows = tx.execute(counted.group_by(items.c.author).order_by(func.count().desc()).limit(limit))
    return dict(rows.all())


def speakers(tx: Transaction, everyone: Reader, people: Sequence[str]) -> list[Speaker]:
    """The names on each person's newest message, spam included: a flooder may have sent nothing else."""
    grants = audiences.of(tx, everyone).grants
    return [_speaker(tx, [*grants, *_as_spam(grants)], person) for person in people]


def suspects(tx: Transaction, everyone: Reader) -> list[Speaker]:
    here = audiences.of(tx, everyone).here
    counted = select(members.c.person).where(
        members.c.chat_id == (here and here.id), members.c.spam_count > 0
    )
    latest = counted.order_by(members.c.scored_at.desc()).limit(_MAX_SPEAKERS)
    return speakers(tx, everyone, tx.execute(latest).scalars().all())


def confirm(tx: Transaction, item: Item) -> None:
    details: Details = {**item.details, "provenance": "explicit", "confidence": 1.0}
    deriving.amend(tx, chats.by_id(tx, item.chat_id), item, details=details)
    writing.change(tx, [item.id], status=int(Status.VISIBLE))


def keep_private(tx: Transaction, item_id: int) -> None:
    """Its evidence is confined too, so that learning it again does not share it again."""
    cited = select(sources.c.source_id).where(sources.c.item_id == item_id, sources.c.cited == true())
    writing.change(tx, [item_id, *tx.execute(cited).scalars()], shareable=False, confined=True)
    repeating = select(sources.c.item_id).where(sources.c.source_id == item_id)
    removal.erase(tx, items.c.id.in_(repeating), items.c.status == int(Status.QUOTES_SHARED))


def with_hidden(reader: Reader, grants: Sequence[Grant]) -> list[Grant]:
    """Also what awaits the reader's word, and spam, of which the caller must keep only the reader's own."""
    return [*grants, *_as_spam(grants), *privacy.awaiting_confirmation(reader, grants)]


def _here(audience: Audience) -> list[Grant]:
    return [grant for grant in audience.grants if audience.here and grant.chats == (audience.here.id,)]


def _as_spam(grants: Sequence[Grant]) -> list[Grant]:
    return [grant._replace(status=Status.SPAM) for grant in grants if grant.subject is None]


def _self_reported(reader: Reader, audience: Audience) -> list[ColumnElement[bool]]:
    """Conditions for the facts that a reader in their DM has told this agent's groups about themselves."""
    own_words = (grant for grant in audience.grants if grant.sole_author and grant.subject is None)
    return [
        one_of(items.c.chat_id, [chat_id for grant in own_words for chat_id in grant.chats]),
        IS_LEARNT,
        CURRENT,
        items.c.subject == reader.person,
        items.c.author == reader.person,
        items.c.kind.in_(NOTES),
        items.c.status == int(Status.VISIBLE),
    ]


def _speaker(tx: Transaction, grants: Sequence[Grant], person: str) -> Speaker:
    own = items.c.author == person, items.c.kind == Kind.MESSAGE.value
    newest = reading.find(tx, grants, *own, limit=1, newest_first=True)
    return Speaker(person, newest[0].name, newest[0].username) if newest else Speaker(person, None, None)
