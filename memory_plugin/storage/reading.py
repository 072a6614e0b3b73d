"""Reading under the audience rule: from a grant to SQL."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, ColumnElement, and_, bindparam, false, literal, or_, true

from memory_plugin.model import privacy
from memory_plugin.model.items import BOT, NOTES, SPOKEN, Item, Kind, Status
from memory_plugin.model.privacy import Grant
from memory_plugin.storage.rows import CURRENT, IS_LEARNT, SELECT_ITEMS, selected_item
from memory_plugin.storage.sql.prepared import Prepared, among, listed, one_of
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction

type Bind = Callable[[str], BindParameter[Any]]


class Shape(NamedTuple):
    """Which conditions a grant has. Grants of one shape share their compiled SQL."""

    many_chats: bool
    sole_author: bool
    subject: bool
    shareable: bool
    since: bool
    quotes_shared: bool

    @classmethod
    def of(cls, grant: Grant) -> Shape:
        sole_author, subject, since = (
            value is not None for value in (grant.sole_author, grant.subject, grant.since)
        )
        return cls(
            len(grant.chats) != 1,
            sole_author,
            subject,
            grant.shareable,
            since,
            grant.status is Status.QUOTES_SHARED,
        )

    def in_chats(self, column: ColumnElement[int], bind: Bind = bindparam) -> ColumnElement[bool]:
        return among(column, bind("g_chats")) if self.many_chats else column == bind("g_chats")

    def condition(self, *, by_id: bool = False, bind: Bind = bindparam) -> ColumnElement[bool]:
        """The one translation of a grant. `by_id` keeps the planner off the indexes of a whole chat."""
        parts = [
            self.in_chats(items.c.chat_id + 0 if by_id else items.c.chat_id, bind),
            items.c.status == bind("g_status"),
            or_(items.c.expires_at.is_(None), items.c.expires_at > bind("g_now")),
        ]
        if self.sole_author:
            parts.append(items.c.sole_author == bind("g_sole_author"))
        if self.subject:
            parts.append(items.c.subject == bind("g_subject"))
        if self.subject and not self.quotes_shared:
            parts.append(IS_LEARNT)
        if self.shareable:
            parts += items.c.shareable == true(), CURRENT
        if self.since:
            # The second follows from the first, and has an index.
            parts += items.c.since >= bind("g_since"), items.c.at >= bind("g_since")
        return and_(*parts)

    def index_hint(self) -> list[ColumnElement[bool]]:
        """What `condition` implies already, in the form that an index has."""
        if self.sole_author:
            return [items.c.author == bindparam("g_sole_author")]
        return [items.c.author == BOT] if self.quotes_shared else []


class Filter(NamedTuple):
    """What a caller narrows a read to. None lets everything through."""

    since: float | None = None
    until: float | None = None  # the first moment that is left out
    authors: tuple[str, ...] | None = None
    kinds: tuple[str, ...] | None = None
    thread_id: str | None = None

    @property
    def shape(self) -> tuple[str, ...]:
        """The names of its conditions. Filters of one shape share their compiled SQL."""
        names = [name for name, value in self._asdict().items() if value is not None]
        # These two forms have an index.
        if len(self.authors or ()) == 1:
            names[names.index("authors")] = "author"
        names += ["learnt"] * (self.kinds is not None and set(self.kinds).isdisjoint(SPOKEN))
        return tuple(names)

    @staticmethod
    def conditions(shape: tuple[str, ...]) -> list[ColumnElement[bool]]:
        known = {
            "since": items.c.at >= bindparam("f_since"),
            "until": items.c.at < bindparam("f_until"),
            "authors": among(items.c.author, "f_authors"),
            "kinds": among(items.c.kind, "f_kinds"),
            "thread_id": items.c.thread_id == bindparam("f_thread_id"),
            "author": items.c.author == bindparam("f_author"),
            "learnt": IS_LEARNT,
        }
        return [known[name] for name in shape]

    def values(self) -> dict[str, Any]:
        """The parameters of `conditions`."""
        given = (self._asdict() | {"author": self.authors[0] if self.authors else None}).items()
        return {f"f_{name}": listed(value) if isinstance(value, tuple) else value for name, value in given}


NO_FILTER = Filter()


def newest(tx: Transaction, grants: Iterable[Grant], where: Filter, limit: int) -> list[Item]:
    """The newest granted items that pass the filter, oldest first."""
    found = []
    filters = (
        [where] if where.authors is None else [where._replace(authors=(each,)) for each in where.authors]
    )
    for grant, each in product(grants, filters):
        rows = tx.rows(_newest(Shape.of(grant), each.shape), most=limit, **values(tx, grant), **each.values())
        found += [privacy.as_granted(selected_item(row), grant) for row in rows]
    return sorted(found, key=lambda item: (item.at, item.id))[max(len(found) - limit, 0) :]


@cache
def _newest(shape: Shape, where: tuple[str, ...]) -> Prepared:
    query = SELECT_ITEMS.where(shape.condition(), *shape.index_hint(), *Filter.conditions(where))
    return Prepared(query.order_by(items.c.at.desc(), items.c.id.desc()).limit(bindparam("most")))


def notes_about(tx: Transaction, grants: Iterable[Grant], people: Sequence[str]) -> list[Item]:
    """The learnt statements about these people that still hold, oldest first."""
    is_note = IS_LEARNT, items.c.kind.in_([kind.value for kind in NOTES])
    # Sorted here, or the planner would walk the whole chat by time.
    found = _select(
        tx, grants, SELECT_ITEMS.where(*is_note, one_of(items.c.subject, people), CURRENT), by_id=False
    )
    return sorted(found, key=lambda item: (item.at, item.id))


def reply_of_bot(tx: Transaction, grants: Iterable[Grant], chat_id: int, message_id: str) -> list[Item]:
    is_reply = items.c.kind == Kind.REPLY.value
    return find(tx, grants, items.c.chat_id == chat_id, items.c.key == message_id, is_reply)


def values(tx: Transaction, grant: Grant) -> dict[str, Any]:
    """The parameters of `Shape.condition`."""
    return {
        "g_chats": grant.chats[0] if len(grant.chats) == 1 else listed(grant.chats),
        "g_status": int(grant.status),
        "g_now": tx.now,
        "g_sole_author": grant.sole_author,
        "g_subject": grant.subject,
        "g_since": grant.since,
    }


def visible(tx: Transaction, grants: Iterable[Grant], *, by_id: bool = False) -> ColumnElement[bool]:
    """A condition on `items`, for counts and other queries that return no text."""

    def of(grant: Grant) -> ColumnElement[bool]:
        given = values(tx, grant)
        return Shape.of(grant).condition(by_id=by_id, bind=lambda name: literal(given[name]))

    return or_(false(), *map(of, grants))


def find(
    tx: Transaction,
    grants: Iterable[Grant],
    *conditions: ColumnElement[bool],
    limit: int | None = None,
    newest_first: bool = False,
) -> list[Item]:
    """The granted items that meet `conditions` on the `items` table, in order of time."""
    order = (items.c.at.desc(), items.c.id.desc()) if newest_first else (items.c.at, items.c.id)
    found = _select(tx, grants, SELECT_ITEMS.where(*conditions).order_by(*order).limit(limit), by_id=False)
    return sorted(found, key=lambda item: (item.at, item.id), reverse=newest_first)[:limit]


def by_ids(tx: Transaction, grants: Iterable[Grant], ids: Sequence[int]) -> list[Item]:
    """Those of `ids` that are granted, in the order given."""
    chosen = SELECT_ITEMS.where(one_of(items.c.id, ids))
    found = {item.id: item for item in _select(tx, grants, chosen, by_id=True)}
    return [found[item_id] for item_id in ids if item_id in found]


def _select(tx: Transaction, grants: Iterable[Grant], query: Any, *, by_id: bool) -> list[Item]:
    found = []
    for grant in grants:
        shape = Shape.of(grant)
        rows = tx.execute(query.where(shape.condition(by_id=by_id), *shape.index_hint()), values(tx, grant))
        found += [privacy.as_granted(selected_item(row), grant) for row in rows]
    return found
