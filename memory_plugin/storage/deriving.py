"""The one way to store what was learnt: a derived item has its sources' audience, and is erased with them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, insert, select

from memory_plugin.language.terms import terms_of
from memory_plugin.model.details import Details
from memory_plugin.model.errors import MemoryPluginError
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import DIGESTS, NOTES, SHAREABLE_KINDS, Chat, Item, Kind, Status
from memory_plugin.storage import removal, writing
from memory_plugin.storage.contents import unpack_terms
from memory_plugin.storage.rows import ALIVE, SELECT_ITEMS, WITH_CONTENTS, selected_item
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import contents, items, sources
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content, NewItem

_MAX_MESSAGE_IDS = 100


class SourcesChangedError(MemoryPluginError):
    """A source was erased or edited while the model worked. The transaction is undone."""


class Inheritance(NamedTuple):
    """What an item passes on."""

    id: int
    content_id: int
    chat_id: int
    sole_author: str | None
    since: float
    expires_at: float | None
    confined: bool
    status: int
    subject: str | None


_INHERITANCE = Prepared(select(*items.c[Inheritance._fields]).where(among(items.c.id, "ids"), ALIVE))
_SOURCES = Prepared(select(sources.c.source_id).where(sources.c.item_id == bindparam("item")))
_LINK = Prepared(insert(sources).inline())
_TERMS = Prepared(
    select(items.c.content_id, contents.c.terms).select_from(WITH_CONTENTS).where(among(items.c.id, "ids"))
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    kind: Kind
    text: str
    cites: Sequence[Item] = ()  # its evidence
    shown: Sequence[Item] = ()  # everything else that the model was shown
    replaces: Sequence[Item] = ()  # learnt items that it takes the place of, with their sources
    at: datetime | None = None  # by default, the time of its newest evidence
    author: str | None = None
    name: str | None = None
    subject: str | None = None
    category: str | None = None
    shareable: bool = False  # nominated, and passed by the local check
    confined: bool = False  # it may never leave its chat, whatever its sources are
    status: Status = Status.VISIBLE
    superseded_at: datetime | None = None
    expires_at: datetime | None = None  # at the latest; its evidence may expire sooner
    details: Details = field(default_factory=lambda: Details())


def derive(tx: Transaction, home: Chat, draft: Draft) -> Item:
    evidence = [*draft.cites, *draft.replaces]
    inheritance = check_unchanged(tx, home, [*evidence, *draft.shown])
    said = " ".join(_strings([draft.text, draft.details]))
    repeated = draft.shown if draft.kind in DIGESTS else repeats(tx, said, draft.shown, besides=draft.cites)
    # A bot's question shapes the note on a bare "yes" without lending it a word.
    repeated = [*repeated, *(item for item in draft.shown if item.kind is Kind.REPLY)]
    at = draft.at or max((item.at for item in evidence), default=None)
    seconds = at.timestamp() if at else tx.now

    everything = list(inheritance.values())
    sole_author = _sole_author(everything) if everything else draft.author
    # Known notes are shown beside every batch, so one that is confined confines only what repeats it.
    drawn_on = [*evidence, *repeated, *(item for item in draft.shown if item.kind not in NOTES)]
    confined = draft.confined or any(inheritance[item.id].confined for item in drawn_on)
    from_this_dm_alone = home.key == dm_key(str(draft.subject)) and all(
        source.chat_id == home.id for source in everything
    )
    columns = {
        "author": draft.author or sole_author,
        "subject": draft.subject,
        "sole_author": sole_author if draft.author in (None, sole_author) and not draft.confined else None,
        "category": draft.category,
        "status": int(draft.status),
        "superseded_at": draft.superseded_at and draft.superseded_at.timestamp(),
        "shareable": draft.shareable
        and draft.kind in SHAREABLE_KINDS
        and from_this_dm_alone
        and not confined,
        "confined": confined,
        "since": min([seconds, *(source.since for source in everything)]),
        "expires_at": _first_expiry(
            (inheritance[item.id] for item in (*evidence, *repeated)),
            draft.expires_at.timestamp() if draft.expires_at else None,
        ),
    }
    content = Content(
        draft.text, name=draft.name, message_ids=_message_ids(evidence), details=dict(draft.details)
    )
    (item_id,) = writing.add(tx, home.id, [NewItem(content, draft.kind, seconds, columns)])
    cited = {item.id for item in draft.cites}
    link_new(tx, ((item_id, item.id, item.id in cited) for item in (*draft.cites, *repeated)))
    if draft.replaces:
        _take_over(tx, item_id, [item.id for item in draft.replaces])
    return _load(tx, item_id)


def amend(
    tx: Transaction,
    home: Chat,
    item: Item,
    *,
    cites: Sequence[Item] = (),
    details: Details | None = None,
    replaces: Sequence[Item] = (),
) -> Item:
    """Add evidence to a learnt item, merge others into it, or set its details. Its id and text stay."""
    everything = list(check_unchanged(tx, home, [item, *cites, *replaces]).values())
    content = Content(
        item.text,
        name=item.name,
        message_ids=_message_ids([item, *replaces, *cites]),
        details=dict(item.details if details is None else details),
    )
    writing.rewrite(tx, item.id, content, same_text=True)
    if cites or replaces:
        confined = any(source.confined for source in everything)
        writing.change(
            tx,
            [item.id],
            sole_author=_sole_author(everything),
            since=min(source.since for source in everything),
            expires_at=_first_expiry(everything),
            confined=confined,
            shareable=item.shareable and not confined and all(each.chat_id == home.id for each in everything),
        )
        link(tx, item.id, (source.id for source in cites), cited=True)
    if replaces:
        _take_over(tx, item.id, [other.id for other in replaces])
    return _load(tx, item.id)


def link(
    tx: Transaction, item_id: int, source_ids: Iterable[int], *, cited: bool, background: bool = False
) -> None:
    """Note what an item came from, so that an erasure of any of those reaches it."""
    if new := set(source_ids) - {item_id}:
        new -= {source for (source,) in tx.rows(_SOURCES, item=item_id)}
        link_new(tx, ((item_id, source, cited) for source in new), background=background)


def link_new(tx: Transaction, links: Iterable[tuple[int, int, bool]], *, background: bool = False) -> None:
    """Links that are not there yet: an item's id, a source's, and whether it is cited."""
    unique = {(item_id, source_id): cited for item_id, source_id, cited in links}
    tx.run_many(
        _LINK,
        [
            {"item_id": i, "source_id": s, "cited": cited, "background": background}
            for (i, s), cited in unique.items()
        ],
    )


def repeats(tx: Transaction, text: str, shown: Sequence[Item], besides: Sequence[Item] = ()) -> list[Item]:
    """The items that `text` shares a word with, their authors' names included, leaving aside `besides`."""
    terms = _terms_of(tx, [*shown, *besides]) if shown else {}
    own = set(terms_of(text)).difference(*(terms.get(item.revision, ()) for item in besides))
    # Without a word to compare ("me too"), look for the whole text.
    return [
        item
        for item in shown
        if not own.isdisjoint(terms[item.revision]) or (len(item.text) > 5 and item.text in text)
    ]


