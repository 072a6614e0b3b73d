"""Puts a backup in the store's place, and keeps the erasures and opt-outs of the store that it replaces."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import func, select, true

from memory_plugin.history import backups, privacy_state
from memory_plugin.history.records import PrivacyRecord
from memory_plugin.model.errors import InputError, StoreError
from memory_plugin.model.items import ALL_AGENTS, SHAREABLE_KINDS
from memory_plugin.model.settings import Settings
from memory_plugin.storage import chats, contents, personal, removal
from memory_plugin.storage.maintenance import checking, encryption
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql import engines, files, locks, migrations
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction, last_id, own_session

_PLAIN_HEADER = b"SQLite format 3\0"


@dataclass
class Restored:
    source: str
    items: int = 0
    erased_again: int = 0  # items of the backup that had been erased since
    fault: str | None = None  # what is wrong with the replaced store, whose erasures may then be incomplete
    kept_aside: Path | None = None  # where that store now lies


@dataclass
class _Legacy:
    """What the replaced store leaves to the restored one."""

    # The backup's: the replaced store may have erased a person for an agent that it has no chat of.
    agents: list[str]
    wishes: list[tuple[str, PrivacyRecord]] = field(default_factory=list)
    kept_private: list[Any] = field(default_factory=list)
    last_id: int = 0


def restore(
    settings: Settings,
    url: str,
    *,
    backup_key: str | None = None,
    before_replacing: Callable[[], object] = lambda: None,
) -> Restored:
    """Blocks, and is refused while any process has the store open. `backup_key` is for an older key."""
    backups.refuse_postgres(settings, "pg_restore")
    folder = settings.data_dir
    with locks.sole_use(folder), _staging(folder) as stage:
        restored = Restored(backups.fetch(url, stage / files.DATABASE_FILE))
        staged = _prepare(settings.model_copy(update={"data_dir": stage}), restored.source, backup_key)
        with own_session(staged) as session:
            legacy = _Legacy(session.read(chats.agents))
        if not files.is_unused(folder):
            before_replacing()
            restored.fault = _read_legacy(settings, legacy)
        with own_session(staged) as session:
            restored.erased_again = session.write(lambda tx: _inherit(tx, legacy))
            while session.write(removal.purge):
                pass
            session.bare(contents.compact)  # whatever wrote the backup may have left stray copies of rows
            restored.items = session.read(lambda tx: tx.execute(select(func.count(items.c.id))).scalar_one())

        (stage / files.DATABASE_FILE).replace(folder / files.NEXT_DATABASE_FILE)
        if restored.fault:
            restored.kept_aside = _set_aside(folder)
        shutil.rmtree(folder / files.CHROMA_FOLDER, ignore_errors=True)
        files.adopt_next_database(folder)
    return restored


def _prepare(staged: Settings, source: str, backup_key: str | None) -> Settings:
    """Bring the fetched file under the store's key and into today's format, if it is a sound backup."""
    with (staged.data_dir / files.DATABASE_FILE).open("rb") as file:
        is_plain = file.read(len(_PLAIN_HEADER)) == _PLAIN_HEADER
    key = None if is_plain else backup_key or engines.key_of(staged)
    as_written = staged.model_copy(update={"encryption_key": key and SecretStr(key)})
    try:
        with own_session(as_written) as session:
            is_sound = session.read(checking.is_intact)
    except StoreError:
        is_sound = False
    if not is_sound:
        causes = (
            "damaged" if is_plain else "no backup, damaged, or encrypted with another key than the one given"
        )
        raise InputError(f"{source} is {causes}. Nothing was changed.")
    with own_session(as_written) as session:
        if session.bare(migrations.revision) is None:
            raise InputError(f"{source} is not a memory-plugin backup. Nothing was changed.")
        migrations.upgrade(session)
    if key != engines.key_of(staged):
        if staged.encryption_key is None:
            raise InputError("The backup is encrypted, so set MEMORY_ENCRYPTION_KEY. Nothing was changed.")
        encryption.encrypt(as_written, engines.key_of(staged))
    return staged


def _read_legacy(settings: Settings, legacy: _Legacy) -> str | None:
    """Fills in as much as can be read, and returns what is wrong with the store, if anything."""

    def read(tx: Transaction) -> bool:
        for agent in {*legacy.agents, *chats.agents(tx), ALL_AGENTS}:
            chosen = chats.of_agent(tx, agent)
            legacy.wishes.extend((agent, wish) for wish in privacy_state.standing(tx, agent, chosen))
            legacy.wishes.extend((agent, wish) for wish in privacy_state.tombstones(tx, chosen))
        legacy.last_id = last_id(tx)
        legacy.kept_private = list(tx.execute(_SHAREABLE_NOTES.where(items.c.confined == true())))
        return checking.is_intact(tx)

    try:
        with own_session(settings) as session:
            migrations.upgrade(session)
            return None if session.read(read) else "It fails SQLite's integrity check."
    except StoreError as error:
        return str(error)
    except ValueError:
        return "It holds rows that make no sense."


_SHAREABLE_NOTES = select(*items.c["id", "subject", "at"]).where(
    items.c.key.is_(None), items.c.kind.in_([kind.value for kind in SHAREABLE_KINDS])
)


def _inherit(tx: Transaction, legacy: _Legacy) -> int:
    tx.last_id = max(tx.last_id, legacy.last_id)  # tombstones and a Chroma server still know those ids
    erased = sum(privacy_state.grant(tx, agent, wish, is_later=True) for agent, wish in legacy.wishes)
    private = set(legacy.kept_private)
    for shared in tx.execute(_SHAREABLE_NOTES.where(items.c.shareable == true())).all():
        if shared in private:
            personal.keep_private(tx, shared.id)
    return erased


def _set_aside(folder: Path) -> Path | None:
    aside = folder / f"{files.DATABASE_FILE}.damaged-{moment(time.time()):%Y%m%dT%H%M%S}Z"
    (folder / f"{files.DATABASE_FILE}-shm").unlink(missing_ok=True)
    moved = [
        path.replace(f"{aside}{suffix}")
        for suffix in ("", "-wal")
        if (path := folder / f"{files.DATABASE_FILE}{suffix}").exists()
    ]
    return next(iter(moved), None)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """In the data folder, so that one rename puts the result in place."""
    stage = folder / files.STAGING_FOLDER
    try:
        yield files.private_folder(stage)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
