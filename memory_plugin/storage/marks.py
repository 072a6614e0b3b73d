"""Small notes on a chat or, given a person, on one of its members: which notices were given, and the like."""

from typing import Any

from sqlalchemy import select

from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.storage import chats
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.session import Transaction


def get(tx: Transaction, chat_id: int, person: str | None, name: str) -> Any:
    return _all(tx, chat_id, person).get(name)


def put(tx: Transaction, chat_id: int, person: str | None, name: str, value: float | bool | None) -> bool:
    """Set a mark, and return whether that changed it. Of several processes only one is told so."""
    marks = _all(tx, chat_id, person)
    if marks.get(name) == value:
        return False
    if person is None:
        chats.change(tx, chat_id, marks=marks | {name: value})
    else:
        chats.change_member(tx, chat_id, person, marks=marks | {name: value})
    return True


def put_for(
    tx: Transaction, agent: str, who: PlatformIdentity, name: str, value: float | None, per_person: bool
) -> bool:
    return put(tx, chats.ensure(tx, agent, who).id, who.person if per_person else None, name, value)


def _all(tx: Transaction, chat_id: int, person: str | None) -> dict[str, Any]:
    if person is None:
        query = select(schema.chats.c.marks).where(schema.chats.c.id == chat_id)
    else:
        member = schema.members.c
        query = select(member.marks).where(member.chat_id == chat_id, member.person == person)
    return tx.execute(query).scalar() or {}
