"""What a restored backup takes over from the store that it replaces, besides erasures and consents."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import select, true, update

from memory_plugin.model.items import BOT, SHAREABLE_KINDS, Learning, Status
from memory_plugin.storage import chats, lookup, personal, removal, writing
from memory_plugin.storage.rows import ALIVE, WITH_CONTENTS, decode_body
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.schema import contents, items
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content

type NoteKey = tuple[int, str | None, float]  # an id alone could be another item's in the other store

_SHAREABLE_NOTES = select(*items.c["id", "subject", "at"]).where(
    items.c.key.is_(None), items.c.kind.in_([kind.value for kind in SHAREABLE_KINDS])
)


class Edit(NamedTuple):
    agent: str
    chat: str
    key: str
    edited_at: float
    body: bytes


def edits(tx: Transaction) -> list[Edit]:
    """The present text of every message that was edited."""
    query = select(
        *schema.chats.c["agent", "key"], items.c.key, items.c.edited_at, contents.c.data
    ).select_from(WITH_CONTENTS.join(schema.chats, schema.chats.c.id == items.c.chat_id))
    rows = tx.execute(query.where(items.c.edited_at.is_not(None), items.c.key.is_not(None), ALIVE))
    return [Edit._make(row) for row in rows]


def redo_edits(tx: Transaction, made: Iterable[Edit]) -> int:
    """Returns how many messages got their newer text."""
    count = 0
    for edit in made:
        chat = chats.find(tx, edit.agent, edit.chat)
        old = lookup.by_keys(tx, chat.id, [edit.key]).get(edit.key) if chat else None
        if (
            not old
            or old.status == Status.DELETED
            or old.body == edit.body
            or (old.edited_at or 0) > edit.edited_at
        ):
            continue
        removal.delete_learnt_from(tx, [old.id])
        writing.rewrite(tx, old.id, Content(**{"text": ""} | decode_body(edit.body)))
        writing.change(tx, [old.id], edited_at=edit.edited_at)
        if old.author != BOT and old.status == Status.VISIBLE and old.learning != Learning.HELD:
            writing.set_learning(tx, [old.id], Learning.PENDING)
        count += 1
    return count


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
