"""Whether the store is sound."""

from sqlalchemy import func, select

from memory_plugin.storage.sql.schema import chats, contents, items
from memory_plugin.storage.sql.session import Transaction


def is_intact(tx: Transaction) -> bool:
    """Every page and index of an SQLite file agrees, and every item has its text."""
    is_sqlite = tx.connection.dialect.name == "sqlite"
    if is_sqlite and tx.connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
        return False
    if not tx.connection.dialect.has_table(tx.connection, contents.name):
        return True  # a sound file, though not one of ours
    has_text = select(contents.c.id).where(contents.c.id == items.c.content_id).exists()
    return not tx.execute(select(func.count(items.c.id)).where(~has_text)).scalar()


def was_ever_used(tx: Transaction) -> bool:
    return tx.execute(select(chats.c.id).where(chats.c.length > 0).limit(1)).first() is not None


def count_items(tx: Transaction) -> int:
    return int(tx.execute(select(func.count(items.c.id))).scalar_one())
