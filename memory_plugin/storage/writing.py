"""Putting items into the store and changing them, with their contents and word index kept in step."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy import bindparam, delete, insert, select, text, update

from memory_plugin.language.dates import traits_of
from memory_plugin.language.terms import name_terms, terms_of
from memory_plugin.model.items import START_USEFULNESS, Kind, Learning, Status
from memory_plugin.model.limits import DAY
from memory_plugin.storage import chats, contents
from memory_plugin.storage.rows import ALIVE, IS_SPOKEN, WITH_CONTENTS
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.prepared import Prepared, among, listed, one_of
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction


class Content:
    """An item's text and details, ready to store. Making one is the costly part of a write."""

    def __init__(self, text: str, **fields: Any) -> None:
        self.body = orjson.dumps({name: value for name, value in ({"text": text} | fields).items() if value})
        self.terms = [*terms_of(text), *name_terms(fields.get("name"), fields.get("username"))]
        self.traits = traits_of(text)
        self.packed = self.body, contents.pack_terms(self.terms)


@dataclass(slots=True)
class NewItem:
    content: Content
    kind: Kind
    at: float
    columns: dict[str, Any] = field(default_factory=dict)  # any others of the `items` table


_DEFAULTS: dict[str, Any] = dict.fromkeys(items.c.keys()) | {
    "status": int(Status.VISIBLE),
    "learning": int(Learning.DONE),
    "usefulness": START_USEFULNESS,
    "confined": False,
    "shareable": False,
    "archived": False,
}
_INSERT = Prepared(insert(items).inline())
_GROW = Prepared(
    update(schema.chats)
    .where(schema.chats.c.id == bindparam("chat"))
    .values(length=schema.chats.c.length + bindparam("added"), version=bindparam("tick"))
    .returning(schema.chats.c.length, schema.chats.c.agent)
)
_COUNT_DAY = Prepared(
    text(
        "INSERT INTO daily_messages VALUES (:agent, :day, :added) "
        "ON CONFLICT (agent, day) DO UPDATE SET messages = daily_messages.messages + excluded.messages"
    )
)
_DAYS = Prepared(
    select(schema.chats.c.agent, items.c.at)
    .join_from(items, schema.chats, schema.chats.c.id == items.c.chat_id)
    .where(among(items.c.id, "ids"), IS_SPOKEN)
)
_INDEX = Prepared(insert(schema.words).inline())
_UNINDEX = Prepared(
    delete(schema.words).where(
        *(schema.words.c[name] == bindparam(name) for name in ("chat_id", "term", "item_id"))
    )
)
_STORED = Prepared(
    select(
        *items.c["id", "chat_id", "sole_author", "content_id", "vector_id", "archived"],
        schema.contents.c.terms,
    )
    .select_from(WITH_CONTENTS)
    .where(among(items.c.id, "ids"))
)
_STALE = Prepared(insert(schema.stale_vectors).inline())


def author_hash(sole_author: str | None) -> int:
    return zlib.crc32(sole_author.encode()) & 0x7FFF if sole_author else 0


def add(tx: Transaction, chat_id: int, new_items: Sequence[NewItem]) -> list[int]:
    """Store items in a chat and return their ids. An id may be set beforehand, from `tx.new_id()`."""
    ((length, agent),) = tx.rows(_GROW, chat=chat_id, added=len(new_items), tick=tx.tick)
    content_ids = contents.append(tx, (new.content.packed for new in new_items))
    rows, postings = [], []
    for position, (new, content_id) in enumerate(
        zip(new_items, content_ids, strict=True), length - len(new_items)
    ):
        row = {
            **_DEFAULTS,
            "id": content_id,
            "kind": new.kind.value,
            "at": new.at,
            "since": new.at,
            **new.columns,
        }
        row.update(
            chat_id=chat_id,
            position=position,
            content_id=content_id,
            traits=new.content.traits,
            version=tx.tick,
        )
        rows.append(row)
        postings += _postings(chat_id, row["id"], row["sole_author"], new.content.terms)
    tx.run_many(_INSERT, rows)
    tx.run_many(_INDEX, sorted(postings, key=itemgetter("term")))  # a page at a time
    _count_days(tx, ((agent, row["at"]) for row in rows if row["key"]), 1)
    return [row["id"] for row in rows]


