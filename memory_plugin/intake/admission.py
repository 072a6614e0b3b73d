"""Decides, inside the write transaction, whether a message is stored, and stores it."""

from dataclasses import replace
from typing import Any
from uuid import uuid4

from memory_plugin.intake import files
from memory_plugin.intake.message import BotReply, Message
from memory_plugin.intake.spam import check
from memory_plugin.intake.spam.repeats import Said
from memory_plugin.language.edits import taken_out
from memory_plugin.language.terms import terms_of
from memory_plugin.model.items import BOT, Chat, Kind, Learning, Receipt, Refusal, Status
from memory_plugin.model.limits import GRACE_AFTER_REMOVAL
from memory_plugin.model.settings import Settings
from memory_plugin.storage import chats, erasing, lookup, moving, removal, replies, writing
from memory_plugin.storage.chats import Member
from memory_plugin.storage.lookup import Stored
from memory_plugin.storage.rows import decode_body
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content, NewItem


def admit(tx: Transaction, settings: Settings, agent: str, message: Message) -> Receipt:
    identity, is_reply = message.identity, isinstance(message, BotReply)
    chat = chats.ensure(tx, agent, identity)
    member = chats.ensure_member(tx, chat.id, identity.person)
    at = message.sent_at.timestamp() if message.sent_at else tx.now
    if not message.edited_at:
        _note_activity(tx, chat, member, message, at)
    key, parent_key = message.message_id, message.reply_to
    if chat.key != identity.chat:  # a late update from before the group moved
        key, parent_key = (moving.key_in(chat, identity, each) for each in (key, parent_key))
    known, erased = lookup.stored_and_erased(tx, chat.id, list(filter(None, [key, parent_key])))
    receipt = check.receipt_for(member, at)
    refusal = chats.refusal(settings, chat, member)
    if key in known:
        return _revise(tx, chat, message, known[key], receipt, refusal)

    # Telegram sends a whole message again for a mere reaction, also one from a time that was not remembered.
    unkept_until = max(chat.kept_since, chat.erased_until, member.kept_since, member.erased_until)
    is_late_edit = message.edited_at and at <= unkept_until and not refusal
    if key in erased or (is_reply and parent_key in erased) or is_late_edit:
        return replace(receipt, refusal=Refusal.ERASED)
    if refusal or receipt.is_blocked or not message.text.strip():
        return replace(receipt, refusal=refusal or (Refusal.BLOCKED if receipt.is_blocked else Refusal.EMPTY))

    # The platform quotes what it replies to, so the bot's answer may repeat words that no erasure would find.
    quotes_unkept = erased or (message.quoted_user_id and parent_key not in known)
    new = new_item(chat, message, key, tx.now, **({"quotes_unkept": True} if quotes_unkept else {}))
    if is_expired(chat, new, tx.now):
        return replace(receipt, refusal=Refusal.EXPIRED)
    new.columns["parent_id"] = known[parent_key].id if parent_key in known else None
    if isinstance(message, BotReply):
        return _store_reply(tx, chat, message, new)
    (item_id,) = writing.add(tx, chat.id, [new])
    if message.file_handle:
        files.queue(tx, agent, identity.platform, item_id)
    if message.topic_name and identity.thread_id and chat.topic_name(identity.thread_id) is None:
        chats.name_topic(tx, chat, identity.thread_id, message.topic_name)
    if message.spam_exempt or message.edited_at:
        return replace(receipt, stored=True, item_id=item_id)
    return check.check_characters(tx, chat, identity.person, member, item_id, Said(message.text, at))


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
        "expires_at": chat.expiry(at, message.expires_at) if chat.auto_delete or message.expires_at else None,
        "learning": int(Learning.DONE if is_reply else Learning.PENDING),
    }
    by_owner = message.by_owner and key is not None  # only an edit asks, and that needs a key
    of_file = {"by_owner": by_owner, "file_id": message.file_id, "file_handle": message.file_handle}
    details |= {name: value for name, value in of_file.items() if value}
    content = _content(message, message.text, details)
    return NewItem(content, Kind.REPLY if is_reply else Kind.MESSAGE, at, columns)


def is_expired(chat: Chat, new: NewItem, now: float) -> bool:
    expires_at = new.columns["expires_at"]
    return bool(expires_at and expires_at <= now) or bool(chat.retention and new.at < now - chat.retention)


def _note_activity(tx: Transaction, chat: Chat, member: Member, message: Message, at: float) -> None:
    """A message proves that the bot and its author are in the chat, whatever updates were missed."""
    if chat.erase_at and at >= int(chat.erase_at - GRACE_AFTER_REMOVAL.total_seconds()):
        chats.keep(tx, chat.id)
    if not isinstance(message, BotReply):
        chats.note_seen(tx, chat, message.identity, member, at)


