"""The data folder: private to its user, and never left without a whole database. All of this blocks."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memory_plugin.model.errors import StoreError

DATABASE_FILE = "memory.db"
NEXT_DATABASE_FILE = "memory.db.unfinished"
STAGING_FOLDER = "memory.db.restoring"
CHROMA_FOLDER = "chroma"
_LAST_DATABASE_FILE = "memory.db.superseded"
_LOG_FILE = "memory.db-wal"
USERS_FILE = "users.lock"
_OUR_NAMES = (DATABASE_FILE, CHROMA_FOLDER, USERS_FILE, "background.", "lost+found")
_SMALLEST_PAGE = 512
_RESTORE = "Put a backup in its place with `memory-plugin restore`, or delete the whole folder to start anew."


def private_folder(folder: Path) -> Path:
    """Make the data folder. One that holds other files too, such as `.`, keeps its permissions."""
    with faults_explained(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if all(path.name.startswith(_OUR_NAMES) for path in folder.iterdir()):
            make_private(folder)
    return folder


def make_private(path: Path) -> None:
    with suppress(PermissionError, FileNotFoundError):  # a mounted volume may belong to root
        if (mode := path.stat().st_mode) & 0o077:
            path.chmod(mode & 0o700)


@contextmanager
def faults_explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"The data folder {folder} cannot be used ({error.strerror}). "
            "MEMORY_DATA_DIR must name a folder that this user may write, on a disk with free space."
        ) from None


def check_database(folder: Path) -> Path:
    """SQLite would take a file that is missing or empty for a new database, and delete its log."""
    path = folder / DATABASE_FILE
    if not path.exists():
        raise StoreError(f"The database {path} is missing. {_RESTORE}")
    size = path.stat().st_size
    if size < _SMALLEST_PAGE or (size % _SMALLEST_PAGE and not (folder / _LOG_FILE).exists()):
        raise StoreError(f"The database {path} is damaged: it was cut off at {size:,} bytes. {_RESTORE}")
    return path


def is_unused(folder: Path) -> bool:
    """Whether nothing tells of a database that was here."""
    traces = DATABASE_FILE, _LAST_DATABASE_FILE, _LOG_FILE, CHROMA_FOLDER
    return not any((folder / name).exists() for name in traces)


def has_room_to_compact(folder: Path) -> bool:
    """SQLite copies the whole database to a temporary file, and from there to its log."""
    return shutil.disk_usage(folder).free > 2 * check_database(folder).stat().st_size


def adopt_next_database(folder: Path) -> None:
    """Put `NEXT_DATABASE_FILE` in the database's place. If this is cut short, the next start finishes it."""
    with (folder / NEXT_DATABASE_FILE).open("r+b") as file:
        os.fsync(file.fileno())
    if (folder / DATABASE_FILE).exists():
        (folder / DATABASE_FILE).replace(folder / _LAST_DATABASE_FILE)
    (folder / NEXT_DATABASE_FILE).replace(folder / DATABASE_FILE)
    tidy_up(folder)


def shred(path: Path) -> None:
    """Overwrite a file, then delete it. One that has another name too, as in a snapshot, is only deleted."""
    if (status := path.stat()).st_nlink == 1:
        with path.open("r+b") as file:
            for start in range(0, status.st_size, 1 << 20):
                file.write(bytes(min(1 << 20, status.st_size - start)))
            file.flush()
            os.fsync(file.fileno())
    path.unlink()


def tidy_up(folder: Path) -> None:
    """Finish or undo the replacement of a database."""
    if (folder / _LAST_DATABASE_FILE).exists():
        if not (folder / DATABASE_FILE).exists():
            (folder / NEXT_DATABASE_FILE).replace(folder / DATABASE_FILE)
        _sync_names(folder)
        shred(folder / _LAST_DATABASE_FILE)
    for path in folder.glob(f"{NEXT_DATABASE_FILE}*"):
        path.unlink()
    shutil.rmtree(folder / STAGING_FOLDER, ignore_errors=True)


def _sync_names(folder: Path) -> None:
    with suppress(PermissionError):  # Windows opens no folders
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
