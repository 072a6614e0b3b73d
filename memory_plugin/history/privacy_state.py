"""Carries erasures, consents and chat settings from one store into another: by an export, or over a restore."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import select

from memory_plugin.erasure import eraser
from memory_plugin.history.records import (
    ChatRecord,
    ErasureRecord,
    MemberRecord,
    MoveRecord,
    PrivacyRecord,
    TombstonesRecord,
)
from memory_plugin.model.identity import Place
from memory_plugin.model.items import ALL_AGENTS, KNOWLEDGE, Chat
from memory_plugin.storage import chats, moving, removal
from memory_plugin.storage.maintenance import exporting
from memory_plugin.storage.sql import schema, state
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.session import Transaction

_SHARED_KNOWLEDGE = f"{ALL_AGENTS}{KNOWLEDGE}"


def name_of(chat: Chat) -> str:
    return _SHARED_KNOWLEDGE if chat.agent == ALL_AGENTS else chat.key


def find(tx: Transaction, agent: str, name: str) -> Chat | None:
    return chats.find(tx, *_address(agent, name))


def standing(tx: Transaction, agent: str, chosen: Sequence[Chat]) -> Iterator[PrivacyRecord]:
    """All but the tombstones."""
    names = {chat.id: name_of(chat) for chat in chosen}
    for row in exporting.rows_of(tx, schema.chats.c.moved_to, names):
        yield MoveRecord(chat=row["key"], to=names[row["moved_to"]])
    for row in exporting.rows_of(tx, schema.chats.c.id, names):
        yield ChatRecord(**{**row, "title": row["title"] or None}, chat=names[row["id"]])
    for row in exporting.rows_of(tx, schema.members.c.chat_id, names):
        yield MemberRecord(**row, chat=names[row["chat_id"]])
    for person, until in exporting.states_under(tx, eraser.everywhere_key(agent, "")).items():
        yield ErasureRecord(person=person, until=until)


def tombstones(tx: Transaction, chosen: Sequence[Chat]) -> Iterator[TombstonesRecord]:
    for chat in chosen:
        for keys in exporting.tombstone_pages(tx, chat.id):
            yield TombstonesRecord(chat=name_of(chat), keys=keys)


def grant(tx: Transaction, agent: str, wish: PrivacyRecord, *, is_later: bool) -> int:
    """Make this store keep a wish as well, and return how many items that erased.

    A wish that `is_later` than all that the store holds erases what it covers, and may undo an earlier no.
    Otherwise only tombstones erase, since they name their messages.
    """
    match wish:
        case MoveRecord():
            _move(tx, agent, wish)
            return 0
        case ChatRecord():
            return _chat(tx, agent, wish, is_later)
        case ErasureRecord():
            key = eraser.everywhere_key(agent, wish.person)
            if wish.until <= state.get(tx, key, 0):
                return 0
            state.put(tx, key, wish.until)
            return eraser.erase_everywhere(tx, agent, wish.person, wish.until) if is_later else 0
    if (chat := find(tx, agent, wish.chat)) is None:
        return 0
    return (
        _member(tx, chat, wish, is_later)
        if isinstance(wish, MemberRecord)
        else _add_tombstones(tx, chat, wish)
    )


def _address(agent: str, name: str) -> tuple[str, str]:
    return (ALL_AGENTS, KNOWLEDGE) if name == _SHARED_KNOWLEDGE else (agent, name)


def _move(tx: Transaction, agent: str, move: MoveRecord) -> None:
    if find(tx, agent, move.chat):
        moving.move(tx, agent, move.chat, move.to)
    elif move.chat != move.to:
        new = find(tx, agent, move.to) or chats.create(tx, agent, move.to, Place.GROUP)
        chats.change(tx, chats.create(tx, agent, move.chat, Place.GROUP).id, moved_to=new.id)


def _chat(tx: Transaction, agent: str, wish: ChatRecord, is_later: bool) -> int:
    """Where both stores have a setting, the stricter one stays."""
    chat = find(tx, agent, wish.chat)
    if chat is None:
        chat = chats.create(tx, *_address(agent, wish.chat), wish.place)
        chats.change(tx, chat.id, **wish.model_dump(exclude={"type", "chat", "place", "length"}))
        return 0
    timers: dict[str, Any] = {
        name: min(filter(None, (getattr(chat, name), getattr(wish, name))), default=None)
        for name in ("retention", "auto_delete")
    }
    chats.change(
        tx,
        chat.id,
        title=chat.title or wish.title,
        paused=bool(chat.paused or wish.paused),
        sharing=_answer(chat.sharing, wish.sharing, is_later),
        history_open=bool(chat.history_open and wish.history_open),
        joined_at=max(chat.joined_at, wish.joined_at),
        erased_until=max(chat.erased_until, wish.erased_until),
        **timers | ({"erase_at": wish.erase_at} if is_later else {}),
    )
    is_news = is_later and wish.erased_until > chat.erased_until
    return eraser.erase_chat(tx, chat.id, wish.erased_until) if is_news else 0


def _member(tx: Transaction, chat: Chat, wish: MemberRecord, is_later: bool) -> int:
    member = chats.member(tx, chat.id, wish.person)
    columns = wish.model_dump(exclude={"type", "chat", "person"}, exclude_defaults=True)
    if member:
        consent = _answer(member.consent, wish.consent, is_later)
        columns = {} if consent == member.consent else {"consent": consent}
        columns |= {"erased_until": wish.erased_until} if wish.erased_until > member.erased_until else {}
    else:
        chats.ensure_member(tx, chat.id, wish.person)
    if columns:
        chats.change_member(tx, chat.id, wish.person, **columns)
    is_news = is_later and "erased_until" in columns
    return eraser.erase_person(tx, chat.id, wish.person, wish.erased_until) if is_news else 0


def _add_tombstones(tx: Transaction, chat: Chat, wish: TombstonesRecord) -> int:
    keys = {key if key[0] in "~#" else moving.key_from(chat, wish.chat, key) for key in wish.keys}
    removal.add_tombstones(tx, chat.id, keys)
    items = schema.items.c
    here = items.chat_id == chat.id
    erased = removal.erase(tx, here, one_of(items.key, keys))
    # A learnt item's id could be another's in this store, so its fingerprint must be tombstoned too.
    ids = [int(key[1:]) for key in wish.keys if key[0] == "#" and key[1:].isdecimal() and len(key) < 16]
    learnt = select(*items["id", "kind", "subject", "at"]).where(
        one_of(items.id, ids), items.chat_id + 0 == chat.id
    )
    prints = {row.id: removal.learnt_print(row.kind, row.subject, row.at) for row in tx.execute(learnt)}
    tombstoned = removal.tombstoned(tx, chat.id, prints.values())
    same = [item_id for item_id, mark in prints.items() if mark in tombstoned]
    return erased + (removal.erase(tx, one_of(items.id, same)) if same else 0)


def _answer(ours: bool | None, theirs: bool | None, theirs_is_later: bool) -> bool | None:
    """Where it is not known which answer came last, no wins."""
    if ours is None or theirs is None:
        return theirs if ours is None else bool(ours)
    return theirs if theirs_is_later else bool(ours and theirs)