def _store_reply(tx: Transaction, chat: Chat, reply: BotReply, new: NewItem) -> Receipt:
    if (provenance := _trace(tx, chat, reply)) is None:
        return Receipt(False, refusal=Refusal.ERASED)
    new.columns |= provenance.columns(new.at, new.columns["expires_at"])
    (item_id,) = writing.add(tx, chat.id, [new])
    replies.link(tx, item_id, provenance, reply.reads.recalled)
    return Receipt(True, item_id=item_id)


def _trace(tx: Transaction, chat: Chat, reply: BotReply) -> replies.Provenance | None:
    reads = reply.reads
    keys = {
        moving.key_from(chat, reply.identity.chat, each)
        for each in [reply.reply_to, *reads.message_ids]
        if each
    }
    answered, erased = lookup.stored_and_erased(tx, chat.id, keys)
    if erased - answered.keys():
        return None
    answered_ids = [each.id for each in answered.values()]
    return replies.trace(
        tx, chat, terms_of(reply.text), answered_ids, reads.asked, reads.items, reads.matches
    )


def _content(message: Message, text: str, details: dict[str, Any]) -> Content:
    if isinstance(message, BotReply):
        used = {
            name: list(dict.fromkeys([*details.get(name, ()), *ids]))
            for name, ids in (("used", list(message.reads.items)), ("recalled", list(message.reads.recalled)))
            if ids
        }
        return Content(text, name="Bot", details=details | used)
    given = {
        "secondhand": message.secondhand,
        "spam_exempt": bool(message.spam_exempt or message.edited_at),
        "channel": message.channel,
    }
    details = details | {name: value for name, value in given.items() if value}
    return Content(text, name=message.identity.name, username=message.identity.username, details=details)


def _revise(
    tx: Transaction, chat: Chat, message: Message, known: Stored, receipt: Receipt, refusal: Refusal | None
) -> Receipt:
    """A message that is already stored: a redelivery, an edit, or more of a streamed reply."""
    if known.status == Status.DELETED:
        return replace(receipt, refusal=Refusal.ERASED)
    is_reply, body = isinstance(message, BotReply), decode_body(known.body)
    edited_at = message.edited_at.timestamp() if message.edited_at else None
    is_newer = (
        (is_reply and known.edited_at is None) if edited_at is None else edited_at >= (known.edited_at or 0)
    )
    is_theirs = known.author == (BOT if is_reply else message.identity.person)
    repeat = replace(receipt, is_spam=known.status == Status.SPAM, item_id=known.id, refusal=Refusal.REPEAT)
    if not (is_newer and is_theirs):
        return repeat
    text, details = files.after_edit(message, body["text"], known.details)
    has_new_file = details.get("file_id") != known.details.get("file_id")
    if has_new_file and message.file_handle and "file_text_length" not in details:
        files.queue(tx, chat.agent, message.identity.platform, known.id)
    if text == body["text"] and not (has_new_file and refusal):
        if has_new_file:
            content = Content(text, name=body.get("name"), username=body.get("username"), details=details)
            writing.rewrite(tx, known.id, content, same_text=True)
        return repeat

    content, provenance = _content(message, text, details), None
    if not text.strip():
        refusal = Refusal.EMPTY
    elif isinstance(message, BotReply) and (provenance := _trace(tx, chat, message)) is None:
        refusal = Refusal.ERASED
    if refusal:  # the old text was taken back, so it goes even where the new one cannot be kept
        erasing.erase_ids(tx, [known.id])
        return replace(receipt, refusal=refusal)

    erasing.delete_learnt_from(tx, [known.id])
    writing.rewrite(tx, known.id, content)
    relearn = {} if is_reply or known.status == Status.SPAM else {"learning": int(Learning.PENDING)}
    writing.change(tx, [known.id], edited_at=edited_at, **relearn)
    if isinstance(message, BotReply) and provenance:
        replies.link(tx, known.id, provenance, message.reads.recalled)
        replies.inherit_more(tx, known.id, provenance)
    elif message.edited_at:
        replies.erase_repeats_of(tx, chat, known.id, taken_out(body["text"], text))
        removal.owe_purge(tx)
        was = Said(body["text"], known.at)
        check.after_edit(
            tx, chat.id, message.identity.person, known.id, was, is_hidden=known.status == Status.SPAM
        )
    return replace(receipt, stored=True, item_id=known.id)
