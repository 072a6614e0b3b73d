"""The second format."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _schedule_vacuum()


def _schedule_vacuum() -> None:
    """A file that came from a backup or from `encrypt` may hold stray copies of rows, which erasure misses."""
    connection = op.get_bind()
    if connection.dialect.name == "sqlite" and connection.scalar(sa.text("SELECT last_id FROM ticks")):
        op.execute("INSERT OR REPLACE INTO state VALUES ('compacting', 'true')")
