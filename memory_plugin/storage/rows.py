"""An item's row, as read, and the `Item` that it stands for."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson
from sqlalchemy import select

from memory_plugin.model.items import Item, Kind, Status
from memory_plugin.storage.sql.schema import chats, contents, items


class Row(NamedTuple):
    """Numbers come first, so that working memory can cut them out as one block."""

    id: int
    chat_id: int
    position: int
    at: float
    traits: int
    usefulness: float
    parent_id: int | None
    superseded_at: float | None
    expires_at: float | None
    since: float
    content_id: int
    status: int
    shareable: bool
    kind: str
    key: str | None
    author: str | None
    subject: str | None
    sole_author: str | None
    thread_id: str | None
    category: str | None
    body: bytes


decode_body: Callable[[bytes], dict[str, Any]] = orjson.loads  # as `writing.Content` encodes it

ALIVE = items.c.status != int(Status.DELETED)
CURRENT = items.c.superseded_at.is_(None)
IS_LEARNT, IS_SPOKEN = items.c.key.is_(None), items.c.key.is_not(None)
COLUMNS = [*(items.c[field] for field in Row._fields[:-1]), contents.c.data]
WITH_CONTENTS = items.join(contents, contents.c.id == items.c.content_id)
SELECT_ITEMS = select(*COLUMNS, chats.c.key).select_from(
    WITH_CONTENTS.join(chats, chats.c.id == items.c.chat_id)
)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def to_item(row: Row, home: str) -> Item:
    body = decode_body(row.body)
    return Item(
        id=row.id,
        revision=row.content_id,
        kind=Kind(row.kind),
        chat_id=row.chat_id,
        home=home,
        text=body.get("text", ""),
        at=moment(row.at),
        author=row.author,
        name=body.get("name"),
        username=body.get("username"),
        subject=row.subject,
        sole_author=row.sole_author,
        message_ids=tuple(body.get("message_ids", ())) if row.key is None else (row.key,),
        thread_id=row.thread_id,
        parent_id=row.parent_id,
        category=row.category,
        shareable=bool(row.shareable),
        status=Status(row.status),
        usefulness=row.usefulness,
        superseded_at=None if row.superseded_at is None else moment(row.superseded_at),
        expires_at=None if row.expires_at is None else moment(row.expires_at),
        details=body.get("details", {}),
    )


def selected_item(row: Any) -> Item:
    """The item in a row of `SELECT_ITEMS`."""
    *fields, home = row
    return to_item(Row(*fields), home)
