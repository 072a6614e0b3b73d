"""The rows of chats and of their members."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson
from sqlalchemy import bindparam, func, insert, select, update

from memory_plugin.model.identity import Place, PlatformIdentity
from memory_plugin.model.items import ALL_AGENTS, KNOWLEDGE, Chat, Refusal
from memory_plugin.model.settings import Settings
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import chats, items, members
from memory_plugin.storage.sql.session import Transaction

ABANDONED = "abandoned"  # a mark on a chat that was erased because the bot had been removed
_MAX_TOPICS = 500


class Member(NamedTuple):
    consent: bool | None = None
    erased_until: float = 0.0
    spam_score: float = 0.0
    scored_at: float = 0.0
    spam_count: int = 0
    blocked_until: float = 0.0
    block_count: int = 0
    kept_since: float = 0.0
    joined_at: float | None = None
    left_at: float | None = None
    seen_at: float | None = None


SELECT_CHATS = select(*(chats.c[field] for field in Chat._fields))
_BY_KEY = Prepared(SELECT_CHATS.where(chats.c.key == bindparam("key"), chats.c.agent == bindparam("agent")))
_BY_ID = Prepared(SELECT_CHATS.where(chats.c.id == bindparam("id")))
_IS_MEMBER = members.c.chat_id == bindparam("chat"), members.c.person == bindparam("who")
_MEMBER = Prepared(select(*(members.c[field] for field in Member._fields)).where(*_IS_MEMBER))
_ADD_MEMBER = Prepared(insert(members).values(chat_id=bindparam("chat"), person=bindparam("who")).inline())
_SEEN = Prepared(update(members).where(*_IS_MEMBER).values(seen_at=bindparam("first")))
_FIRST_MESSAGE = Prepared(
    select(func.min(items.c.at)).where(
        items.c.chat_id == bindparam("chat"), items.c.author == bindparam("who")
    )
)
_NEWEST_MEMBER = Prepared(
    update(chats)
    .where(chats.c.id == bindparam("id"), chats.c.joined_at < bindparam("at"))
    .values(joined_at=bindparam("at"))
)
_CHANGED = update(chats).where(among(chats.c.id, "ids")).values(version=bindparam("tick"))
_MARK_CHANGED, _MARK_SHRUNK = Prepared(_CHANGED), Prepared(_CHANGED.values(shrunk=bindparam("tick")))


def lists_members(platform: str) -> bool:
    """XMTP lists a group's members, so no join is missed. Its encryption also keeps a group's past from those
    who join later, so such a group starts closed."""
    return platform == "xmtp"


def find(tx: Transaction, agent: str, key: str) -> Chat | None:
    """The chat of that key or, where the group has moved, the one that it became."""
    rows = tx.rows(_BY_KEY, agent=agent, key=key)
    if not rows:
        return None
    chat = Chat(*rows[0])
    return chat if chat.moved_to is None else by_id(tx, chat.moved_to)


def by_id(tx: Transaction, chat_id: int) -> Chat:
    return Chat(*tx.rows(_BY_ID, id=chat_id)[0])


def of_agent(tx: Transaction, agent: str) -> list[Chat]:
    found = SELECT_CHATS.where(chats.c.agent == agent, chats.c.moved_to.is_(None)).order_by(chats.c.id)
    return [Chat(*row) for row in tx.execute(found)]


def agents(tx: Transaction) -> list[str]:
    return list(tx.execute(select(chats.c.agent).where(chats.c.agent != ALL_AGENTS).distinct()).scalars())


def ensure(tx: Transaction, agent: str, identity: PlatformIdentity) -> Chat:
    if (chat := find(tx, agent, identity.home)) is None:
        chat = create(tx, agent, identity.home, identity.place, not lists_members(identity.platform))
    if identity.is_group and identity.chat_title not in (None, chat.title):
        change(tx, chat.id, title=identity.chat_title)
    return chat


def ensure_knowledge(tx: Transaction, agent: str) -> Chat:
    return find(tx, agent, KNOWLEDGE) or create(tx, agent, KNOWLEDGE, Place.KNOWLEDGE)


def create(tx: Transaction, agent: str, key: str, place: Place, history_open: bool = True) -> Chat:
    chat_id = tx.new_id()
    row = {"id": chat_id, "agent": agent, "key": key, "place": place.value, "history_open": history_open}
    tx.execute(insert(chats), row)
    return by_id(tx, chat_id)


def change(tx: Transaction, chat_id: int, **columns: Any) -> None:
    tx.execute(update(chats).where(chats.c.id == chat_id).values(columns))


def keep(tx: Transaction, chat_id: int) -> None:
    """The bot is in the chat after all."""
    marks = tx.execute(select(chats.c.marks).where(chats.c.id == chat_id)).scalar_one()
    change(
        tx, chat_id, erase_at=None, marks={name: value for name, value in marks.items() if name != ABANDONED}
    )


def name_topic(tx: Transaction, chat: Chat, thread_id: str, name: str) -> None:
    names = orjson.loads(by_id(tx, chat.id).topics or "{}") | {thread_id: name}
    change(tx, chat.id, topics=orjson.dumps(dict(list(names.items())[-_MAX_TOPICS:])).decode())


def mark_changed(tx: Transaction, chat_ids: Iterable[int], *, shrunk: bool = False) -> None:
    """Tell every process's working memory. `shrunk`: an item may have left some reader's view."""
    tx.run(_MARK_SHRUNK if shrunk else _MARK_CHANGED, ids=listed(chat_ids), tick=tx.tick)


def member(tx: Transaction, chat_id: int, person: str) -> Member | None:
    rows = tx.rows(_MEMBER, chat=chat_id, who=person)
    return Member(*rows[0]) if rows else None


def ensure_member(tx: Transaction, chat_id: int, person: str) -> Member:
    if (found := member(tx, chat_id, person)) is None:
        tx.run(_ADD_MEMBER, chat=chat_id, who=person)
    return found or Member()


def note_seen(tx: Transaction, chat: Chat, who: PlatformIdentity, member: Member, at: float) -> None:
    """Someone whose joining was missed counts as having joined when they were first seen."""
    since = member.joined_at or member.seen_at
    is_back = member.left_at and (since or 0) < member.left_at < at
    if not (who.is_group and (is_back or since is None)) or lists_members(who.platform):
        return
    if is_back:
        change_member(tx, chat.id, who.person, joined_at=at)
    else:
        at = min(at, _first_message_at(tx, chat.id, who.person) or at)
        tx.run(_SEEN, chat=chat.id, who=who.person, first=at)
    tx.run(_NEWEST_MEMBER, id=chat.id, at=at)


def present_since(tx: Transaction, chat_id: int, person: str) -> float | None:
    """When they joined or, failing that, were first seen, in imported history too. None for a stranger."""
    known = member(tx, chat_id, person) or Member()
    sightings = filter(None, [known.seen_at, _first_message_at(tx, chat_id, person)])
    return known.joined_at or min(sightings, default=None)


def _first_message_at(tx: Transaction, chat_id: int, person: str) -> float | None:
    at: float | None = tx.rows(_FIRST_MESSAGE, chat=chat_id, who=person)[0][0]
    return at


def refusal_for(tx: Transaction, settings: Settings, chat: Chat | None, person: str) -> Refusal | None:
    """`refusal`, where the person or the whole chat may be new."""
    return refusal(settings, chat, (chat and member(tx, chat.id, person)) or Member())


def refusal(settings: Settings, chat: Chat | None, member: Member) -> Refusal | None:
    """Why nothing of this person's may be stored in this chat, if so."""
    if chat and chat.paused:
        return Refusal.PAUSED
    if member.consent is None:
        return Refusal.NEEDS_CONSENT if settings.consent == "opt_in" else None
    return None if member.consent else Refusal.OPTED_OUT


def change_member(tx: Transaction, chat_id: int, person: str, **columns: Any) -> None:
    ensure_member(tx, chat_id, person)
    tx.execute(update(members).where(*_IS_MEMBER).values(columns), {"chat": chat_id, "who": person})
