"""Who is in a group, as far as its platform has told."""

from typing import NamedTuple

from sqlalchemy import select

from memory_plugin.storage import chats
from memory_plugin.storage.sql.schema import members
from memory_plugin.storage.sql.session import Transaction


class Stay(NamedTuple):
    joined_at: float = 0.0
    goes_on: bool = False


def latest_stays(tx: Transaction, agent: str, chat_key: str) -> dict[str, Stay]:
    """Of each person whose join is known."""
    if (chat := chats.find(tx, agent, chat_key)) is None:
        return {}
    chosen = select(*members.c["person", "joined_at", "left_at"])
    rows = tx.execute(chosen.where(members.c.chat_id == chat.id, members.c.joined_at > 0))
    return {person: Stay(joined, (left or 0) <= joined) for person, joined, left in rows}
