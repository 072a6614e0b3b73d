"""What a restored backup takes over from the store that it replaces, besides erasures and consents."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import func, select, true, update

from memory_plugin.model.items import BOT, SHAREABLE_KINDS, Learning, Status
from memory_plugin.storage import chats, erasing, lookup, personal, removal, writing
from memory_plugin.storage.rows import ALIVE, IS_LEARNT, IS_SPOKEN, WITH_CONTENTS, decode_body
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.schema import contents, items
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content

type MessageKey = tuple[str, str, str]  # its agent, chat and id
type NoteKey = tuple[int, str | None, float]  # an id alone could be another item's in the other store

_MESSAGES = (
    select(*schema.chats.c["agent", "key"], items.c.key)
    .select_from(WITH_CONTENTS.join(schema.chats, schema.chats.c.id == items.c.chat_id))
    .where(IS_SPOKEN, ALIVE)
)
_SHAREABLE_NOTES = select(*items.c["id", "subject", "at"]).where(
    IS_LEARNT, items.c.kind.in_([kind.value for kind in SHAREABLE_KINDS])
)


class Edit(NamedTuple):
    agent: str
    chat: str
    key: str
    edited_at: float
    body: bytes


def edits(tx: Transaction) -> list[Edit]:
    """The present text of every message that was edited."""
    query = _MESSAGES.add_columns(items.c.edited_at, contents.c.data).where(items.c.edited_at.is_not(None))
    return [Edit._make(row) for row in tx.execute(query)]


def redo_edits(tx: Transaction, made: Iterable[Edit]) -> int:
    """Returns how many messages got their newer text."""
    count = 0
    for edit in made:
        old = _message(tx, edit.agent, edit.chat, edit.key)
        if not old or old.body == edit.body or (old.edited_at or 0) > edit.edited_at:
            continue
        erasing.delete_learnt_from(tx, [old.id])
        writing.rewrite(tx, old.id, Content(**{"text": ""} | decode_body(edit.body)))
        writing.change(tx, [old.id], edited_at=edit.edited_at)
        if old.author != BOT and old.status == Status.VISIBLE and old.learning != Learning.HELD:
            writing.set_learning(tx, [old.id], Learning.PENDING)
        count += 1
    return count


def cited_by_erased_notes(tx: Transaction) -> list[MessageKey]:
    """The backup may be from before such a note was learnt, so that its tombstone finds nothing."""
    is_marked = func.instr(contents.c.data, b'"note_erased":true') > 0
    return [(agent, chat, key) for agent, chat, key in tx.execute(_MESSAGES.where(is_marked))]


def stop_learning_from(tx: Transaction, messages: Iterable[MessageKey]) -> None:
    removal.stop_learning_from(tx, [found.id for each in messages if (found := _message(tx, *each))])


def notes_kept_private(tx: Transaction) -> set[NoteKey]:
    return {
        (row.id, row.subject, row.at)
        for row in tx.execute(_SHAREABLE_NOTES.where(items.c.confined == true()))
    }


def keep_private(tx: Transaction, notes: Collection[NoteKey]) -> None:
    for shared in tx.execute(_SHAREABLE_NOTES.where(items.c.shareable == true())).all():
        if tuple(shared) in notes:
            personal.keep_private(tx, shared.id)


def postpone_erasures(tx: Transaction, until: float) -> None:
    """Of the chats that had removed the bot."""
    tx.execute(update(schema.chats).where(schema.chats.c.erase_at < until).values(erase_at=until))


def _message(tx: Transaction, agent: str, chat_key: str, key: str) -> lookup.Stored | None:
    chat = chats.find(tx, agent, chat_key)
    found = lookup.by_keys(tx, chat.id, [key]).get(key) if chat else None
    return found if found and found.status != Status.DELETED else None
