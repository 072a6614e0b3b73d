"""Who uses the embedded store: any number of bots, or one command that rewrites it. All of this blocks."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from memory_plugin.model.errors import StoreError
from memory_plugin.storage.sql import files

_REWRITTEN = "A command is encrypting, moving or restoring it. Try again afterwards."


def shared_use(folder: Path) -> sqlite3.Connection:
    """Count among the store's users until the result is closed."""
    return _lock(folder, "BEGIN", 5, _REWRITTEN)


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Refused while any process has the store open, and keeps them all out meanwhile."""
    lock = _lock(folder, "BEGIN EXCLUSIVE", 1, "Stop the bot and the HTTP server first; nothing was changed.")
    with closing(lock), files.faults_explained(folder):
        files.tidy_up(folder)
        yield


@contextmanager
def starting(folder: Path) -> Iterator[None]:
    """For one starting process at a time, beside those that run."""
    with closing(_lock(folder, "BEGIN IMMEDIATE", 60, _REWRITTEN)), files.faults_explained(folder):
        files.tidy_up(folder)
        yield


def _lock(folder: Path, begin: str, timeout: float, advice: str) -> sqlite3.Connection:
    """A transaction on an empty database: SQLite's locks can be shared, and end with their process."""
    path = files.private_folder(folder) / files.USERS_FILE
    with files.faults_explained(folder), ExitStack() as on_failure:
        if not path.exists():  # closing a file drops all of this process's locks on it
            path.touch(mode=0o600)
        try:
            lock = sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)
            on_failure.callback(lock.close)
            for statement in ("PRAGMA journal_mode = OFF", begin, "SELECT * FROM sqlite_master"):
                lock.execute(statement)
        except sqlite3.Error as error:
            state = f"is in use. {advice}" if "locked" in str(error) else f"cannot be locked: {error}."
            raise StoreError(f"The store in {folder} {state}") from None
        on_failure.pop_all()
    return lock
