"""The bot's reply is derived too: from what it answers, what that quotes, and all that it was shown."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select, update

from memory_plugin.language.terms import terms_of
from memory_plugin.model.identity import Place
from memory_plugin.model.items import SPOKEN, Chat, Item, Kind, Status
from memory_plugin.storage import deriving, removal, writing
from memory_plugin.storage.contents import unpack_terms
from memory_plugin.storage.rows import ALIVE, IS_LEARNT, WITH_CONTENTS, decode_body
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import contents, items, sources
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content, NewItem


class _Source(NamedTuple):
    id: int
    content_id: int
    chat_id: int
    kind: str
    status: int
    parent_id: int | None
    since: float
    expires_at: float | None
    terms: bytes
    body: bytes


_SOURCES = Prepared(
    select(*items.c[_Source._fields[:-2]], contents.c.terms, contents.c.data)
    .select_from(WITH_CONTENTS)
    .where(among(items.c.id, "ids"), ALIVE)
)
_MARK_USED = Prepared(
    update(items).where(among(items.c.id, "ids"), IS_LEARNT).values(used_at=bindparam("now"))
)
_SHOWN_TO = Prepared(
    select(sources.c.item_id)
    .join_from(sources, items, items.c.id == sources.c.item_id)
    .where(sources.c.source_id == bindparam("item"), items.c.kind == Kind.REPLY.value, ALIVE)
)


class Provenance(NamedTuple):
    """What a reply came from, and what it inherits from that."""

    direct: set[int]  # what it answers, quotes or had as a match
    background: set[int]
    since: float
    expires_at: float | None
    quotes_shared: bool

    def columns(self, since: float, expires_at: float | None) -> dict[str, Any]:
        """For a reply with these of its own."""
        return {
            "since": min(since, self.since),
            "expires_at": _earliest([expires_at, self.expires_at]),
            **({"status": int(Status.QUOTES_SHARED)} if self.quotes_shared else {}),
        }


def trace(
    tx: Transaction,
    chat: Chat,
    terms: Collection[int],
    answered_ids: Collection[int],
    asked: str,
    shown: Mapping[int, Item],
    matches: Collection[int],
) -> Provenance | None:
    """For a reply with these terms. None if it may hold something that is no longer kept."""
    answered = _load(tx, answered_ids)
    details = [decode_body(each.body).get("details", {}) for each in answered.values()]
    if len(answered) < len(answered_ids) or any("quotes_unkept" in each for each in details):
        return None
    quoted = {each.parent_id for each in answered.values() if each.parent_id}
    found = answered | _load(tx, {*quoted, *shown})
    own = set(terms).difference(*(unpack_terms(each.terms) for each in answered.values()))
    was_edited = answered and any(each.content_id != each.id for each in answered.values())
    if not quoted <= found.keys() or (was_edited and not own.isdisjoint(terms_of(asked))):
        return None
    if any(_was_withdrawn(tx, item, found.get(item.id), own) for item in shown.values()):
        return None

    direct = {*answered, *quoted, *matches} & found.keys()
    originals = [each for each in found.values() if each.kind != Kind.REPLY]
    repeated = [
        each for each in originals if each.id in answered or not own.isdisjoint(unpack_terms(each.terms))
    ]
    own = own.difference(*(unpack_terms(each.terms) for each in repeated if each.chat_id == chat.id))
    echoed = [
        each
        for each in found.values()
        if each.kind == Kind.REPLY and not own.isdisjoint(unpack_terms(each.terms))
    ]
    drawn_on = [*repeated, *echoed, *(found[each] for each in direct)]
    is_from_elsewhere = any(
        each.status == Status.QUOTES_SHARED or (each.chat_id != chat.id and each.kind != Kind.KNOWLEDGE)
        for each in drawn_on
    )
    return Provenance(
        direct,
        found.keys() - direct,
        since=min((each.since for each in drawn_on if each.chat_id == chat.id), default=float("inf")),
        expires_at=_earliest(each.expires_at for each in repeated),
        quotes_shared=is_from_elsewhere and chat.place == Place.GROUP,
    )


def link(tx: Transaction, item_id: int, provenance: Provenance, recalled: Collection[int]) -> None:
    deriving.link(tx, item_id, provenance.direct, cited=False)
    deriving.link(tx, item_id, provenance.background, cited=False, background=True)
    if recalled:
        tx.run(_MARK_USED, ids=listed(recalled), now=tx.now)


def inherit_more(tx: Transaction, item_id: int, provenance: Provenance) -> None:
    """For a stored reply whose text has changed."""
    was = _load(tx, [item_id])[item_id]
    columns = provenance.columns(was.since, was.expires_at)
    if changed := {name: value for name, value in columns.items() if value != getattr(was, name)}:
        writing.change(tx, [item_id], **changed)


def erase_repeats_of(tx: Transaction, chat: Chat, item_id: int, taken_out: str) -> None:
    """After an edit: of the replies that were shown the item, those that resemble what it no longer says go."""
    if taken_out and (shown_to := [reply for (reply,) in tx.rows(_SHOWN_TO, item=item_id)]):
        # As a deleted item of its own, the text is compared like any other, and then purged.
        (stand_in,) = writing.add(tx, chat.id, [NewItem(Content(taken_out), Kind.MESSAGE, tx.now)])
        deriving.link_new(tx, ((reply, stand_in, False) for reply in shown_to), background=True)
        deleted = removal.mark_deleted(tx, [stand_in], removal.Reach.RESEMBLING)
        removal.leave_tombstones(tx, set(deleted) - {stand_in})


def _was_withdrawn(tx: Transaction, shown: Item, now: _Source | None, own_terms: set[int]) -> bool:
    """Whether the item went while the reply was written, in a way that would have erased the reply."""
    if now is not None and (now.content_id == shown.revision or shown.kind is not Kind.MESSAGE):
        return False
    has_expired = shown.expires_at is not None and shown.expires_at.timestamp() <= tx.now
    is_gone = now is None and shown.kind is not Kind.REPLY and not has_expired
    # A learnt item with no tombstone was only replaced by a newer one.
    if is_gone and (shown.kind in SPOKEN or removal.tombstoned(tx, shown.chat_id, [f"#{shown.id}"])):
        return True
    gone = set(terms_of(shown.text)).difference(unpack_terms(now.terms) if now else ())
    return not own_terms.isdisjoint(gone)


def _load(tx: Transaction, item_ids: Collection[int]) -> dict[int, _Source]:
    return {row[0]: _Source(*row) for row in tx.rows(_SOURCES, ids=listed(item_ids))} if item_ids else {}


def _earliest(times: Iterable[float | None]) -> float | None:
    return min(filter(None, times), default=None)