def inheritance_of(tx: Transaction, item_ids: Iterable[int]) -> dict[int, Inheritance]:
    """Of those items that still exist."""
    return {row[0]: Inheritance(*row) for row in tx.rows(_INHERITANCE, ids=listed(item_ids))}


def _first_expiry(inheritance: Iterable[Inheritance], own: float | None = None) -> float | None:
    return min(filter(None, [own, *(source.expires_at for source in inheritance)]), default=None)


def check_unchanged(tx: Transaction, home: Chat, used: Sequence[Item]) -> dict[int, Inheritance]:
    """Raises unless all are as they were read, and may be kept in `home`."""
    inheritance = inheritance_of(tx, (item.id for item in used))
    for item in used:
        source = inheritance.get(item.id)
        if source is None or source.content_id != item.revision:
            raise SourcesChangedError("a source was erased or edited in the meantime")
        is_owners_word = source.sole_author is not None and home.key == dm_key(source.sole_author)
        if source.status == Status.QUOTES_SHARED or not (source.chat_id == home.id or is_owners_word):
            raise SourcesChangedError("a source is not readable by everyone in the item's chat")
    return inheritance


def _take_over(tx: Transaction, item_id: int, replaced: list[int]) -> None:
    """Stand in for other items, towards both their sources and what derives from them."""
    for cited in (True, False):
        theirs = select(sources.c.source_id).where(sources.c.item_id.in_(replaced), sources.c.cited == cited)
        link(tx, item_id, tx.execute(theirs).scalars().all(), cited=cited)
    dependants = select(sources.c.item_id, sources.c.background).where(sources.c.source_id.in_(replaced))
    for dependant, background in tx.execute(dependants.order_by(sources.c.background)).all():
        link(tx, dependant, [item_id], cited=False, background=background)
    removal.hide(tx, replaced)


def _sole_author(inheritance: Sequence[Inheritance]) -> str | None:
    sole_authors = {source.sole_author for source in inheritance}
    return sole_authors.pop() if len(sole_authors) == 1 else None


def _message_ids(evidence: Iterable[Item]) -> list[str]:
    return list(dict.fromkeys(key for item in evidence for key in item.message_ids))[-_MAX_MESSAGE_IDS:]


def _terms_of(tx: Transaction, used: Sequence[Item]) -> dict[int, list[int]]:
    """By revision, as stored. Only a text that has since been edited or purged is read again."""
    stored = dict(tx.rows(_TERMS, ids=listed(item.id for item in used)))
    return {
        item.revision: [
            *(unpack_terms(stored[item.revision]) if item.revision in stored else terms_of(item.text)),
            *(terms_of(item.name) if item.name and item.kind is not Kind.REPLY else ()),
        ]
        for item in used
    }


def _strings(value: object) -> Iterable[str]:
    """All the text in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(part)


def _load(tx: Transaction, item_id: int) -> Item:
    return selected_item(tx.execute(SELECT_ITEMS.where(items.c.id == item_id)).one())
