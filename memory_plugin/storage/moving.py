"""A group that goes on under a new id, as when Telegram makes it a supergroup and message ids start again."""

from sqlalchemy import delete, literal, select, true, update

from memory_plugin.model.identity import Place, PlatformIdentity
from memory_plugin.model.items import Chat
from memory_plugin.storage import chats, removal, writing
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.schema import items, members, tombstones, words
from memory_plugin.storage.sql.session import Transaction

_BEFORE_THE_MOVE = "moved:"


def key_in(chat: Chat, identity: PlatformIdentity, message_id: str | None) -> str | None:
    """The key of a message in `chat`, which a late update may still call by its old id."""
    return None if message_id is None else key_from(chat, identity.chat, message_id)


def key_from(chat: Chat, chat_key: str | None, message_id: str) -> str:
    return message_id if chat.key == chat_key else _BEFORE_THE_MOVE + message_id


def move(tx: Transaction, agent: str, old_key: str, new_key: str) -> None:
    old = chats.find(tx, agent, old_key)
    if old is None or old.key != old_key or old_key == new_key:
        return
    for table in (items, tombstones):
        is_message_id = table.c.key.is_not(None), ~table.c.key.startswith("~"), ~table.c.key.startswith("#")
        renamed = literal(_BEFORE_THE_MOVE) + table.c.key
        tx.execute(update(table).where(table.c.chat_id == old.id, *is_message_id).values(key=renamed))
    if new := chats.find(tx, agent, new_key):
        _absorb(tx, old, new)
    chats.change(tx, old.id, key=new_key, erase_at=None)
    chats.change(tx, chats.create(tx, agent, old_key, Place.GROUP).id, moved_to=old.id)
    chats.mark_changed(tx, [old.id], shrunk=True)


def _absorb(tx: Transaction, old: Chat, new: Chat) -> None:
    """Take in what reached the new id before the news of the move did."""
    in_new = items.c.chat_id == new.id
    archived = tx.execute(select(items.c.id).where(in_new, items.c.archived == true())).scalars()
    writing.mark_stale(tx, [(new.id, item_id) for item_id in archived])
    taken = select(items.c.slot).where(items.c.chat_id == old.id, items.c.slot.is_not(None))
    removal.mark_deleted(
        tx, tx.execute(select(items.c.id).where(in_new, items.c.slot.in_(taken))).scalars().all()
    )
    tx.execute(
        update(items)
        .where(in_new)
        .values(chat_id=old.id, position=items.c.position + old.length, archived=False)
    )
    tx.execute(update(words).where(words.c.chat_id == new.id).values(chat_id=old.id))
    removal.add_tombstones(
        tx, old.id, set(tx.execute(select(tombstones.c.key).where(tombstones.c.chat_id == new.id)).scalars())
    )

    for row in tx.execute(select(members).where(members.c.chat_id == new.id)).all():
        was = chats.ensure_member(tx, old.id, row.person)
        consent = was.consent if row.consent is None else row.consent
        erased_until = max(was.erased_until, row.erased_until)
        kept_since = max(was.kept_since, row.kept_since)
        present = {name: getattr(was, name) or getattr(row, name) for name in ("joined_at", "seen_at")}
        chats.change_member(
            tx,
            old.id,
            row.person,
            consent=consent,
            erased_until=erased_until,
            kept_since=kept_since,
            **present,
        )
    for column in (members.c.chat_id, tombstones.c.chat_id, schema.chats.c.id):
        tx.execute(delete(column.table).where(column == new.id))
    chats.change(tx, old.id, length=old.length + new.length, joined_at=max(old.joined_at, new.joined_at))
