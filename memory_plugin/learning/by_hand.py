"""What a person or the bot's code asks to have remembered. No model is involved."""

from dataclasses import replace
from datetime import datetime

from memory_plugin.learning import notes
from memory_plugin.learning.checks import exclusive_facts
from memory_plugin.learning.checks.sensitivity import sensitivity_of
from memory_plugin.learning.schemas import FACT_TYPES
from memory_plugin.model.errors import InputError, LimitError
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Item, Kind, Refusal
from memory_plugin.model.limits import check_time, checked_text
from memory_plugin.model.settings import Settings
from memory_plugin.storage import chats
from memory_plugin.storage.deriving import Draft
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql.session import Transaction

MAX_REMEMBERED = 10_000  # characters
_REFUSED = {
    Refusal.PAUSED: "memory is paused in this chat",
    Refusal.OPTED_OUT: "this person has asked not to be remembered in this chat",
    Refusal.NEEDS_CONSENT: "this person has not yet agreed to be remembered in this chat",
}


def draft_of(
    identity: PlatformIdentity, text: str, category: str | None, expires_at: datetime | None
) -> Draft:
    check_time(expires_at, "expires_at")
    if not (text := checked_text(text).strip()):
        raise InputError("there is no text to remember")
    if len(text) > MAX_REMEMBERED:
        raise LimitError(
            f"an item to remember has at most {MAX_REMEMBERED:,} characters; this has {len(text):,}"
        )
    if (category := str(category or "personal").strip().lower()) not in FACT_TYPES:
        raise InputError(f"category must be one of {', '.join(FACT_TYPES)}")
    state = exclusive_facts.stated_in(text, identity.display_name)
    return Draft(
        kind=Kind.FACT,
        text=text,
        author=identity.person,
        name=identity.name or identity.username,
        subject=identity.person,
        category=category,
        expires_at=expires_at,
        details={
            "provenance": "explicit",
            "confidence": 1.0,
            "sensitivity": sensitivity_of(text),
            "evidence_count": 1,
            **({"circumstances": state} if state else {}),
        },
    )


def store(tx: Transaction, settings: Settings, agent: str, identity: PlatformIdentity, draft: Draft) -> Item:
    chat = chats.ensure(tx, agent, identity)
    if why := chats.refusal(settings, chat, chats.ensure_member(tx, chat.id, identity.person)):
        raise InputError(f"Nothing was stored: {_REFUSED[why]}.")
    now = moment(tx.now)
    details = {**draft.details, "arrival": tx.new_id()} if "circumstances" in draft.details else draft.details
    (item,), _ = notes.store_notes(tx, chat, [replace(draft, at=now, details=details)], notes.Comparison())
    return item
