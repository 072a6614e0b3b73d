"""Erasure in two steps: hide items and all that came from them at once, then delete them in small batches.

The hidden rows are the journal: whoever finds some finishes the work, so a crash cannot undo an erasure.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, bindparam, insert, select, true

from memory_plugin.model.items import NOTES, Kind, Learning, Status
from memory_plugin.storage import writing
from memory_plugin.storage.rows import ALIVE
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import DELETED, items, sources, tombstones
from memory_plugin.storage.sql.session import Transaction

_BATCH = 250

_DEPENDANTS = Prepared(
    select(items.c.id, items.c.kind)
    .join_from(sources, items, items.c.id == sources.c.item_id)
    .where(among(sources.c.source_id, "ids"))
)
_EVIDENCE = Prepared(
    select(items.c.id)
    .join_from(sources, items, items.c.id == sources.c.source_id)
    .where(among(sources.c.item_id, "ids"), sources.c.cited == true(), items.c.kind == Kind.MESSAGE.value)
)
_DELETED = Prepared(select(items.c.id).where(DELETED).limit(_BATCH))
_ADD_TOMBSTONE = Prepared(insert(tombstones).inline())
_TOMBSTONED = Prepared(
    select(tombstones.c.key).where(tombstones.c.chat_id == bindparam("chat"), among(tombstones.c.key, "keys"))
)
_SOURCES = Prepared(select(sources.c.source_id).where(sources.c.item_id == bindparam("item")))
_LINK = Prepared(insert(sources).inline())


def fingerprint(author: str | None, at: float) -> str:
    """A message by its author and second: exports of most chats have other ids than the live ones."""
    return f"~{author}@{int(at)}"


def learnt_print(kind: str, subject: str | None, at: float) -> str:
    """The same for a learnt item, whose id differs from store to store."""
    return fingerprint(f"{kind} {subject}", at)


def erase(tx: Transaction, *conditions: ColumnElement[bool]) -> int:
    """Delete the items that meet `conditions`, and keep the messages among them from ever coming back."""
    chosen = tx.execute(select(items.c.id).where(*conditions, ALIVE))
    deleted = mark_deleted(tx, list(chosen.scalars()))
    keys: dict[int, set[str]] = {}
    rows = select(*items.c["id", "chat_id", "key", "author", "at", "kind", "subject"]).where(
        among(items.c.id, "ids")
    )
    for item_id, chat_id, key, author, at, kind, subject in tx.execute(rows, {"ids": listed(deleted)}):
        names = (key, fingerprint(author, at)) if key else (f"#{item_id}", learnt_print(kind, subject, at))
        keys.setdefault(chat_id, set()).update(names)
    for chat_id, chat_keys in keys.items():
        add_tombstones(tx, chat_id, chat_keys)
    return len(deleted)


def add_tombstones(tx: Transaction, chat_id: int, keys: set[str]) -> None:
    tx.run_many(
        _ADD_TOMBSTONE,
        [{"chat_id": chat_id, "key": key} for key in sorted(keys - tombstoned(tx, chat_id, keys))],
    )


def tombstoned(tx: Transaction, chat_id: int, keys: Iterable[str]) -> set[str]:
    return {key for (key,) in tx.rows(_TOMBSTONED, chat=chat_id, keys=listed(keys))}


def mark_deleted(tx: Transaction, item_ids: Sequence[int]) -> list[int]:
    """Hide items and all that derives from them. Returns every id that was hidden."""
    deleted = [*item_ids, *_delete_dependants(tx, item_ids, spare_replies=False)]
    hide(tx, item_ids)
    return deleted


def delete_learnt_from(tx: Transaction, item_ids: Sequence[int]) -> None:
    """After an edit: what was learnt goes, and what the bot said at the time stays."""
    _delete_dependants(tx, item_ids, spare_replies=True)


def hide(tx: Transaction, item_ids: Sequence[int]) -> None:
    """Delete these items alone, for when nothing derives from them any more."""
    if item_ids:
        writing.change(tx, item_ids, status=int(Status.DELETED), slot=None, learning=int(Learning.DONE))


def purge(tx: Transaction) -> int:
    """Delete one batch of deleted items, and return how many."""
    ids = [item_id for (item_id,) in tx.rows(_DELETED)]
    if ids:
        writing.remove(tx, ids)
    return len(ids)


def any_deleted(tx: Transaction) -> bool:
    return bool(tx.rows(_DELETED))


def _delete_dependants(tx: Transaction, item_ids: Sequence[int], *, spare_replies: bool) -> list[int]:
    roots, found = set(item_ids), dict[int, str]()
    frontier: Iterable[int] = roots
    while frontier:
        step = tx.rows(_DEPENDANTS, ids=listed(frontier))
        new = {item_id: kind for item_id, kind in step if item_id not in found and item_id not in roots}
        found |= new
        frontier = new
    if spare_replies:
        _link_replies(tx, [item_id for item_id, kind in found.items() if kind == Kind.REPLY], roots)
        found = {item_id: kind for item_id, kind in found.items() if kind != Kind.REPLY}
    # A fact with ten sources falls with any one of them; the other nine are learnt from again.
    if extracted := [item_id for item_id, kind in found.items() if kind in NOTES]:
        evidence = {item_id for (item_id,) in tx.rows(_EVIDENCE, ids=listed(extracted))}
        writing.set_learning(tx, list(evidence), Learning.PENDING)
    hide(tx, list(found))
    return list(found)


def _link_replies(tx: Transaction, replies: list[int], roots: set[int]) -> None:
    """A spared reply may repeat a learnt item that is going, so it must hang on the message itself."""
    for reply in replies:
        link(tx, reply, roots, cited=False)


def link(tx: Transaction, item_id: int, source_ids: Iterable[int], *, cited: bool) -> None:
    """Note what an item came from, so that it is erased with any of those."""
    if new := set(source_ids) - {item_id}:
        new -= {source for (source,) in tx.rows(_SOURCES, item=item_id)}
        link_new(tx, ((item_id, source, cited) for source in new))


def link_new(tx: Transaction, links: Iterable[tuple[int, int, bool]]) -> None:
    """Links that are not there yet: an item's id, a source's, and whether it is cited."""
    unique = {(item_id, source_id): cited for item_id, source_id, cited in links}
    tx.run_many(_LINK, [{"item_id": i, "source_id": s, "cited": cited} for (i, s), cited in unique.items()])
