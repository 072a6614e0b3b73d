"""What an import asks of the store, a whole batch at a time."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from memory_plugin.model.items import Chat
from memory_plugin.storage import chats, deriving, moving, removal, writing
from memory_plugin.storage.chats import Member
from memory_plugin.storage.lookup import SELECT_STORED, Stored
from memory_plugin.storage.rows import decode_body
from memory_plugin.storage.sql.prepared import Prepared, among, listed, one_of
from memory_plugin.storage.sql.schema import items, members, sources, state, votes
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import NewItem

# An item, its source, whether that is cited, and whether it is background.
type Link = tuple[int, int, bool, bool]

_IN_SECOND = Prepared(
    SELECT_STORED.where(
        items.c.author == bindparam("who"),
        items.c.at >= bindparam("start"),
        items.c.at < bindparam("end"),
        items.c.id + 0 <= bindparam("last"),
    )
)
_AT = Prepared(SELECT_STORED.where(items.c.at == bindparam("time"), items.c.kind == bindparam("of_kind")))
_IN_SLOT = Prepared(SELECT_STORED.where(items.c.slot == bindparam("name")))
_MEMBERS = Prepared(
    select(members.c.person, *members.c[Member._fields]).where(
        members.c.chat_id == bindparam("chat"), among(members.c.person, "people")
    )
)
_PLACE = Prepared(update(items).where(items.c.id == bindparam("item")).values(position=bindparam("place")))
_ADDITIONS = re.compile(r" \(\w+:[^\s)]*\)|\n(File|Venue|Contact): .*")
_VOTE = Prepared(insert(votes).inline())


def twins(tx: Transaction, chat_id: int, messages: Iterable[NewItem], up_to_id: int) -> dict[str, Stored]:
    """By a new message's key, an older item with its author, second and text, or another edit of that."""

    @cache
    def said(author: str, second: int) -> tuple[dict[str, Stored], list[Stored]]:
        rows = tx.rows(_IN_SECOND, chat=chat_id, who=author, start=second, end=second + 1, last=up_to_id)
        stored = [Stored(*row) for row in rows]
        return {_own_words(each.body): each for each in stored}, stored

    found = {}
    for new in messages:
        by_text, stored = said(new.columns["author"], int(new.at))
        is_edit = len(stored) == 1 and stored[0].edited_at != new.columns["edited_at"]
        if stored and (twin := stored[0] if is_edit else by_text.get(_own_words(new.content.body))):
            found[new.columns["key"]] = twin
    return found


def learnt_twin(tx: Transaction, chat_id: int, new: NewItem) -> Stored | None:
    """The item that holds its slot, or else one that says the same of the same person at the same time."""
    if slot := new.columns["slot"]:
        return next(map(Stored._make, tx.rows(_IN_SLOT, chat=chat_id, name=slot)), None)
    same_time = map(Stored._make, tx.rows(_AT, chat=chat_id, time=new.at, of_kind=new.kind.value))
    says = new.columns["subject"], decode_body(new.content.body).get("text", "")
    return next((each for each in same_time if (each.subject, each.text) == says), None)


def members_among(tx: Transaction, chat_id: int, people: Iterable[str]) -> dict[str, Member]:
    return {row[0]: Member(*row[1:]) for row in tx.rows(_MEMBERS, chat=chat_id, people=listed(people))}


def states(tx: Transaction, keys: Iterable[str]) -> dict[str, Any]:
    return dict(map(tuple, tx.execute(select(state).where(one_of(state.c.key, keys)))))


def missing(tx: Transaction, item_ids: Sequence[int]) -> list[int]:
    return list(set(item_ids) - deriving.inheritance_of(tx, item_ids).keys()) if item_ids else []


def reserve_ids(tx: Transaction, count: int) -> int:
    """Returns the id after which that many are free for the caller alone."""
    tx.last_id += count
    return tx.last_id - count


def add_in_place(tx: Transaction, chat: Chat, new_items: Sequence[NewItem]) -> None:
    """Add items at the positions that they name, as far as those are free: the gaps tell neighbours apart."""
    if not new_items:
        return
    length, moved = chat.length, []
    for appended_at, new in enumerate(new_items, chat.length):
        position = max(length, new.columns["position"])
        length = position + 1
        if position != appended_at:
            moved.append({"item": new.columns["id"], "place": position})
    writing.add(tx, chat.id, new_items)
    if moved:
        tx.run_many(_PLACE, moved)
        chats.change(tx, chat.id, length=length)


def add_links(tx: Transaction, links: Iterable[Link]) -> None:
    """Of two links between the same items, the later counts."""
    unique = {link[:2]: link for link in links}.values()
    for background in (False, True):
        deriving.link_new(tx, (link[:3] for link in unique if link[3] == background), background=background)


def relink(tx: Transaction, replaced: Mapping[int, int]) -> None:
    """Hang what waits for an item on the one that turned out to be there already."""
    waiting = delete(sources).where(one_of(sources.c.source_id, list(replaced))).returning(sources)
    for link in tx.execute(waiting).all() if replaced else ():
        deriving.link(
            tx, link.item_id, [replaced[link.source_id]], cited=link.cited, background=link.background
        )


def add_votes(tx: Transaction, cast: Iterable[tuple[int, str, str, float]]) -> None:
    unique = {vote[:-1]: vote for vote in cast}.values()
    tx.run_many(_VOTE, [dict(zip(votes.c.keys(), vote, strict=True)) for vote in unique])


def apply_tombstones(tx: Transaction, chat: Chat, written_for: str, keys: Sequence[str]) -> int:
    """Add another store's tombstones, from when the chat had the key `written_for`, and erase what they name."""
    ours = {key if key[0] in "~#" else moving.key_from(chat, written_for, key) for key in keys}
    removal.add_tombstones(tx, chat.id, ours)
    erased = removal.erase(tx, items.c.chat_id == chat.id, one_of(items.c.key, ours))
    # A learnt item's id could be another's in this store, so its fingerprint must be tombstoned too.
    ids = [int(key[1:]) for key in keys if key[0] == "#" and key[1:].isdecimal() and len(key) < 16]
    learnt = select(*items.c["id", "kind", "subject", "at"]).where(
        one_of(items.c.id, ids), items.c.chat_id + 0 == chat.id
    )
    prints = {row.id: removal.learnt_print(row.kind, row.subject, row.at) for row in tx.execute(learnt)}
    tombstoned = removal.tombstoned(tx, chat.id, prints.values())
    same = [item_id for item_id, mark in prints.items() if mark in tombstoned]
    return erased + (removal.erase(tx, one_of(items.c.id, same)) if same else 0)


def _own_words(body: bytes) -> str:
    """Without links' addresses and a file's text, which one copy of a message may have and another lack."""
    fields = decode_body(body)
    text = fields.get("text", "")
    text = text[: len(text) - fields.get("details", {}).get("file_text_length", 0)]
    return _ADDITIONS.sub("", text)
