"""One entry of a Telegram export as the message that the bot would have recorded, had it been there."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from enum import StrEnum
from functools import cache, partial
from typing import Any, NamedTuple

from memory_plugin.history.telegram_chats import PLATFORM, ExportedChat, author_id
from memory_plugin.intake.message import Message
from memory_plugin.model.identity import PlatformIdentity

OWN_NUMBERING = "export:"  # starts the key of a message whose id only the exporting account knows

_OUR_COMMANDS = re.compile(r"/(memory|privacy|unblock)\b", re.IGNORECASE)
_UNNAMED_MEDIA = ("sticker", "animation", "voice_message", "video_message")  # nobody chose their files' names
_BEFORE_TELEGRAM = datetime(2000, 1, 1, tzinfo=UTC)  # old exports write 1970 for "never edited"


class Passed(StrEnum):
    """Why an entry is no message to remember."""

    SERVICE = "service"
    NO_TEXT = "no_text"
    FORWARDED = "forwarded"  # someone else's words, and they were not asked
    COMMAND = "command"
    BOTS_OWN = "bots_own"  # the bot's, and what it answers is not there to be erased with
    UNREADABLE = "unreadable"


class Entry(NamedTuple):
    number: int
    answers: int | None
    message: Message
    has_local_time: bool  # the file gave no zone
    is_bots: bool
    has_live_id: bool  # the bot knows it by the same id


def read_entries(
    raws: Iterable[Any], chat: ExportedChat, zone: tzinfo, bot_id: int | None
) -> Iterator[Entry | Passed]:
    identify = cache(partial(identity_in, chat))
    for raw in raws:
        try:
            yield _read(raw, chat, identify, zone, bot_id)
        except ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError:
            yield Passed.UNREADABLE


def named_topic(raw: Any) -> tuple[int, str] | None:
    """The id and name of the forum topic that an entry opens or renames."""
    match raw:
        case {"action": "topic_created", "id": int(topic)}:
            return topic, title if isinstance(title := raw.get("title"), str) else ""
        case {"action": "topic_edit", "reply_to_message_id": int(topic), "new_title": str(title)}:
            return topic, title
    return None


def _read(
    raw: Any, chat: ExportedChat, identify: Callable[..., PlatformIdentity], zone: tzinfo, bot_id: int | None
) -> Entry | Passed:
    if raw["type"] != "message":
        return Passed.SERVICE if raw["type"] in ("service", "unsupported") else Passed.UNREADABLE
    if not (text := _text(raw)).strip():
        return Passed.NO_TEXT
    if (author := author_id(raw["from_id"])) is None:
        return Passed.UNREADABLE
    channel = None
    if "forwarded_from" in raw and not _is_channels_own_post(raw, author):
        channel = raw["forwarded_from"]
        if not (channel and str(raw.get("forwarded_from_id")).startswith("channel")):
            return Passed.FORWARDED
    if _OUR_COMMANDS.match(text):
        return Passed.COMMAND
    is_bots = author == bot_id
    if chat.is_dm and not is_bots and author != chat.chat_id:
        return Passed.UNREADABLE

    number, edited_at = int(raw["id"]), _time(raw, "edited", zone) if raw.get("edited") else None
    shared = shared_key(chat, number)
    message = Message(
        identity=identify(author, raw.get("from")),
        text=text,
        message_id=shared or f"{OWN_NUMBERING}{number}@{raw.get('date')}",
        sent_at=_time(raw, "date", zone),
        edited_at=edited_at if edited_at and edited_at > _BEFORE_TELEGRAM else None,
        secondhand=author < 0 or "via_bot" in raw,
        confined=chat.is_channel,
        channel=channel,
    )
    answers = None if "reply_to_peer_id" in raw else raw.get("reply_to_message_id")
    return Entry(
        number, int(answers) if answers else None, message, "date_unixtime" not in raw, is_bots, bool(shared)
    )


def identity_in(chat: ExportedChat, author: int, name: str | None = None) -> PlatformIdentity:
    if chat.is_dm:
        return PlatformIdentity.in_dm(PLATFORM, str(chat.chat_id), name)
    return PlatformIdentity.in_group(PLATFORM, str(author), str(chat.chat_id), name)


def shared_key(chat: ExportedChat, number: int | None) -> str | None:
    """The id that the bot sees too. Negative ones are from before the group became a supergroup."""
    return str(number) if chat.shares_message_ids and number and number > 0 else None


def _is_channels_own_post(raw: Any, author: int) -> bool:
    is_the_same = raw.get("forwarded_from_id") == raw["from_id"] or raw["forwarded_from"] == raw.get("from")
    return author < 0 and bool(is_the_same)


def _time(raw: Any, field: str, zone: tzinfo) -> datetime:
    if seconds := raw.get(f"{field}_unixtime"):
        return datetime.fromtimestamp(int(seconds), UTC)
    written = datetime.fromisoformat(raw[field])
    return written if written.tzinfo else written.replace(tzinfo=zone)


def _text(raw: Any) -> str:
    return "\n".join(filter(None, [_words(raw), *_attachments(raw)]))


def _attachments(raw: Any) -> Iterator[str]:
    """A contact's number is left out: its owner is not in the chat to be asked."""
    if raw.get("file_name") and raw.get("media_type") not in _UNNAMED_MEDIA:
        yield f"File: {raw['file_name']}"
    if venue := ", ".join(filter(None, [raw.get("place_name"), raw.get("address")])):
        yield f"Venue: {venue}"
    contact = raw.get("contact_information") or {}
    if name := " ".join(filter(None, [contact.get("first_name"), contact.get("last_name")])):
        yield f"Contact: {name}"


def _words(raw: Any) -> str:
    if words := _joined(raw.get("text", "")):
        return words
    for field, label, heading in (("poll", "Poll", "question"), ("todo_list", "Checklist", "title")):
        if listing := raw.get(field):
            lines = [_joined(answer["text"]) for answer in listing["answers"]]
            return "\n- ".join([f"{label}: {_joined(listing[heading])}", *lines])
    return "\n".join(filter(None, _blocks(raw.get("rich_message"))))


def _joined(text: Any) -> str:
    if isinstance(text, str):
        return text
    if not isinstance(text, dict):
        return "".join(map(_joined, text))
    words, address = _joined(text.get("text", "")), text.get("href")
    return f"{words} ({address})" if address and address != words else words


def _blocks(rich: Any) -> Iterator[str]:
    """Every text of a rich message, however its blocks are nested."""
    if isinstance(rich, dict):
        yield _joined(rich)
        rich = [part for name, part in rich.items() if name != "text"]
    if isinstance(rich, list):
        for part in rich:
            yield from _blocks(part)
