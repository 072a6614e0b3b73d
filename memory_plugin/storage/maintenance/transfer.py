"""Moves an embedded store to PostgreSQL."""

from pydantic import SecretStr
from sqlalchemy import Table, delete, select

from memory_plugin.model.errors import InputError, SettingsError
from memory_plugin.model.settings import Settings
from memory_plugin.storage import removal
from memory_plugin.storage.maintenance import checking
from memory_plugin.storage.sql import files, locks, migrations
from memory_plugin.storage.sql.schema import chats, metadata
from memory_plugin.storage.sql.session import Transaction, own_session

_PAGE = 2000


def move(settings: Settings, database_url: str | None = None) -> int:
    """Copy the store of `data_dir` into an empty database, all or nothing, and count its items. This blocks."""
    url = SecretStr(database_url) if database_url else settings.database_url
    if url is None:
        raise SettingsError("There is no database to move to. Set MEMORY_DATABASE_URL.")
    if files.is_unused(settings.data_dir):
        raise InputError(f"There is no embedded store in {settings.data_dir}.")
    with (
        locks.sole_use(settings.data_dir),
        own_session(settings.model_copy(update={"database_url": None})) as source,
        own_session(settings.model_copy(update={"database_url": url})) as target,
    ):
        migrations.upgrade(source)
        migrations.upgrade(target)
        while source.write(removal.purge):  # what is being erased must not get a second home
            pass
        return source.read(lambda old: target.write(lambda new: _copy_store(old, new)))


def _copy_store(source: Transaction, target: Transaction) -> int:
    if target.execute(select(chats.c.id).limit(1)).first():
        raise InputError(
            "The PostgreSQL database already holds a memory. Give an empty one; nothing was changed."
        )
    target.connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    for table in metadata.sorted_tables:
        _copy_table(source, target, table)
    return checking.count_items(source)


def _copy_table(source: Transaction, target: Transaction, table: Table) -> None:
    dialect = target.connection.dialect
    columns = ", ".join(dialect.identifier_preparer.quote(name) for name in table.c.keys())  # noqa: SIM118
    # SQLite's own values, 0 for false and JSON as text, are what COPY reads.
    rows = source.connection.exec_driver_sql(f"SELECT {columns} FROM {table.name}")
    target.execute(delete(table))
    with target.connection.connection.cursor().copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
        for page in rows.partitions(_PAGE):
            for row in page:
                copy.write_row(row)
    target.connection.exec_driver_sql(f"ANALYZE {table.name}")
