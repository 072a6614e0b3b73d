"""Encrypts an existing store, or changes its key."""

import shutil
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from memory_plugin.model.errors import InputError, SettingsError
from memory_plugin.model.settings import Settings
from memory_plugin.storage.sql import engines, files, locks


def encrypt(settings: Settings, new_key: str | None = None) -> bool:
    """Give the store `new_key`, by default that of the settings. False if it has it already. This blocks.

    After a crash the store is whole, under the old key or the new one, and a second run finishes the work.
    """
    old_key, folder = engines.key_of(settings), settings.data_dir
    if settings.database_url:
        raise SettingsError(
            "encryption_key covers SQLite only. With database_url, encrypt the server's disk."
        )
    if not (new_key := new_key or old_key):
        raise SettingsError("There is no key to encrypt with. Set MEMORY_ENCRYPTION_KEY.")
    driver = engines.sqlite_driver(new_key)
    if files.is_unused(folder):
        raise InputError(f"There is no store in {folder}. A new one is encrypted if encryption_key is set.")
    with locks.sole_use(folder):
        path = files.check_database(folder)
        try:
            key = _key_that_opens(path, driver, [new_key, None, old_key])
            _shred_folder(folder / files.CHROMA_FOLDER)
            if key != new_key:
                with closing(engines.connect_sqlite(path, key, driver)) as database:
                    _export(database, folder / files.NEXT_DATABASE_FILE, new_key)
                files.adopt_next_database(folder)
        except driver.Error as error:
            raise engines.explain(error, settings) from None
        finally:
            files.tidy_up(folder)
    return key != new_key


def _key_that_opens(path: Path, driver: Any, keys: list[str | None]) -> str | None:
    for key in keys[:-1]:
        with suppress(driver.DatabaseError):
            return _opened(path, driver, key)
    return _opened(path, driver, keys[-1])


def _opened(path: Path, driver: Any, key: str | None) -> str | None:
    with closing(engines.connect_sqlite(path, key, driver)) as database:
        database.execute("SELECT count(*) FROM sqlite_master")
    return key


def _export(database: Any, path: Path, key: str) -> None:
    database.execute("PRAGMA journal_mode = DELETE")  # ends the log, which must not outlive its database
    path.touch(mode=0o600)
    database.execute("ATTACH ? AS encrypted KEY ?", (str(path), key))
    database.execute("SELECT sqlcipher_export('encrypted')")
    database.execute("DETACH encrypted")


def _shred_folder(folder: Path) -> None:
    if folder.exists():
        for path in filter(Path.is_file, list(folder.rglob("*"))):
            files.shred(path)
        shutil.rmtree(folder)
