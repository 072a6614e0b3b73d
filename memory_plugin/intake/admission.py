"""Decides, inside the write transaction, whether a message is stored, and stores it."""

from dataclasses import replace
from typing import Any
from uuid import uuid4

from memory_plugin.intake import replies
from memory_plugin.intake.message import BotReply, Message
from memory_plugin.intake.spam import check
from memory_plugin.intake.spam.repeats import Said
from memory_plugin.intake.spam.score import SpamScore
from memory_plugin.model.identity import person_key
from memory_plugin.model.items import BOT, Chat, Kind, Learning, Receipt, Refusal, Status
from memory_plugin.model.settings import Settings
from memory_plugin.storage import chats, lookup, moving, removal, writing
from memory_plugin.storage.chats import refusal
from memory_plugin.storage.lookup import Stored
from memory_plugin.storage.rows import decode_body
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content, NewItem


def admit(tx: Transaction, settings: Settings, agent: str, message: Message) -> Receipt:
    identity = message.identity
    chat = chats.ensure(tx, agent, identity)
    member = chats.ensure_member(tx, chat.id, identity.person)
    key, parent_key = (moving.key_in(chat, identity, each) for each in (message.message_id, message.reply_to))
    keys = list(filter(None, [key, parent_key]))
    known = lookup.by_keys(tx, chat.id, keys) if keys else {}
    at = message.sent_at.timestamp() if message.sent_at else tx.now
    before = SpamScore.of(member)
    standing = Receipt(False, is_blocked=before.is_blocked(at), spam_score=before.score(at))

    if key in known:
        return _revise(tx, chat, message, known[key], standing, refusal(settings, chat, member))
    erased = removal.tombstoned(tx, chat.id, keys) if keys else set()
    if key in erased or (parent_key in erased and isinstance(message, BotReply)):
        return replace(standing, refusal=Refusal.ERASED)
    if why := refusal(settings, chat, member) or (Refusal.BLOCKED if standing.is_blocked else None):
        return replace(standing, refusal=why)
    if not message.text.strip():
        return replace(standing, refusal=Refusal.EMPTY)

    quotes_unkept = erased or (parent_key not in known and _quotes_the_unwilling(tx, settings, chat, message))
    new = new_item(chat, message, key, tx.now, **({replies.QUOTES_UNKEPT: True} if quotes_unkept else {}))
    if is_expired(chat, new, tx.now):
        return replace(standing, refusal=Refusal.EXPIRED)
    new.columns["parent_id"] = known[parent_key].id if parent_key in known else None
    if isinstance(message, BotReply):
        item_id = replies.store(tx, chat, message, new)
        return Receipt(item_id is not None, item_id=item_id, refusal=None if item_id else Refusal.ERASED)
    (item_id,) = writing.add(tx, chat.id, [new])
    if message.spam_exempt or message.edited_at:
        return replace(standing, stored=True, item_id=item_id)
    is_spam, after = check.check_characters(
        tx, chat, identity.person, before, item_id, Said(message.text, at)
    )
    return Receipt(True, is_spam, after.is_blocked(at), after.score(at), item_id)


def new_item(chat: Chat, message: Message, key: str | None, now: float, **details: Any) -> NewItem:
    """The row for a message. One without an id gets a key of its own."""
    person, is_reply = message.identity.person, isinstance(message, BotReply)
    at = message.sent_at.timestamp() if message.sent_at else now
    columns = {
        "key": key or uuid4().hex,
        "author": BOT if is_reply else person,
        "subject": person if is_reply else None,
        "sole_author": None if is_reply or message.secondhand or message.confined else person,
        "confined": message.confined,
        "thread_id": message.identity.thread_id,
        "edited_at": message.edited_at and message.edited_at.timestamp(),
        "expires_at": chat.expiry(at, message.expires_at),
        "learning": int(Learning.DONE if is_reply else Learning.PENDING),
    }
    return NewItem(_content(message, details), Kind.REPLY if is_reply else Kind.MESSAGE, at, columns)


def is_expired(chat: Chat, new: NewItem, now: float) -> bool:
    expires_at = new.columns["expires_at"]
    return bool(expires_at and expires_at <= now) or bool(chat.retention and new.at < now - chat.retention)


def _quotes_the_unwilling(tx: Transaction, settings: Settings, chat: Chat, message: Message) -> bool:
    if message.quoted_user_id is None:
        return False
    person = person_key(message.identity.platform, message.quoted_user_id)
    return chats.refusal_for(tx, settings, chat, person) is not None


def _content(message: Message, details: dict[str, Any]) -> Content:
    if isinstance(message, BotReply):
        used = {"used": [item.id for item in message.shown], "recalled": list(message.recalled)}
        return Content(
            message.text, name="Bot", details=details | {name: ids for name, ids in used.items() if ids}
        )
    flags = {"secondhand": message.secondhand, "spam_exempt": message.spam_exempt or bool(message.edited_at)}
    details = details | {flag: True for flag, is_set in flags.items() if is_set}
    return Content(
        message.text, name=message.identity.name, username=message.identity.username, details=details
    )


def _revise(
    tx: Transaction, chat: Chat, message: Message, known: Stored, standing: Receipt, refused: Refusal | None
) -> Receipt:
    """A message that is already stored: a redelivery, an edit, or the next state of a streamed reply."""
    if known.status == Status.DELETED:
        return replace(standing, refusal=Refusal.ERASED)
    is_reply = isinstance(message, BotReply)
    edited_at = message.edited_at.timestamp() if message.edited_at else None
    is_newer = (
        (is_reply and known.edited_at is None) if edited_at is None else edited_at >= (known.edited_at or 0)
    )
    is_theirs = known.author == (BOT if is_reply else message.identity.person)
    body = decode_body(known.body)
    if not (is_newer and is_theirs) or body["text"] == message.text:
        return replace(
            standing, is_spam=known.status == Status.SPAM, item_id=known.id, refusal=Refusal.REPEAT
        )

    if not message.text.strip():
        refused = Refusal.EMPTY
    elif isinstance(message, BotReply) and not replies.relink(tx, chat, message, known.id):
        refused = Refusal.ERASED
    if refused:  # the old text was taken back, so it goes even where the new one cannot be kept
        removal.erase(tx, items.c.id == known.id)
        return replace(standing, refusal=refused)
    removal.delete_learnt_from(tx, [known.id])
    writing.rewrite(tx, known.id, _content(message, body.get("details", {})))
    relearn = {} if is_reply or known.status == Status.SPAM else {"learning": int(Learning.PENDING)}
    writing.change(tx, [known.id], edited_at=edited_at, **relearn)
    return replace(standing, stored=True, item_id=known.id)
