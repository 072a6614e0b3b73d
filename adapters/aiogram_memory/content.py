"""What a message says and quotes, whatever its kind."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from aiogram.types import CallbackQuery, Message, MessageEntity, MessageOrigin, TelegramObject
from aiogram.utils.text_decorations import add_surrogates

from aiogram_memory.audience import author_of
from memory_plugin import Quote

_LEADING_COMMAND = re.compile(r"^/\w+(@\w+)?\s+")
_INLINE_PARTS = ("text", "alternative_text", "expression", "button")
_BLOCK_PARTS = ("summary", "blocks", "items", "caption", "credit")


def text_of(message: Message) -> str:
    if message.text and not message.entities:
        return message.text
    file, venue, contact = message.document or message.audio or message.video, message.venue, message.contact
    name = file.file_name if file and not message.animation else None
    lines = (
        _words_of(message),
        name and f"File: {name}",
        f"Venue: {venue.title}, {venue.address}" if venue else None,
        f"Contact: {contact.full_name}" if contact else None,  # their number is not the sender's to give
    )
    return "\n".join(filter(None, lines))


def _words_of(message: Message) -> str:
    if words := message.text or message.caption:
        return _with_links(words, message.entities or message.caption_entities or ())
    if poll := message.poll:
        return _listed(f"Poll: {poll.question}", [option.text for option in poll.options])
    if checklist := message.checklist:
        return _listed(f"Checklist: {checklist.title}", [task.text for task in checklist.tasks])
    if rich_message := message.rich_message:
        return "\n".join(filter(None, _lines(rich_message.model_dump(exclude_none=True))))
    return ""


def _with_links(text: str, entities: Sequence[MessageEntity]) -> str:
    """A link's address follows its words. Telegram counts offsets in UTF-16 code units."""
    links = sorted(((each.offset + each.length) * 2, each.url) for each in entities if each.url)
    if not links:
        return text
    units = add_surrogates(text)
    for end, url in reversed(links):
        units = units[:end] + add_surrogates(f" ({url})") + units[end:]
    return units.decode("utf-16-le", errors="replace")


def without_command(text: str) -> str:
    return _LEADING_COMMAND.sub("", text)


def replied_to(message: Message) -> Message | None:
    # In a topic, a message that answers nothing still points at the topic's creation.
    parent = message.reply_to_message
    return None if parent is None or parent.forum_topic_created else parent


def edited_at(message: Message) -> datetime | None:
    return datetime.fromtimestamp(message.edit_date, UTC) if message.edit_date else None


def query_of(event: TelegramObject) -> str:
    if isinstance(event, Message):
        return text_of(event)
    if isinstance(event, CallbackQuery):
        keyboard = event.message.reply_markup if isinstance(event.message, Message) else None
        buttons = (button for row in keyboard.inline_keyboard for button in row) if keyboard else ()
        return next(
            (button.text for button in buttons if button.callback_data == event.data), event.data or ""
        )
    return str(getattr(event, "query", ""))


def quote_in(message: Message) -> Quote | None:
    if message.forward_origin:
        return Quote("forward", _name_behind(message.forward_origin), text_of(message))
    parent = replied_to(message)
    author = author_of(parent).full_name if parent else None
    if message.quote:
        elsewhere = message.external_reply
        return Quote("quote", _name_behind(elsewhere.origin) if elsewhere else author, message.quote.text)
    if parent is None or not (words := text_of(parent)):
        return None
    return Quote("reply", _name_behind(parent.forward_origin) if parent.forward_origin else author, words)


def _name_behind(origin: MessageOrigin) -> str | None:
    for field in ("sender_user", "sender_chat", "chat"):
        if source := getattr(origin, field, None):
            return str(source.full_name)
    return getattr(origin, "sender_user_name", None)


def people_in(message: Message) -> list[str]:
    text = message.text or message.caption or ""
    entities = message.entities or message.caption_entities or ()
    people = [
        str(entity.user.id) if entity.user else entity.extract_from(text)
        for entity in entities
        if entity.user or entity.type == "mention"
    ]
    if parent := replied_to(message):
        people.append(str(author_of(parent).id))
    return people


def _listed(heading: str, entries: list[str]) -> str:
    return "\n- ".join([heading, *entries])


def _lines(block: Any) -> Iterator[str]:
    if isinstance(block, list) and all(isinstance(part, dict) for part in block):
        for part in block:
            yield from _lines(part)
        return
    yield _inline(block)
    if isinstance(block, dict):
        yield from (" | ".join(map(_inline, row)) for row in block.get("cells", ()))
        for name in _BLOCK_PARTS:
            if name in block:
                yield from _lines(block[name])


def _inline(text: Any) -> str:
    if isinstance(text, list):
        return "".join(map(_inline, text))
    if isinstance(text, dict):
        words = "".join(_inline(text[name]) for name in _INLINE_PARTS if name in text)
        return f"{words} ({text['url']})" if words and text.get("url", words) != words else words
    return str(text)
