"""The second format."""

import orjson
import sqlalchemy as sa
from alembic import op

from memory_plugin.storage.reindexing import rebuild_terms

revision = "0002"
down_revision = "0001"


_DAY = 86_400


def upgrade() -> None:
    _change_tables()
    rebuild_terms(op.get_bind())
    _count_days()
    _date_first_sight()
    _link_replies_to_all_that_they_were_shown()
    _show_what_was_wrongly_hidden_as_spam()
    op.execute(f"UPDATE chats SET erase_at = erase_at + {23 * _DAY}")  # the wait was 7 days, and is 30
    op.execute("UPDATE chats SET timer_checked_at = 0 WHERE auto_delete > 0 AND " + _HAS_TELEGRAM_BOT)
    _schedule_vacuum()


_HAS_TELEGRAM_BOT = (
    "key LIKE '%telegram%' AND key NOT LIKE '%/%' AND (agent LIKE 'telegram:%' OR "
    "EXISTS (SELECT 1 FROM state WHERE state.key = 'account ' || chats.agent || ' telegram'))"
)


def _change_tables() -> None:
    for table in ("items", "words"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN voice TO sole_author")
    for table, name, kind, default in (
        ("chats", "timezone", sa.Text(), None),
        ("chats", "language", sa.Text(), None),
        ("chats", "history_opened", sa.Boolean(), "false"),
        ("chats", "hides_history", sa.Boolean(), None),
        ("chats", "kept_since", sa.Double(), "0"),
        ("chats", "timer_checked_at", sa.Double(), None),
        ("chats", "topics", sa.Text(), None),
        ("members", "seen_at", sa.Double(), None),
        ("members", "kept_since", sa.Double(), "0"),
        ("sources", "background", sa.Boolean(), "false"),
        ("tombstones", "tick", sa.BigInteger(), "0"),
    ):
        server_default = sa.text(default) if default == "false" else default
        op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=server_default))
    op.create_table(
        "comparisons",
        sa.Column("item_id", sa.BigInteger(), primary_key=True),
        sa.Column("source_id", sa.BigInteger(), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "daily_messages",
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("day", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("messages", sa.BigInteger(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("chats_by_change", "chats", ["agent", "version"])
    op.create_index("tombstones_by_tick", "tombstones", ["tick"])
    _partial_index("chats_to_erase", "chats", ["erase_at"], "erase_at IS NOT NULL")
    _partial_index("items_confined", "items", ["chat_id"], "confined")
    _partial_index("items_by_thread", "items", ["chat_id", "thread_id", "at"], "thread_id IS NOT NULL")
    _partial_index("items_lasting", "items", ["chat_id", "author", "traits"], "traits >= 256")


def _partial_index(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _count_days() -> None:
    # SQLite's cast cuts off the fraction, and PostgreSQL's rounds.
    day = f"i.at / {_DAY}" if op.get_bind().dialect.name == "sqlite" else f"trunc(i.at / {_DAY})"
    op.execute(
        f"INSERT INTO daily_messages SELECT c.agent, CAST({day} AS INTEGER), count(*) "
        "FROM items i JOIN chats c ON c.id = i.chat_id WHERE i.key IS NOT NULL GROUP BY 1, 2"
    )


def _date_first_sight() -> None:
    """XMTP lists its members, so no join was missed there."""
    groups = "SELECT id FROM chats WHERE place = 'group' AND key NOT LIKE 'xmtp%'"
    op.execute(
        "UPDATE members SET seen_at = (SELECT min(at) FROM items WHERE items.chat_id = members.chat_id "
        f"AND items.author = members.person) WHERE chat_id IN ({groups})"
    )
    op.execute(
        "UPDATE chats SET joined_at = coalesce((SELECT max(coalesce(m.joined_at, m.seen_at)) FROM members m "
        "WHERE m.chat_id = chats.id AND coalesce(m.left_at, 0) <= coalesce(m.joined_at, m.seen_at)), 0) "
        f"WHERE id IN ({groups})"
    )
    op.execute("UPDATE chats SET history_opened = true WHERE history_open AND key LIKE 'xmtp%'")


def _link_replies_to_all_that_they_were_shown() -> None:
    """The first format linked a reply only to what it shared a word with, but listed the rest in its details."""
    connection, after = op.get_bind(), 0
    page = sa.text(
        "SELECT i.id, c.data FROM items i JOIN contents c ON c.id = i.content_id "
        "WHERE i.kind = 'reply' AND i.status <> 4 AND i.id > :after ORDER BY i.id LIMIT 1000"
    )
    link = sa.text(
        "INSERT INTO sources (item_id, source_id, cited, background) SELECT :item, id, false, :background "
        "FROM items WHERE id = :source AND status <> 4 ON CONFLICT DO NOTHING"
    )
    while replies := connection.execute(page, {"after": after}).all():
        links = []
        for after, body in replies:
            details = orjson.loads(body).get("details", {})
            links += [
                {"item": after, "source": each, "background": each not in details.get("recalled", ())}
                for each in details.get("used", ())
            ]
        if links:
            connection.execute(link, links)


def _show_what_was_wrongly_hidden_as_spam() -> None:
    """The first format hid mere look-alikes, and blocked people in their own DM."""
    in_dms = "chat_id IN (SELECT id FROM chats WHERE place = 'dm')"
    was_blocked = (
        "EXISTS (SELECT 1 FROM members m WHERE m.chat_id = items.chat_id AND m.person = items.author "
        "AND m.block_count > 0)"
    )
    op.execute(
        f"UPDATE items SET status = 0, learning = 1 WHERE status = 1 AND ({in_dms} OR NOT {was_blocked})"
    )
    op.execute(f"UPDATE members SET spam_score = 0, blocked_until = 0, block_count = 0 WHERE {in_dms}")


def _schedule_vacuum() -> None:
    """A file that came from a backup or from `encrypt` may hold stray copies of rows, which erasure misses."""
    connection = op.get_bind()
    if connection.dialect.name == "sqlite" and connection.scalar(sa.text("SELECT last_id FROM ticks")):
        op.execute("INSERT OR REPLACE INTO state VALUES ('compacting', 'true')")
