"""Puts a backup in the store's place, and keeps the erasures and opt-outs of the store that it replaces."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import SecretStr

from memory_plugin.history import backups, privacy_state
from memory_plugin.history.records import PrivacyRecord
from memory_plugin.model.errors import InputError, StoreError
from memory_plugin.model.items import ALL_AGENTS
from memory_plugin.model.settings import Settings
from memory_plugin.storage import chats, contents, removal
from memory_plugin.storage.maintenance import checking, encryption, restoring
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql import engines, files, locks, migrations, state
from memory_plugin.storage.sql.session import Transaction, last_id, own_session

_PLAIN_HEADER = b"SQLite format 3\0"


@dataclass
class Restored:
    source: str
    items: int = 0
    replaced_items: int = 0  # how many the replaced store held
    erased_again: int = 0  # items of the backup that had been erased since
    edited_again: int = 0  # messages of the backup that had been edited since
    fault: str | None = None  # what is wrong with the replaced store, whose erasures may then be incomplete
    kept_aside: Path | None = None  # where that store now lies


@dataclass
class _Replaced:
    """What is taken over from the replaced store."""

    records: list[tuple[str, PrivacyRecord]] = field(default_factory=list)  # each with its agent
    edits: list[restoring.Edit] = field(default_factory=list)
    cited_by_erased_notes: list[restoring.MessageKey] = field(default_factory=list)
    kept_private: set[restoring.NoteKey] = field(default_factory=set)
    last_id: int = 0
    store_id: str | None = None


def restore(
    settings: Settings,
    url: str,
    *,
    backup_key: str | None = None,
    before_replacing: Callable[[Restored], object] = lambda _: None,
) -> Restored:
    """Blocks, and is refused while any process has the store open. `backup_key` is for an older key."""
    backups.refuse_postgres(settings, "pg_restore")
    folder = settings.data_dir
    with locks.sole_use(folder), _staging(folder) as stage:
        staged, replaced = settings.model_copy(update={"data_dir": stage}), _Replaced()
        restored = _fetch(url, staged, backup_key)
        if not files.is_unused(folder):
            with own_session(staged) as session:
                agents = session.read(chats.agents)
            restored.fault = _read_replaced(settings, agents, replaced, restored)
            before_replacing(restored)
        with own_session(staged) as session:
            session.write(lambda tx: _take_over(tx, replaced, restored))
            while session.write(removal.purge):
                pass
            session.bare(contents.compact)  # whatever wrote the backup may have left stray copies of rows
            restored.items = session.read(checking.count_items)

        (stage / files.DATABASE_FILE).replace(folder / files.NEXT_DATABASE_FILE)
        if restored.fault:
            restored.kept_aside = _set_aside(folder)
        shutil.rmtree(folder / files.CHROMA_FOLDER, ignore_errors=True)
        files.adopt_next_database(folder)
    return restored


def _fetch(url: str, staged: Settings, backup_key: str | None) -> Restored:
    """Passes over a folder's backups of a store that was never used, which version 0.1.0 made."""
    with closing(backups.fetch(url, staged.data_dir / files.DATABASE_FILE)) as sources:
        for source in sources:
            _prepare(staged, source, backup_key)
            with own_session(staged) as session:
                restored = Restored(source, session.read(checking.count_items))
                if session.read(checking.was_ever_used):
                    break
    return restored


def _prepare(staged: Settings, source: str, backup_key: str | None) -> None:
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


def _read_replaced(
    settings: Settings, agents: list[str], replaced: _Replaced, restored: Restored
) -> str | None:
    """Fills in as much as can be read, and returns what is wrong with the store, if anything.

    `agents` are the backup's: a person may have been erased for an agent that has no chat in this store.
    """

    def read(tx: Transaction) -> bool:
        for agent in {*agents, *chats.agents(tx), ALL_AGENTS}:
            chosen = chats.of_agent(tx, agent)
            replaced.records.extend((agent, each) for each in privacy_state.records(tx, agent, chosen))
            replaced.records.extend((agent, each) for each in privacy_state.tombstones(tx, chosen))
        replaced.last_id, replaced.store_id = last_id(tx), state.get(tx, backups.STORE_ID)
        replaced.kept_private = restoring.notes_kept_private(tx)
        replaced.edits = restoring.edits(tx)
        replaced.cited_by_erased_notes = restoring.cited_by_erased_notes(tx)
        restored.replaced_items = checking.count_items(tx)
        return checking.is_intact(tx)

    try:
        with own_session(settings) as session:
            migrations.upgrade(session)
            return None if session.read(read) else "It fails SQLite's integrity check."
    except StoreError as error:
        return str(error)
    except ValueError:
        return "It holds rows that make no sense."


def _take_over(tx: Transaction, replaced: _Replaced, restored: Restored) -> None:
    tx.last_id = max(tx.last_id, replaced.last_id)  # tombstones and a Chroma server still know those ids
    if state.get(tx, backups.STORE_ID) != replaced.store_id:  # the backup's own store may still be running
        state.put(tx, backups.STORE_ID, None)
    restoring.postpone_erasures(tx, privacy_state.after_a_new_wait(tx))
    for agent, record in replaced.records:
        restored.erased_again += privacy_state.apply(tx, agent, record, is_later=True)
    restored.edited_again = restoring.redo_edits(tx, replaced.edits)
    restoring.stop_learning_from(tx, replaced.cited_by_erased_notes)
    restoring.keep_private(tx, replaced.kept_private)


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
