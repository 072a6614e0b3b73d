"""What a person, an admin or the bot's code asks to have remembered. No model is involved."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from memory_plugin.learning import history, notes
from memory_plugin.learning.checks import exclusive_facts, sharing
from memory_plugin.learning.checks.sensitivity import sensitivity_of
from memory_plugin.model.details import FACT_TYPES
from memory_plugin.model.errors import InputError, LimitError
from memory_plugin.model.identity import Place, PlatformIdentity
from memory_plugin.model.items import NOTES, Chat, Item, Kind, Refusal
from memory_plugin.model.limits import MAX_REMEMBERED, check_time, checked_text
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.model.settings import Settings
from memory_plugin.storage import backlog, chats, deriving, learnt, lookup, moving, reading
from memory_plugin.storage.deriving import Draft, SourcesChangedError
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql.session import Transaction

_REFUSED = {
    Refusal.PAUSED: "memory is paused in this chat",
    Refusal.OPTED_OUT: "this person has asked not to be remembered in this chat",
    Refusal.NEEDS_CONSENT: "this person has not yet agreed to be remembered in this chat",
}


def fact(
    identity: PlatformIdentity,
    text: str,
    category: str | None,
    expires_at: datetime | None,
    *,
    shareable: bool,
) -> Draft:
    draft = _draft(identity, text, expires_at)
    if (category := str(category or "personal").strip().lower()) not in FACT_TYPES:
        raise InputError(f"category must be one of {', '.join(FACT_TYPES)}")
    if stated := exclusive_facts.stated_in(draft.text, identity.display_name):
        draft = replace(draft, details={**draft.details, "circumstances": stated})
    shareable = shareable and not identity.is_group and sharing.may_share(draft.text, identity.name)
    return replace(draft, subject=identity.person, category=category, shareable=shareable)


def group_note(identity: PlatformIdentity, text: str, expires_at: datetime | None) -> Draft:
    if not identity.is_group:
        raise InputError("only a group has notes of its own")
    draft = _draft(identity, text, expires_at)
    return replace(draft, kind=Kind.GROUP_MEMORY, details={**draft.details, "group_note": True})


def store(
    tx: Transaction,
    settings: Settings,
    reader: Reader,
    identity: PlatformIdentity,
    draft: Draft,
    *,
    replaces: int | None = None,
    message_id: str | None = None,
    shown: Sequence[Item] = (),
) -> Item:
    chat = chats.ensure(tx, reader.agent, identity)
    if why := chats.refusal(settings, chat, chats.ensure_member(tx, chat.id, identity.person)):
        raise InputError(f"Nothing was stored: {_REFUSED[why]}.")
    view = backlog.view_here(tx, reader)
    outdated = [] if replaces is None else [_replaceable(tx, view, replaces, identity.person)]
    cites = [] if message_id is None else [_own_message(tx, view, chat, identity, message_id)]
    repeated = [
        item
        for item in deriving.repeats(tx, draft.text, shown, besides=cites)
        if item.id != replaces and chats.by_id(tx, item.chat_id).place != Place.KNOWLEDGE
    ]
    try:
        item, _ = notes.Writer(tx, chat, view).store(
            replace(draft, at=moment(tx.now), cites=cites, shown=repeated)
        )
    except SourcesChangedError:
        raise InputError(
            "Nothing was stored: the text repeats something that may not be kept in this chat. "
            "Store only what the person has just said."
        ) from None
    history.supersede(tx, chat, outdated, by=item)
    return item


def group_notes(tx: Transaction, reader: Reader) -> list[Item]:
    found = learnt.of_kinds(tx, backlog.view_here(tx, reader), [Kind.GROUP_MEMORY])
    return [note for note in found if note.details.get("group_note")]


def _draft(identity: PlatformIdentity, text: str, expires_at: datetime | None) -> Draft:
    check_time(expires_at, "expires_at")
    if not (text := checked_text(text).strip()):
        raise InputError("there is no text to remember")
    if len(text) > MAX_REMEMBERED:
        raise LimitError(
            f"an item to remember has at most {MAX_REMEMBERED:,} characters; this has {len(text):,}"
        )
    return Draft(
        kind=Kind.FACT,
        text=text,
        author=identity.person,
        name=identity.name or identity.username,
        expires_at=expires_at,
        confined=identity.protected,
        details={
            "provenance": "explicit",
            "confidence": 1.0,
            "sensitivity": sensitivity_of(text),
            "evidence_count": 1,
        },
    )


def _replaceable(tx: Transaction, view: Sequence[Grant], item_id: int, person: str) -> Item:
    """One error for every case, so that it tells nothing about items that the person may not see."""
    is_id = type(item_id) is int and 0 < item_id < 2**63
    for note in reading.by_ids(tx, view, [item_id]) if is_id else ():
        if note.kind in NOTES and not note.superseded_at and history.may_replace(person, note):
            return note
    raise InputError(
        "Nothing was stored: `replaces` must be the id of a current fact of this person's in this chat."
    )


def _own_message(
    tx: Transaction, view: Sequence[Grant], chat: Chat, identity: PlatformIdentity, message_id: str
) -> Item:
    stored = lookup.by_keys(tx, chat.id, [str(moving.key_in(chat, identity, str(message_id)))])
    for message in reading.by_ids(tx, view, [each.id for each in stored.values()]):
        if message.author == identity.person:
            return message
    raise InputError("Nothing was stored: the message that this comes from is not remembered.")
