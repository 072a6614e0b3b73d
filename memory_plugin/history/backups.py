"""A backup is the SQLite file as of one moment, under the store's own key, in any place that fsspec reaches."""

import asyncio
import re
import secrets
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from memory_plugin.model.errors import InputError, MemoryPluginError, SettingsError, StoreError
from memory_plugin.model.settings import Settings
from memory_plugin.storage.maintenance import checking
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql import engines, files, state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

KEPT = 7  # scheduled backups; older ones are deleted, and erased text with them
LAST_SCHEDULED = "backed_up_at"
STORE_ID = "store_id"  # in the names of a store's backups, which tells them from another store's

_NAME = re.compile(r"(?P<label>scheduled|memory)-(?P<time>\d{8}T\d{6})Z(-(?P<store>[0-9a-f]{8}))?\.db$")


async def back_up(store: Store, url: str, *, label: str = "memory") -> str:
    """Write a backup to a file, or under a dated name in a folder, and return where it lies."""
    refuse_postgres(store.settings, "pg_dump")
    name = f"{label}-{moment(store.clock()):%Y%m%dT%H%M%S}Z-{await store.db.write(_store_id)}.db"
    return await asyncio.to_thread(_write, store.settings, url, name)


async def back_up_if_due(store: Store) -> None:
    settings, last = store.settings, await store.db.read(state.get, LAST_SCHEDULED, 0)
    if not settings.backup_url or 0 <= store.clock() - last < settings.backup_hours * 3600:
        return
    if await store.db.read(checking.was_ever_used):  # a new store may be standing in for a lost one
        await back_up(store, settings.backup_url.rstrip("/") + "/", label="scheduled")
        await store.db.write(state.put, LAST_SCHEDULED, store.clock())
        await asyncio.to_thread(_prune, settings.backup_url, await store.db.read(state.get, STORE_ID))


def fetch(url: str, target: Path) -> Generator[str]:
    """Copy a backup to `target`, and yield where it came from. For a folder: each in turn, newest first."""
    with _reaching(url) as (system, path):
        paths = _of_the_only_store(system, path, url) if system.isdir(path) else [path]
        for each in paths:
            target.touch(mode=0o600)
            system.get_file(each, str(target))
            yield _place(system, each)


def refuse_postgres(settings: Settings, tool: str) -> None:
    if settings.database_url:
        raise SettingsError(
            f"This store is in PostgreSQL: use {tool} or your provider's snapshots. Chroma rebuilds itself."
        )


def _write(settings: Settings, url: str, dated_name: str) -> str:
    with _reaching(url) as (system, path):
        if url.endswith(("/", "\\")) or system.isdir(path):
            path = f"{path.rstrip('/')}/{dated_name}"
        folder = Path(path).parent if _is_local(system) else None
        if folder and folder.resolve().is_relative_to(settings.data_dir.resolve()):
            raise InputError("A backup cannot lie in the data folder: it would keep what is erased there.")
        if folder:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".memory-backup-", dir=folder) as scratch:
            _snapshot(settings, snapshot := Path(scratch) / dated_name)
            if folder:
                snapshot.replace(path)
            else:
                system.put_file(str(snapshot), path)
        return _place(system, path)


def _snapshot(settings: Settings, target: Path) -> None:
    """One read transaction, so writers go on. SQLCipher gives the copy the same key."""
    key = engines.key_of(settings)
    target.touch(mode=0o600)
    try:
        with closing(engines.connect_sqlite(settings.data_dir / files.DATABASE_FILE, key)) as connection:
            connection.execute("VACUUM INTO ?", (str(target),))
    except engines.sqlite_driver(key).Error as error:
        raise StoreError(f"The backup could not be written: {error}.") from None


def _store_id(tx: Transaction) -> str:
    if (store_id := state.get(tx, STORE_ID)) is None:
        state.put(tx, STORE_ID, store_id := secrets.token_hex(4))
    return str(store_id)


def _prune(url: str, store_id: str) -> None:
    with _reaching(url) as (system, folder):
        own = [
            name for name in _dated(system, folder) if name.group("label", "store") == ("scheduled", store_id)
        ]
        for name in own[KEPT:]:
            system.rm_file(name.string)


def _of_the_only_store(system: Any, folder: str, url: str) -> list[str]:
    """The newest backup may be that of a store which started empty in the place of the one to restore."""
    if not (dated := _dated(system, folder)):
        raise InputError(f"There is no dated backup in {_shown(url)}. Name the file itself.")
    newest = {name["store"]: name.string for name in reversed(dated)}
    if len(newest) > 1:
        listed = "".join(
            f"\n  {_place(system, path)} ({system.size(path):,} bytes)" for path in newest.values()
        )
        raise InputError(
            f"{_shown(url)} holds the backups of several stores. Name a file. Each one's newest:{listed}"
        )
    return [name.string for name in dated]


def _dated(system: Any, folder: str) -> list[re.Match[str]]:
    """Newest first. Version 0.1.0 put no store's id in a name."""
    names = filter(None, map(_NAME.search, system.ls(folder, detail=False)))
    return sorted(names, key=lambda name: name["time"], reverse=True)


@contextmanager
def _reaching(url: str) -> Iterator[tuple[Any, str]]:
    """Other libraries' messages may quote a credential, so only the kind of fault is passed on."""
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url)
    except ImportError:
        raise SettingsError(
            f"{_shown(url)} needs its fsspec driver: pip install s3fs for s3://, or gcsfs for gs://."
        ) from None
    except Exception as error:
        raise InputError(f"{_shown(url)} is no path or fsspec URL ({type(error).__name__}).") from None
    try:
        system.invalidate_cache()
        yield system, path
    except MemoryPluginError:
        raise
    except FileNotFoundError:
        raise InputError(f"{_shown(url)} does not exist, or its bucket does not.") from None
    except Exception as error:
        cause = error.strerror if _is_local(system) and isinstance(error, OSError) else type(error).__name__
        raise StoreError(
            f"{_shown(url)} cannot be used ({cause}). Check the address and your rights."
        ) from None


def _is_local(system: Any) -> bool:
    return "file" in system.protocol


def _place(system: Any, path: str) -> str:
    return path if _is_local(system) else _shown(system.unstrip_protocol(path))


def _shown(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@|(?<=\w)\?.*", "", url) if "://" in url else url