def change(tx: Transaction, item_ids: Sequence[int], **columns: Any) -> None:
    """Set columns of items, such as `status` or `usefulness`. What is being erased stays so."""
    chosen = one_of(items.c.id, item_ids), ALIVE
    changed = update(items).where(*chosen).values(version=tx.tick, **columns).returning(items.c.chat_id)
    narrows = not columns.keys() <= {"usefulness", "used_at", "learning", "edited_at"}
    chats.mark_changed(tx, set(tx.execute(changed).scalars()), shrunk=narrows)


def set_learning(tx: Transaction, item_ids: Sequence[int], state: Learning) -> None:
    """No reader sees this column, so working memory is left alone."""
    chosen = one_of(items.c.id, item_ids), ALIVE
    tx.execute(update(items).where(*chosen).values(learning=int(state)))


def rewrite(tx: Transaction, item_id: int, content: Content, *, same_text: bool = False) -> None:
    """Give an item new content, and erase the old. Its vector is made again unless the text is the same."""
    ((_, chat_id, sole_author, old_content_id, *_),) = stored = tx.rows(_STORED, ids=listed([item_id]))
    (content_id,) = contents.append(tx, [content.packed])
    columns: dict[str, Any] = {"content_id": content_id, "version": tx.tick}
    if same_text:
        contents.erase(tx, [old_content_id])
    else:
        _erase_contents(tx, stored)
        tx.run_many(_INDEX, _postings(chat_id, item_id, sole_author, content.terms))
        columns |= {"traits": content.traits, "vector_id": None, "archived": False}
    tx.execute(update(items).where(items.c.id == item_id), columns)
    chats.mark_changed(tx, [chat_id])


def remove(tx: Transaction, item_ids: Sequence[int]) -> None:
    """Delete items that `removal.mark_deleted` has hidden."""
    ids = {"ids": listed(item_ids)}
    _erase_contents(tx, tx.rows(_STORED, **ids))
    _count_days(tx, tx.rows(_DAYS, **ids), -1)
    links = *schema.sources.c["item_id", "source_id"], *schema.comparisons.c, schema.votes.c.item_id
    for column in (items.c.id, *links):
        tx.execute(delete(column.table).where(among(column, "ids")), ids)


def mark_stale(tx: Transaction, vectors: Iterable[tuple[int, int]]) -> None:
    """Queue pairs of chat and item for removal from Chroma."""
    stale = schema.stale_vectors.c
    pairs = set(vectors)
    queued = select(stale.chat_id, stale.item_id).where(
        among(stale.chat_id, "chats"), among(stale.item_id, "ids")
    )
    if pairs:
        chosen = {"chats": listed({chat for chat, _ in pairs}), "ids": listed(item for _, item in pairs)}
        pairs -= {(chat, item) for chat, item in tx.execute(queued, chosen)}
    tx.run_many(_STALE, [{"chat_id": chat, "item_id": item} for chat, item in pairs])


def _count_days(tx: Transaction, messages: Iterable[tuple[str, float]], sign: int) -> None:
    days = Counter((agent, int(at / DAY)) for agent, at in messages)
    tx.run_many(
        _COUNT_DAY, [{"agent": agent, "day": day, "added": sign * n} for (agent, day), n in days.items()]
    )


def _erase_contents(tx: Transaction, stored: list[Any]) -> None:
    erased: list[int | None] = []
    postings, archived = [], []
    for item_id, chat_id, sole_author, content_id, vector_id, is_archived, terms in stored:
        erased += content_id, vector_id
        postings += _postings(chat_id, item_id, sole_author, contents.unpack_terms(terms))
        if is_archived:
            archived.append((chat_id, item_id))
    contents.erase(tx, erased)
    tx.run_many(_UNINDEX, postings)
    mark_stale(tx, archived)


def _postings(
    chat_id: int, item_id: int, sole_author: str | None, terms: Iterable[int]
) -> list[Mapping[str, int]]:
    hashed = author_hash(sole_author)
    return [{"chat_id": chat_id, "term": term, "item_id": item_id, "sole_author": hashed} for term in terms]
