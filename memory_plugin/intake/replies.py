"""The bot's reply is derived too: it hangs on what it answers and on what it repeats of its context."""

from typing import Any, NamedTuple

from sqlalchemy import bindparam, select, update

from memory_plugin.intake.message import BotReply
from memory_plugin.model.items import Chat, Kind, Status
from memory_plugin.storage import deriving, removal, writing
from memory_plugin.storage.rows import SELECT_ITEMS, selected_item
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import items, sources
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import NewItem

# On a message that replies to words which may not be kept. The platform quotes them, so the answer may repeat them.
QUOTES_UNKEPT = "quotes_unkept"

_ITEM = Prepared(SELECT_ITEMS.where(items.c.id == bindparam("id")))
_MARK_USED = Prepared(
    update(items).where(among(items.c.id, "ids"), items.c.key.is_(None)).values(used_at=bindparam("now"))
)
_SOURCES_OF = Prepared(
    SELECT_ITEMS.where(items.c.id.in_(select(sources.c.source_id).where(among(sources.c.item_id, "ids"))))
)


class _Lineage(NamedTuple):
    source_ids: list[int]
    columns: dict[str, Any]  # what it inherits from them


def store(tx: Transaction, chat: Chat, reply: BotReply, new: NewItem) -> int | None:
    """The new item's id; None if it repeats something that was erased while the handler ran."""
    lineage = _trace(tx, chat, reply, new.columns["parent_id"], new.at, new.columns["expires_at"])
    if lineage is None:
        return None
    new.columns |= lineage.columns
    (item_id,) = writing.add(tx, chat.id, [new])
    removal.link(tx, item_id, lineage.source_ids, cited=False)
    if reply.recalled:
        tx.run(_MARK_USED, ids=listed(reply.recalled), now=tx.now)
    return item_id


def relink(tx: Transaction, chat: Chat, reply: BotReply, item_id: int) -> bool:
    """Before an edit, add what the new text repeats. False if that was erased."""
    was = deriving.inheritance_of(tx, [item_id])[item_id]
    parent_id = selected_item(tx.rows(_ITEM, id=item_id)[0]).parent_id
    if (lineage := _trace(tx, chat, reply, parent_id, was.since, was.expires_at)) is None:
        return False
    removal.link(tx, item_id, lineage.source_ids, cited=False)
    if changed := {name: value for name, value in lineage.columns.items() if value != getattr(was, name)}:
        writing.change(tx, [item_id], **changed)
    return True


def _trace(
    tx: Transaction,
    chat: Chat,
    reply: BotReply,
    parent_id: int | None,
    since: float,
    expires_at: float | None,
) -> _Lineage | None:
    answered = [selected_item(row) for row in tx.rows(_ITEM, id=parent_id)] if parent_id else []
    if any(QUOTES_UNKEPT in item.details for item in answered):
        return None
    quoted = [
        selected_item(row) for item in answered if item.parent_id for row in tx.rows(_ITEM, id=item.parent_id)
    ]
    repeated = deriving.repeats(tx, reply.text, [*reply.shown, *quoted], besides=answered)

    # Hanging on an earlier reply would chain every "You're welcome" to the first; its sources stand in.
    earlier = [item.id for item in repeated if item.kind is Kind.REPLY]
    behind = [selected_item(row) for row in tx.rows(_SOURCES_OF, ids=listed(earlier))] if earlier else []
    direct = [item for item in repeated if item.kind is not Kind.REPLY]
    source_ids = {
        item.id for item in (*answered, *direct, *deriving.repeats(tx, reply.text, behind, besides=answered))
    }

    inheritance = deriving.inheritance_of(tx, {*source_ids, *earlier})
    if not inheritance.keys() >= {*source_ids, *earlier}:
        return None
    inherited = [inheritance[source_id] for source_id in source_ids]
    columns: dict[str, Any] = {
        "since": min([since, *(source.since for source in inherited if source.chat_id == chat.id)]),
        "expires_at": deriving.first_expiry(inherited, expires_at),
    }
    if reply.identity.is_group and any(each.chat_id != chat.id and each.subject for each in inherited):
        columns["status"] = int(Status.QUOTES_SHARED)
    return _Lineage(list(source_ids), columns)
