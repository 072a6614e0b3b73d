"""Erasure in two steps: mark items and all that came from them as deleted at once, then remove them in batches.

The marked rows are the journal: whoever finds some finishes the work, so a crash cannot undo an erasure.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, insert, select, true

from memory_plugin.language.terms import terms_of
from memory_plugin.model.items import DIGESTS, NOTES, Kind, Learning, Status
from memory_plugin.storage import writing
from memory_plugin.storage.contents import unpack_terms
from memory_plugin.storage.rows import ALIVE, WITH_CONTENTS, decode_body
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.prepared import Prepared, among, listed, one_of
from memory_plugin.storage.sql.schema import DELETED, comparisons, contents, items, sources, tombstones
from memory_plugin.storage.sql.session import Transaction

PURGING = "purging"  # in `state`: the last write that overwrote text, until the log is emptied
_BATCH = 250
_STATEMENTS = (*NOTES, Kind.CROSS_GROUP_MEMORY)  # a summary or profile cites whole stretches of talk


class Reach(IntEnum):
    """Which of the bot's replies go with an item that they were shown. Its direct answers always do."""

    NAMING = 0  # those that name its author: it was small talk
    EXPIRED = 1  # as the next, for an item whose time has run out
    RESEMBLING = 2  # those that resemble it, by words or by meaning
    MATCHED = 3  # also those that quoted it, or had it as a match for their query
    ALL = 4


class Link(NamedTuple):
    source_id: int
    background: bool
    item_id: int
    kind: str
    parent_id: int | None


_DEPENDANTS = Prepared(
    select(sources.c.source_id, sources.c.background, *items.c["id", "kind", "parent_id"])
    .join_from(sources, items, items.c.id == sources.c.item_id)
    .where(among(sources.c.source_id, "ids"), ALIVE)
)
_EVIDENCE = Prepared(
    select(items.c.id)
    .join_from(sources, items, items.c.id == sources.c.source_id)
    .where(
        among(sources.c.item_id, "ids"), sources.c.cited == true(), items.c.kind == Kind.MESSAGE.value, ALIVE
    )
)
_CONTENTS = Prepared(
    select(items.c.id, items.c.kind, contents.c.data)
    .select_from(WITH_CONTENTS)
    .where(among(items.c.id, "ids"))
)
_TERMS_OF_OTHER_SOURCES = Prepared(
    select(contents.c.terms)
    .select_from(WITH_CONTENTS.join(sources, sources.c.source_id == items.c.id))
    .where(sources.c.item_id == bindparam("item"), items.c.kind != Kind.REPLY.value, ALIVE)
)
_DELETED = Prepared(select(items.c.id).where(DELETED).limit(_BATCH))
_ADD_TOMBSTONE = Prepared(insert(tombstones).inline())
_TOMBSTONED = Prepared(
    select(tombstones.c.key).where(tombstones.c.chat_id == bindparam("chat"), among(tombstones.c.key, "keys"))
)
_COMPARE = Prepared(insert(comparisons).inline())


def erase(tx: Transaction, *conditions: ColumnElement[bool], reach: Reach = Reach.MATCHED) -> int:
    """Delete the items that meet `conditions`, and keep them from ever coming back. Returns how many went."""
    chosen = tx.execute(select(items.c.id, items.c.kind).where(*conditions, ALIVE)).all()
    deleted = mark_deleted(tx, [item.id for item in chosen], reach)
    leave_tombstones(tx, deleted)
    if reach is not Reach.EXPIRED:
        stop_learning_from(tx, _evidence(tx, [item.id for item in chosen if item.kind in _STATEMENTS]))
    return len(deleted)


