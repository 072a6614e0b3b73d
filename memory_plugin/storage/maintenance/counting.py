"""How much an agent holds."""

from typing import NamedTuple

from sqlalchemy import func, select

from memory_plugin.model.items import ALL_AGENTS, Kind, Learning, Status
from memory_plugin.storage import erasing
from memory_plugin.storage.rows import ALIVE
from memory_plugin.storage.sql.schema import chats, items
from memory_plugin.storage.sql.session import Transaction


class Counts(NamedTuple):
    by_kind: dict[str, int]
    chats: int
    spam: int
    pending: int
    held: int
    unembedded: int
    archived: int


def count(tx: Transaction, agent: str, chat_key: str | None = None) -> Counts:
    chosen = [chats.c.agent == agent, ALIVE]
    if chat_key is not None:
        chosen.append(chats.c.key == chat_key)
    tallies = (
        items.c.status == int(Status.SPAM),
        items.c.learning == int(Learning.PENDING),
        items.c.learning == int(Learning.HELD),
        items.c.vector_id.is_(None),
        items.c.archived,
    )
    query = (
        select(
            items.c.chat_id, items.c.kind, func.count(), *(func.count().filter(tally) for tally in tallies)
        )
        .join_from(chats, items, items.c.chat_id == chats.c.id)
        .where(*chosen)
    )
    rows = tx.execute(query.group_by(items.c.chat_id, items.c.kind)).all()
    by_kind = {kind.value: 0 for kind in Kind}
    for _, kind, number, *_ in rows:
        by_kind[kind] += number
    spoken_in = {chat_id for chat_id, kind, *_ in rows if kind != Kind.KNOWLEDGE}
    return Counts(
        by_kind, len(spoken_in), *(sum(row[3 + index] for row in rows) for index in range(len(tallies)))
    )


def erased_with_item(tx: Transaction, agent: str, item_id: int, with_evidence_by: str | None) -> int:
    """Erases it, counts, and takes that back. Run it as a write."""
    tx.connection.exec_driver_sql("SAVEPOINT dry_run")
    erased = erasing.erase_item(tx, [agent, ALL_AGENTS], item_id, with_evidence_by)
    tx.connection.exec_driver_sql("ROLLBACK TO dry_run")
    return erased
