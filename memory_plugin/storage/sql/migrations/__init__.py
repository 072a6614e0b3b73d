"""Brings a store to the current format. A migration is `versions/NNNN_name.py`, with revision NNNN."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect

from memory_plugin.model.errors import StoreError
from memory_plugin.storage.sql.engines import LONG_STATEMENT, silence_timeout
from memory_plugin.storage.sql.schema import metadata
from memory_plugin.storage.sql.session import Session

_FOLDER = Path(__file__).parent
_REVISIONS = sorted(path.name[:4] for path in _FOLDER.glob("versions/[0-9]*.py"))
_POSTGRES_LOCK = 0x6D656D00
_ALEMBIC_IN_USE = threading.Lock()  # Alembic keeps the running migration in module globals


def revision(connection: Connection) -> str | None:
    """The store's format; None for an empty one. A later release's, or another program's, is refused."""
    tables = set(inspect(connection).get_table_names())
    found: str | None = None
    if "alembic_version" in tables:
        found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found in _REVISIONS or not (found or tables & metadata.tables.keys()):
        return found
    if found and "ticks" in tables:
        raise StoreError(
            f"The store has format {found}, from a newer version of memory-plugin than this one "
            f"(format {_REVISIONS[-1]}). Upgrade memory-plugin; nothing was changed."
        )
    raise StoreError(
        "The database holds another program's tables. Give memory-plugin one of its own; nothing was changed."
    )


def upgrade(session: Session) -> None:
    """All or nothing, and one process at a time."""
    session.bare(lambda connection: _upgrade(connection, session))


def _upgrade(connection: Connection, session: Session) -> None:
    if revision(connection) == _REVISIONS[-1]:
        return
    from alembic import command, config  # slow to import, and seldom needed

    options = config.Config(attributes={"connection": connection})
    options.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    with _ALEMBIC_IN_USE, session.transaction(writing=True), silence_timeout.set(LONG_STATEMENT):
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_POSTGRES_LOCK})")
        command.upgrade(options, "head")