def stop_learning_from(tx: Transaction, message_ids: Collection[int]) -> None:
    """The messages that an erased note cited stay, but a model that read them would write the note again.

    The mark is in their details, so it outlasts edits and exports. It also gives them a new revision, which
    discards the result of a call that is under way.
    """
    for item_id, _, body in tx.rows(_CONTENTS, ids=listed(message_ids)):
        fields = decode_body(body)
        fields.setdefault("details", {})["note_erased"] = True
        writing.rewrite(tx, item_id, writing.Content(**{"text": ""} | fields), same_text=True)


def mark_deleted(
    tx: Transaction, item_ids: Sequence[int], reach: Reach = Reach.ALL, originals: Mapping[int, set[int]] = {}
) -> list[int]:
    """Hide items and all that derives from them, and return every id that was hidden.

    Replies that only their meaning can decide are left in `comparisons`, for the purge. `originals` is for
    replies that go for repeating something: what was shown them is compared with that, and not with them.
    """
    deleted: list[int] = []
    frontier = dict.fromkeys(item_ids, reach)
    compare_with = {each: originals.get(each, {each}) for each in item_ids}
    undecided = defaultdict[int, set[int]](set)
    while frontier:
        deleted += _delete_with_dependants(tx, frontier, compare_with, undecided)
        for each in undecided.keys() & deleted:
            del undecided[each]
        repeating = _repeated_words(
            tx, undecided, by_text=reach > Reach.NAMING, by_name=reach in (Reach.NAMING, Reach.ALL)
        )
        compare_with |= repeating
        frontier = dict.fromkeys(repeating, min(reach, Reach.RESEMBLING))
    if undecided and reach > Reach.NAMING:
        # A reply with a timer of its own outlives an expired item only briefly, which is not worth embedding for.
        timed = select(items.c.id).where(one_of(items.c.id, undecided), items.c.expires_at.is_not(None))
        skipped = set(tx.execute(timed).scalars()) if reach is Reach.EXPIRED else ()
        waiting = tx.execute(select(comparisons).where(one_of(comparisons.c.item_id, undecided)))
        pairs = {(reply, source) for reply in undecided.keys() - skipped for source in undecided[reply]}
        pairs -= set(map(tuple, waiting))
        tx.run_many(_COMPARE, [{"item_id": reply, "source_id": source} for reply, source in pairs])
    return deleted


def dependants(tx: Transaction, item_ids: Sequence[int]) -> list[Link]:
    return list(map(Link._make, tx.rows(_DEPENDANTS, ids=listed(item_ids))))


def _delete_with_dependants(
    tx: Transaction,
    roots: Mapping[int, Reach],
    compare_with: dict[int, set[int]],
    undecided: defaultdict[int, set[int]],
) -> list[int]:
    """Follow the links that erase for certain. The replies at the end of the others join `undecided`."""
    found, kinds, frontier = dict(roots), dict[int, str](), list(roots)
    while frontier:
        links, frontier = dependants(tx, frontier), []
        for link in links:
            reach, theirs = found[link.source_id], compare_with[link.source_id]
            if link.item_id in roots:
                continue
            if link.kind != Kind.REPLY:
                compare_with[link.item_id] = {link.item_id}
                if link.kind in DIGESTS and reach is Reach.MATCHED:
                    reach = Reach.RESEMBLING  # little of a summary is any one message
            elif link.parent_id == link.source_id or reach >= Reach.MATCHED + link.background:
                compare_with.setdefault(link.item_id, set()).update(theirs)
                reach = min(reach, Reach.RESEMBLING)  # what came through a reply is second-hand
            else:
                undecided[link.item_id].update(theirs, () if link.background else [link.source_id])
                continue
            kinds[link.item_id] = link.kind
            if reach > found.get(link.item_id, -1):
                found[link.item_id] = reach
                frontier.append(link.item_id)
    learn_again(tx, [item_id for item_id, kind in kinds.items() if kind in NOTES])
    hide(tx, list(found))
    return list(found)


