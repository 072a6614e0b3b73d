"""The rows of chats and of their members."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import bindparam, insert, select, update

from memory_plugin.model.identity import Place, PlatformIdentity
from memory_plugin.model.items import ALL_AGENTS, KNOWLEDGE, Chat, Refusal
from memory_plugin.model.settings import Settings
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import chats, members
from memory_plugin.storage.sql.session import Transaction

# Their encryption keeps a group's past from those who join later, and so must the bot.
_PLATFORMS_WITH_CLOSED_HISTORY = {"xmtp"}


class Member(NamedTuple):
    consent: bool | None = None
    erased_until: float = 0.0
    spam_score: float = 0.0
    scored_at: float = 0.0
    spam_count: int = 0
    blocked_until: float = 0.0
    block_count: int = 0


SELECT_CHATS = select(*(chats.c[field] for field in Chat._fields))
_BY_KEY = Prepared(SELECT_CHATS.where(chats.c.key == bindparam("key"), chats.c.agent == bindparam("agent")))
_BY_ID = Prepared(SELECT_CHATS.where(chats.c.id == bindparam("id")))
_IS_MEMBER = members.c.chat_id == bindparam("chat"), members.c.person == bindparam("who")
_MEMBER = Prepared(select(*(members.c[field] for field in Member._fields)).where(*_IS_MEMBER))
_ADD_MEMBER = Prepared(insert(members).values(chat_id=bindparam("chat"), person=bindparam("who")).inline())
_CHANGED = update(chats).where(among(chats.c.id, "ids")).values(version=bindparam("tick"))
_MARK_CHANGED, _MARK_SHRUNK = Prepared(_CHANGED), Prepared(_CHANGED.values(shrunk=bindparam("tick")))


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
    history_open = identity.platform not in _PLATFORMS_WITH_CLOSED_HISTORY
    chat = find(tx, agent, identity.home) or create(tx, agent, identity.home, identity.place, history_open)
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
