"""Erasure in two steps: hide items and all that came from them at once, then delete them in small batches.

The hidden rows are the journal: whoever finds some finishes the work, so a crash cannot undo an erasure.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, bindparam, insert, select, true

from memory_plugin.items import NOTES, Kind, Learning, Status
from memory_plugin.storage import writing
from memory_plugin.storage.rows import ALIVE
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import DOOMED, items, sources, tombstones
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
_DOOMED = Prepared(select(items.c.id).where(DOOMED).limit(_BATCH))
_BURY = Prepared(insert(tombstones).inline())
_BURIED = Prepared(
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
    """Doom the items that meet `conditions`, and keep the messages among them from ever coming back."""
    chosen = tx.execute(select(items.c.id).where(*conditions, ALIVE))
    doomed = doom(tx, list(chosen.scalars()))
    keys: dict[int, set[str]] = {}
    rows = select(*items.c["id", "chat_id", "key", "author", "at", "kind", "subject"]).where(
        among(items.c.id, "ids")
    )
    for item_id, chat_id, key, author, at, kind, subject in tx.execute(rows, {"ids": listed(doomed)}):
        names = (key, fingerprint(author, at)) if key else (f"#{item_id}", learnt_print(kind, subject, at))
        keys.setdefault(chat_id, set()).update(names)
    for chat_id, chat_keys in keys.items():
        bury(tx, chat_id, chat_keys)
    return len(doomed)


def bury(tx: Transaction, chat_id: int, keys: set[str]) -> None:
    tx.run_many(_BURY, [{"chat_id": chat_id, "key": key} for key in sorted(keys - buried(tx, chat_id, keys))])


def buried(tx: Transaction, chat_id: int, keys: Iterable[str]) -> set[str]:
    return {key for (key,) in tx.rows(_BURIED, chat=chat_id, keys=listed(keys))}


def doom(tx: Transaction, item_ids: Sequence[int]) -> list[int]:
    """Hide items and all that derives from them. Returns every id that was hidden."""
    doomed = [*item_ids, *_doom_dependants(tx, item_ids, spare_replies=False)]
    hide(tx, item_ids)
    return doomed


def doom_learnt_from(tx: Transaction, item_ids: Sequence[int]) -> None:
    """After an edit: what was learnt goes, and what the bot said at the time stays."""
    _doom_dependants(tx, item_ids, spare_replies=True)


def hide(tx: Transaction, item_ids: Sequence[int]) -> None:
    """Doom these items alone, for when nothing derives from them any more."""
    if item_ids:
        writing.change(tx, item_ids, status=int(Status.DOOMED), slot=None, learning=int(Learning.DONE))


def purge(tx: Transaction) -> int:
    """Delete one batch of doomed items, and return how many."""
    ids = [item_id for (item_id,) in tx.rows(_DOOMED)]
    if ids:
        writing.remove(tx, ids)
    return len(ids)


def any_doomed(tx: Transaction) -> bool:
    return bool(tx.rows(_DOOMED))


def _doom_dependants(tx: Transaction, item_ids: Sequence[int], *, spare_replies: bool) -> list[int]:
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