def _repeated_words(
    tx: Transaction, undecided: Mapping[int, set[int]], *, by_text: bool, by_name: bool
) -> dict[int, set[int]]:
    """For each reply, the deleted items that it shares a word with which it can have from no other source."""
    terms, replies = dict[int, set[int]](), set[int]()
    needed = {*undecided, *(each for doubted in undecided.values() for each in doubted)}
    for item_id, kind, body in tx.rows(_CONTENTS, ids=listed(needed)) if needed else ():
        fields = decode_body(body)
        terms[item_id] = set(terms_of(fields.get("text", "")) if by_text or item_id in undecided else ())
        if kind == Kind.REPLY:
            replies.add(item_id)
        elif by_name:
            terms[item_id].update(terms_of(fields.get("name", "")))
    found = {}
    for reply, doubted in undecided.items():
        own = terms[reply]
        if any(not own.isdisjoint(terms.get(each, ())) for each in doubted):
            own = own.difference(
                *(unpack_terms(row[0]) for row in tx.rows(_TERMS_OF_OTHER_SOURCES, item=reply))
            )
            # A bot's replies share their phrasing, so the words of one count only where there is no original.
            compared = (doubted - replies) or doubted
            if repeated := {each for each in compared if not own.isdisjoint(terms.get(each, ()))}:
                found[reply] = repeated - replies
    return found


def learn_again(tx: Transaction, notes: Sequence[int]) -> None:
    """A fact with ten sources goes with any one of them, so the other nine are learnt from again."""
    if notes:
        writing.set_learning(tx, _evidence(tx, notes), Learning.PENDING)


def _evidence(tx: Transaction, notes: Sequence[int]) -> list[int]:
    return list({each for (each,) in tx.rows(_EVIDENCE, ids=listed(notes))})


def hide(tx: Transaction, item_ids: Sequence[int]) -> None:
    """Mark these items alone as deleted, for when nothing derives from them any more."""
    if item_ids:
        writing.change(tx, item_ids, status=int(Status.DELETED), slot=None, learning=int(Learning.DONE))


def purge(tx: Transaction) -> int:
    """Remove one batch of deleted items, and return how many."""
    ids = [item_id for (item_id,) in tx.rows(_DELETED)]
    if ids:
        writing.remove(tx, ids)
        owe_purge(tx)
    return len(ids)


def owe_purge(tx: Transaction) -> None:
    """Text was overwritten, and the write-ahead log still holds it."""
    state.put(tx, PURGING, tx.tick)


def any_deleted(tx: Transaction) -> bool:
    return bool(tx.rows(_DELETED))


def fingerprint(author: str | None, at: float) -> str:
    """A message by its author and second: exports of most chats have other ids than the live ones."""
    return f"~{author}@{int(at)}"


def learnt_print(kind: str, subject: str | None, at: float) -> str:
    """The same for a learnt item, whose id differs from store to store."""
    return fingerprint(f"{kind} {subject}", at)


def leave_tombstones(tx: Transaction, item_ids: Collection[int]) -> None:
    keys = defaultdict[int, set[str]](set)
    rows = select(*items.c["id", "chat_id", "key", "author", "at", "kind", "subject"])
    for item_id, chat_id, key, author, at, kind, subject in tx.execute(
        rows.where(one_of(items.c.id, item_ids))
    ):
        keys[chat_id].update(
            (key, fingerprint(author, at)) if key else (f"#{item_id}", learnt_print(kind, subject, at))
        )
    for chat_id, chat_keys in keys.items():
        add_tombstones(tx, chat_id, chat_keys)


def add_tombstones(tx: Transaction, chat_id: int, keys: set[str]) -> None:
    new = sorted(keys - tombstoned(tx, chat_id, keys))
    tx.run_many(_ADD_TOMBSTONE, [{"chat_id": chat_id, "key": key, "tick": tx.tick} for key in new])


def tombstoned(tx: Transaction, chat_id: int, keys: Iterable[str]) -> set[str]:
    return {key for (key,) in tx.rows(_TOMBSTONED, chat=chat_id, keys=listed(keys))}
