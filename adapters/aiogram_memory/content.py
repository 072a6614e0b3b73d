"""The words of a message, whatever its kind."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from aiogram.types import Message

_LEADING_COMMAND = re.compile(r"^/\w+(@\w+)?\s+")
_INLINE_PARTS = ("text", "alternative_text", "expression", "button")
_BLOCK_PARTS = ("summary", "blocks", "items", "caption", "credit")


def text_of(message: Message) -> str:
    if words := message.text or message.caption:
        return words
    if poll := message.poll:
        return _listed(f"Poll: {poll.question}", [option.text for option in poll.options])
    if checklist := message.checklist:
        return _listed(f"Checklist: {checklist.title}", [task.text for task in checklist.tasks])
    if rich_message := message.rich_message:
        return "\n".join(filter(None, _lines(rich_message.model_dump(exclude_none=True))))
    return ""


def without_command(text: str) -> str:
    return _LEADING_COMMAND.sub("", text)


def replied_to(message: Message) -> Message | None:
    # In a topic, a message that answers nothing still points at the topic's creation.
    parent = message.reply_to_message
    return None if parent is None or parent.forum_topic_created else parent


def edited_at(message: Message) -> datetime | None:
    return datetime.fromtimestamp(message.edit_date, UTC) if message.edit_date else None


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
        return "".join(_inline(text[name]) for name in _INLINE_PARTS if name in text)
    return str(text)
