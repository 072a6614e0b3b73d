"""The first format."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "chats",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("shrunk", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("length", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("paused", sa.Boolean(), server_default=sa.text("(false)"), nullable=False),
        sa.Column("sharing", sa.Boolean(), nullable=True),
        sa.Column("history_open", sa.Boolean(), nullable=False),
        sa.Column("joined_at", sa.Double(), server_default="0", nullable=False),
        sa.Column("erased_until", sa.Double(), server_default="0", nullable=False),
        sa.Column("moved_to", sa.BigInteger(), nullable=True),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("retention", sa.Double(), nullable=True),
        sa.Column("auto_delete", sa.Double(), nullable=True),
        sa.Column("erase_at", sa.Double(), nullable=True),
        sa.Column("marks", sa.JSON(), server_default="{}", nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("chats_by_key", "chats", ["key", "agent"], unique=True)
    op.create_table(
        "contents",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("terms", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "items",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("chat_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.SmallInteger(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("slot", sa.Text(), nullable=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("edited_at", sa.Double(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("superseded_at", sa.Double(), nullable=True),
        sa.Column("author", sa.Text(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("voice", sa.Text(), nullable=True),
        sa.Column("confined", sa.Boolean(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=True),
        sa.Column("parent_id", sa.BigInteger(), nullable=True),
        sa.Column("category", sa.Text(), nullable=True),
        sa.Column("shareable", sa.Boolean(), nullable=False),
        sa.Column("traits", sa.Integer(), nullable=False),
        sa.Column("usefulness", sa.Double(), nullable=False),
        sa.Column("used_at", sa.Double(), nullable=True),
        sa.Column("learning", sa.SmallInteger(), nullable=False),
        sa.Column("content_id", sa.BigInteger(), nullable=False),
        sa.Column("vector_id", sa.BigInteger(), nullable=True),
        sa.Column("archived", sa.Boolean(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("items_by_author", "items", ["chat_id", "author", "at"])
    op.create_index("items_by_key", "items", ["chat_id", "key"], unique=True, **_where("key IS NOT NULL"))
    op.create_index("items_by_parent", "items", ["parent_id"], **_where("parent_id IS NOT NULL"))
    op.create_index("items_by_position", "items", ["chat_id", "position"])
    op.create_index("items_by_slot", "items", ["chat_id", "slot"], unique=True, **_where("slot IS NOT NULL"))
    op.create_index("items_by_time", "items", ["chat_id", "at"])
    op.create_index("items_by_version", "items", ["chat_id", "version"])
    op.create_index("items_learnt", "items", ["chat_id", "subject", "kind"], **_where("key IS NULL"))
    op.create_index(
        "items_to_archive", "items", ["chat_id", "at"], **_where("vector_id > 0 AND archived = false")
    )
    op.create_index("items_to_embed", "items", ["at"], **_where("vector_id IS NULL"))
    op.create_index("items_to_expire", "items", ["expires_at"], **_where("expires_at IS NOT NULL"))
    op.create_index("items_to_learn", "items", ["chat_id", "at"], **_where("learning = 1"))
    op.create_index("items_to_purge", "items", ["id"], **_where("status = 4"))
    op.create_table(
        "members",
        sa.Column("chat_id", sa.BigInteger(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("consent", sa.Boolean(), nullable=True),
        sa.Column("joined_at", sa.Double(), nullable=True),
        sa.Column("left_at", sa.Double(), nullable=True),
        sa.Column("erased_until", sa.Double(), server_default="0", nullable=False),
        sa.Column("spam_score", sa.Double(), server_default="0", nullable=False),
        sa.Column("scored_at", sa.Double(), server_default="0", nullable=False),
        sa.Column("spam_count", sa.Integer(), server_default="0", nullable=False),
        sa.Column("blocked_until", sa.Double(), server_default="0", nullable=False),
        sa.Column("block_count", sa.Integer(), server_default="0", nullable=False),
        sa.Column("marks", sa.JSON(), server_default="{}", nullable=False),
        sa.PrimaryKeyConstraint("chat_id", "person"),
        sqlite_with_rowid=False,
    )
    op.create_index("members_by_person", "members", ["person"])
    op.create_table(
        "sources",
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("source_id", sa.BigInteger(), nullable=False),
        sa.Column("cited", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("item_id", "source_id"),
        sqlite_with_rowid=False,
    )
    op.create_index("sources_by_source", "sources", ["source_id"])
    op.create_table(
        "stale_vectors",
        sa.Column("chat_id", sa.BigInteger(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("chat_id", "item_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "state",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "ticks",
        sa.Column("tick", sa.BigInteger(), nullable=False),
        sa.Column("last_id", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "tombstones",
        sa.Column("chat_id", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("chat_id", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "votes",
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("way", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("item_id", "person", "way"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "words",
        sa.Column("chat_id", sa.BigInteger(), nullable=False),
        sa.Column("term", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("voice", sa.SmallInteger(), nullable=False),
        sa.PrimaryKeyConstraint("chat_id", "term", "item_id"),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO ticks (tick, last_id) VALUES (0, 0)")
