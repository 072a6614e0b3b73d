"""What differs between SQLite, SQLCipher and PostgreSQL: how to connect, and how to begin."""

import sqlite3
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, NullPool, create_engine, make_url

from memory_plugin.errors import StoreError, missing_extra
from memory_plugin.settings import Settings

DATABASE_FILE = "memory.db"

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = NORMAL",  # a killed process loses nothing; a power cut, the last moments
    "secure_delete = ON",
    "wal_autocheckpoint = 4000",
    "journal_size_limit = 33554432",
)


def private_folder(folder: Path) -> Path:
    """Make the data folder, or take an existing one, for this user alone."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise StoreError(
            f"The data folder {folder} cannot be used ({error.strerror}). Set MEMORY_DATA_DIR to one that you own."
        ) from None
    return folder


def sqlite_driver(key: str | None) -> Any:
    if key is None:
        return sqlite3
    try:
        from sqlcipher3 import dbapi2
    except ImportError:
        raise missing_extra("encryption_key", "encryption") from None
    return dbapi2


def connect_sqlite(path: Path, key: str | None) -> Any:
    """A driver connection in autocommit mode, to a file that only this user can read."""
    driver = sqlite_driver(key)
    if not path.exists():  # opening and closing a live database would drop this process's locks on it
        path.touch(mode=0o600)
    connection = driver.connect(path, isolation_level=None, timeout=10, cached_statements=256)
    if key is not None:
        connection.execute("PRAGMA cipher_log_level = NONE")
        connection.execute("PRAGMA key = '{}'".format(key.replace("'", "''")))
    return connection


def open_engine(settings: Settings) -> Engine:
    """An engine in autocommit mode: `Database` begins and ends every transaction itself."""
    options: dict[str, Any] = {
        "poolclass": NullPool,
        "hide_parameters": True,
        "isolation_level": "AUTOCOMMIT",
    }
    folder = private_folder(settings.data_dir)
    if settings.database_url:
        url = make_url(settings.database_url.get_secret_value()).set(drivername="postgresql+psycopg")
        try:
            return create_engine(url, connect_args={"connect_timeout": 5}, **options)
        except ImportError:
            raise missing_extra("database_url", "postgres") from None

    key = settings.encryption_key.get_secret_value() if settings.encryption_key else None

    def connect() -> Any:
        connection = connect_sqlite(folder / DATABASE_FILE, key)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        # SQLite's own wait backs off to 100 ms, and so starves behind an import. `Session` retries instead.
        connection.execute("PRAGMA busy_timeout = 10")
        return connection

    return create_engine(
        "sqlite://", module=sqlite_driver(key), creator=connect, paramstyle="named", **options
    )


def begin_statement(engine: Engine, *, writing: bool) -> str:
    if engine.name == "sqlite":
        return "BEGIN IMMEDIATE" if writing else "BEGIN"
    return "BEGIN" if writing else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"


def is_busy(error: BaseException) -> bool:
    return str(error).startswith("database is locked")


def explain(error: BaseException, settings: Settings) -> StoreError:
    """A driver's error as ours. PostgreSQL's own words can quote a row, so only their code is kept."""
    if settings.database_url:
        code = getattr(error, "sqlstate", None)
        cause = f"refused a statement ({type(error).__name__}, {code})" if code else "cannot be reached"
        return StoreError(f"The PostgreSQL server of database_url {cause}.")
    advice = {
        "database is locked": "Another process has held it for too long.",
        "database or disk is full": "Free some disk space; all that was acknowledged is safe.",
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
