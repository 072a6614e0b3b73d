"""Who is in a group, as far as its platform has told."""

from sqlalchemy import or_, select

from memory_plugin.storage import chats
from memory_plugin.storage.schema import members
from memory_plugin.storage.session import Transaction


def present(tx: Transaction, agent: str, chat_key: str) -> dict[str, float]:
    """When each person joined who has not left since."""
    if (chat := chats.find(tx, agent, chat_key)) is None:
        return {}
    stayed = (
        members.c.joined_at > 0,
        or_(members.c.left_at.is_(None), members.c.left_at <= members.c.joined_at),
    )
    joins = select(members.c.person, members.c.joined_at).where(members.c.chat_id == chat.id, *stayed)
    return {row.person: row.joined_at for row in tx.execute(joins)}
