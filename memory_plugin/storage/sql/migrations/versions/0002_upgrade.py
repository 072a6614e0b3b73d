"""The second format."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table in ("items", "words"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN voice TO sole_author")
    op.add_column("chats", sa.Column("timezone", sa.Text()))
    op.add_column("chats", sa.Column("language", sa.Text()))
    _schedule_vacuum()


def _schedule_vacuum() -> None:
    """A file that came from a backup or from `encrypt` may hold stray copies of rows, which erasure misses."""
    connection = op.get_bind()
    if connection.dialect.name == "sqlite" and connection.scalar(sa.text("SELECT last_id FROM ticks")):
        op.execute("INSERT OR REPLACE INTO state VALUES ('compacting', 'true')")
