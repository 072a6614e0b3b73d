"""What differs between SQLite, SQLCipher and PostgreSQL: how to connect, and how to begin."""

import sqlite3
from contextlib import closing
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from memory_plugin.model.errors import SettingsError, StoreError, missing_extra
from memory_plugin.model.settings import Settings
from memory_plugin.storage.sql import files, locks
from memory_plugin.storage.sql.files import DATABASE_FILE

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # a commit waits for the disk, so a power cut loses nothing that was acknowledged
    "fullfsync = ON",  # on macOS a plain sync leaves the data in the drive's cache
    "wal_autocheckpoint = 4000",
    "journal_size_limit = 33554432",
    "busy_timeout = 10",  # SQLite's own wait backs off, and so starves behind an import. `Session` retries.
)
_ENGINE_OPTIONS: dict[str, Any] = {
    "poolclass": NullPool,
    "hide_parameters": True,
    "isolation_level": "AUTOCOMMIT",
}
# Unless the address says otherwise. A server that falls silent is given up within half a minute.
_POSTGRES_OPTIONS = {
    "application_name": "memory-plugin",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
# Every query has its index. Left to its statistics, the planner reads all chats to answer for one.
_POSTGRES_PLANNING = "SET enable_seqscan = off; SET random_page_cost = 1.1; SET jit = off"
BEGIN_STATEMENTS = {  # of a read, and of a write
    "sqlite": ("BEGIN", "BEGIN IMMEDIATE"),
    "postgresql": (
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        # Writers take turns, so one whose process is frozen must not keep its turn.
        "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'; SET LOCAL lock_timeout = '20s'",
    ),
}
# Seconds to wait for an answer to one statement. It is above the wait for a lock.
silence_timeout = ContextVar("silence_timeout", default=25.0)
LONG_STATEMENT = 3600.0  # for a migration or a VACUUM, whose time grows with the store
_CUT_OFF = ("08006", "25P03", "57P01", "57P02", "57P03")
_POSTGRES_CAUSES = {
    "42501": "does not let this user make or change tables there",
    "53100": "has a full disk; all that was acknowledged is safe",
    "55P03": "is locked: another process has held it for too long",
    "authentication failed": "refused the user or the password",
    "no password supplied": "asks for a password",
    "does not exist": "has no such database or user; make it with `createdb`",
    "too many clients": "has no connection left; each process takes four",
}


def sqlite_driver(key: str | None) -> Any:
    if key is None:
        return sqlite3
    try:
        from sqlcipher3 import dbapi2
    except ImportError:
        raise missing_extra("encryption_key", "encryption") from None
    return dbapi2


def connect_sqlite(path: Path, key: str | None, driver: Any = None) -> Any:
    """A driver connection in autocommit mode, to a file that only this user can read."""
    driver = driver or sqlite_driver(key)
    if not path.exists():  # opening and closing a live database would drop this process's locks on it
        path.touch(mode=0o600)
    connection = driver.connect(path, isolation_level=None, timeout=10, cached_statements=256)
    connection.execute("PRAGMA cipher_log_level = NONE")  # plain SQLite ignores it
    if key is not None:
        connection.execute("PRAGMA key = '{}'".format(key.replace("'", "''")))
    # Only some builds have this on by default. Without it, VACUUM and backups leave stray copies of rows.
    connection.execute("PRAGMA secure_delete = ON")
    return connection


def key_of(settings: Settings) -> str | None:
    return settings.encryption_key.get_secret_value() if settings.encryption_key else None


def prepare_database(settings: Settings) -> None:
    """Make the database of a new store. It appears whole, so an empty file can only mean damage."""
    folder, driver = settings.data_dir, sqlite_driver(key_of(settings))
    with locks.starting(folder):
        if files.is_unused(folder):
            try:
                with closing(connect_sqlite(folder / files.NEXT_DATABASE_FILE, key_of(settings))) as new:
                    new.execute("PRAGMA journal_mode = WAL")
            except driver.Error as error:
                raise explain(error, settings) from None
            files.adopt_next_database(folder)
        for path in folder.glob(f"{DATABASE_FILE}*"):
            files.make_private(path)


def open_engine(settings: Settings) -> Engine:
    """An engine in autocommit mode: `Session` begins and ends every transaction itself."""
    if settings.database_url:
        return _postgres_engine(settings.database_url.get_secret_value())
    key = key_of(settings)

    def connect() -> Any:
        connection = connect_sqlite(files.check_database(settings.data_dir), key)
        try:
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        return connection

    return create_engine("sqlite://", module=sqlite_driver(key), creator=connect, **_ENGINE_OPTIONS)


def _postgres_engine(address: str) -> Engine:
    try:
        url = make_url(address)
    except ArgumentError, ValueError:
        raise SettingsError("database_url must read postgresql://USER:PASSWORD@HOST:PORT/DATABASE") from None
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_OPTIONS, **url.query})
    try:
        engine = create_engine(url, **_ENGINE_OPTIONS)
    except ImportError:
        raise missing_extra("database_url", "postgres") from None
    event.listen(engine, "do_connect", _connect_postgres)
    event.listen(engine, "connect", lambda connection, _: connection.execute(_POSTGRES_PLANNING))
    return engine


def _connect_postgres(
    _dialect: object, _record: object, arguments: list[Any], options: dict[str, Any]
) -> Any:
    """A frozen server's kernel keeps the connection alive, so only a limit on each wait notices it."""
    import psycopg

    class Limited(psycopg.Connection[Any]):
        def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
            try:
                return super().wait(gen, interval, timeout or silence_timeout.get())
            except psycopg.errors._WaitTimeout:
                if timeout:
                    raise
                self.close()
                raise psycopg.OperationalError("the server is silent") from None

    return Limited.connect(*arguments, **options)


def is_busy(error: BaseException) -> bool:
    return str(error).startswith("database is locked")


def is_cut_off(error: BaseException) -> bool:
    """Whether PostgreSQL, or the way to it, has gone."""
    code = getattr(error, "sqlstate", "")
    return code in _CUT_OFF or (
        code is None and type(error).__name__ in ("OperationalError", "ConnectionTimeout")
    )


def explain(error: BaseException, settings: Settings) -> StoreError:
    """A driver's error as ours. PostgreSQL's own words can quote a row, so only their code is kept."""
    if settings.database_url:
        code = getattr(error, "sqlstate", None)
        known = (cause for sign, cause in _POSTGRES_CAUSES.items() if sign in (code or str(error)))
        cause = next(
            known,
            "cannot be reached" if is_cut_off(error) else f"refused a statement ({type(error).__name__})",
        )
        return StoreError(f"The PostgreSQL server of database_url {cause}.")
    advice = {
        "database is locked": "Another process has held it for too long.",
        "database or disk is full": "Free some disk space; all that was acknowledged is safe.",
        "disk I/O error": "Its disk is full or failing; all that was acknowledged is safe.",
        "attempt to write a readonly database": "This user may not write to it, or its disk is read-only.",
        "unable to open database file": "This user may not open it, or the process has too many open files.",
        "database disk image is malformed": "It is damaged: put a backup in its place with `memory-plugin restore`.",
        "file is not a database": (
            "The encryption_key is wrong, or the store is not encrypted (`memory-plugin encrypt`), or it is damaged."
            if settings.encryption_key
            else "It is encrypted, and encryption_key is not set, or it is damaged."
        ),
    }.get(str(error), "")
    return StoreError(
        f"The store {settings.data_dir / DATABASE_FILE} cannot be used: {error}. {advice}".strip()
    )
