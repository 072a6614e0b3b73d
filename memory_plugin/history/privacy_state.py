"""Carries erasures, consents and chat settings from one store into another: by an export, or over a restore."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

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
from memory_plugin.model.limits import GRACE_AFTER_REMOVAL
from memory_plugin.storage import chats, erasing, moving
from memory_plugin.storage.maintenance import exporting, importing
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction

_SHARED_KNOWLEDGE = f"{ALL_AGENTS}{KNOWLEDGE}"


def name_of(chat: Chat) -> str:
    return _SHARED_KNOWLEDGE if chat.agent == ALL_AGENTS else chat.key


def find(tx: Transaction, agent: str, name: str) -> Chat | None:
    return chats.find(tx, *_address(agent, name))


def records(tx: Transaction, agent: str, chosen: Sequence[Chat]) -> Iterator[PrivacyRecord]:
    """All but the tombstones."""
    names = {chat.id: name_of(chat) for chat in chosen}
    for row in exporting.moved_chats(tx, names):
        yield MoveRecord(chat=row["key"], to=names[row["moved_to"]])
    for row in exporting.chat_rows(tx, names):
        yield ChatRecord(**{**row, "title": row["title"] or None}, chat=names[row["id"]])
    for row in exporting.member_rows(tx, names):
        yield MemberRecord(**row, chat=names[row["chat_id"]])
    for person, until in exporting.states_under(tx, erasing.everywhere_key(agent, "")).items():
        yield ErasureRecord(person=person, until=until)


def tombstones(tx: Transaction, chosen: Sequence[Chat]) -> Iterator[TombstonesRecord]:
    for chat in chosen:
        for keys in exporting.tombstone_pages(tx, chat.id):
            yield TombstonesRecord(chat=name_of(chat), keys=keys)


def apply(tx: Transaction, agent: str, record: PrivacyRecord, *, is_later: bool) -> int:
    """Make this store honour a record as well, and return how many items that erased.

    A record that `is_later` than all that the store holds erases what it covers, and may undo an earlier no.
    Otherwise only tombstones erase, since they name their messages.
    """
    match record:
        case MoveRecord():
            _move(tx, agent, record)
            return 0
        case ChatRecord():
            return _chat(tx, agent, record, is_later)
        case ErasureRecord():
            key = erasing.everywhere_key(agent, record.person)
            if record.until <= state.get(tx, key, 0):
                return 0
            state.put(tx, key, record.until)
            return erasing.erase_everywhere(tx, agent, record.person, record.until) if is_later else 0
    if (chat := find(tx, agent, record.chat)) is None:
        return 0
    return (
        _member(tx, chat, record, is_later)
        if isinstance(record, MemberRecord)
        else importing.apply_tombstones(tx, chat, record.chat, record.keys)
    )


def after_a_new_wait(tx: Transaction) -> float:
    """When to erase a copy of a chat that had removed the bot, which may have been added again since."""
    return tx.now + GRACE_AFTER_REMOVAL.total_seconds()


def _address(agent: str, name: str) -> tuple[str, str]:
    return (ALL_AGENTS, KNOWLEDGE) if name == _SHARED_KNOWLEDGE else (agent, name)


def _move(tx: Transaction, agent: str, move: MoveRecord) -> None:
    if find(tx, agent, move.chat):
        moving.move(tx, agent, move.chat, move.to)
    elif move.chat != move.to:
        new = find(tx, agent, move.to) or chats.create(tx, agent, move.to, Place.GROUP)
        chats.change(tx, chats.create(tx, agent, move.chat, Place.GROUP).id, moved_to=new.id)


def _chat(tx: Transaction, agent: str, record: ChatRecord, is_later: bool) -> int:
    """Where both stores have a setting, the stricter one stays."""
    chat = find(tx, agent, record.chat)
    if record.erase_at or record.marks.get(chats.ABANDONED):
        record = record.model_copy(update={"erase_at": after_a_new_wait(tx)})
    if chat is None:
        chat = chats.create(tx, *_address(agent, record.chat), record.place)
        chats.change(tx, chat.id, **record.model_dump(exclude={"type", "chat", "place", "length"}))
        return 0
    timers: dict[str, Any] = {
        name: min(filter(None, (getattr(chat, name), getattr(record, name))), default=None)
        for name in ("retention", "auto_delete")
    }
    chats.change(
        tx,
        chat.id,
        title=chat.title or record.title,
        timezone=chat.timezone or record.timezone,
        language=chat.language or record.language,
        paused=bool(chat.paused or record.paused),
        sharing=_answer(chat.sharing, record.sharing, is_later),
        history_open=bool(chat.history_open and record.history_open),
        history_opened=bool(chat.history_opened and record.history_opened),
        hides_history=record.hides_history
        if chat.hides_history is None
        else bool(chat.hides_history or record.hides_history),
        joined_at=max(chat.joined_at, record.joined_at),
        kept_since=max(chat.kept_since, record.kept_since),
        timer_checked_at=chat.timer_checked_at if chat.auto_delete else record.timer_checked_at,
        topics=chat.topics or record.topics,
        erased_until=max(chat.erased_until, record.erased_until),
        **timers | ({"erase_at": record.erase_at} if is_later else {}),
    )
    is_new = is_later and record.erased_until > chat.erased_until
    return erasing.erase_chat(tx, chat.id, record.erased_until) if is_new else 0


def _member(tx: Transaction, chat: Chat, record: MemberRecord, is_later: bool) -> int:
    member = chats.member(tx, chat.id, record.person)
    columns = record.model_dump(exclude={"type", "chat", "person"}, exclude_defaults=True)
    if member:
        consent = _answer(member.consent, record.consent, is_later)
        columns = {} if consent == member.consent else {"consent": consent}
        for name in ("erased_until", "kept_since", "joined_at", "left_at"):
            if (getattr(record, name) or 0) > (getattr(member, name) or 0):
                columns[name] = getattr(record, name)
        if record.seen_at and record.seen_at < (member.seen_at or math.inf):
            columns |= {"seen_at": record.seen_at}
    else:
        chats.ensure_member(tx, chat.id, record.person)
    if columns:
        chats.change_member(tx, chat.id, record.person, **columns)
    is_new = is_later and "erased_until" in columns
    return erasing.erase_person(tx, chat.id, record.person, record.erased_until) if is_new else 0


def _answer(ours: bool | None, theirs: bool | None, theirs_is_later: bool) -> bool | None:
    """Where it is not known which answer came last, no wins."""
    if ours is None or theirs is None:
        return theirs if ours is None else bool(ours)
    return theirs if theirs_is_later else bool(ours and theirs)
