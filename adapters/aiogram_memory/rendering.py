"""A command's reply as Telegram messages."""

from typing import Any

from aiogram.types import InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, MessageEntity
from semantic_text_splitter import TextSplitter

from memory_plugin.commands import Button, Link, Reply

_MESSAGE_LIMIT = 4096


def utf16_length(text: str) -> int:
    """Telegram counts lengths and offsets in UTF-16 code units."""
    return len(text.encode("utf-16-le", errors="replace")) // 2


def render(reply: Reply) -> list[dict[str, Any]]:
    """The arguments of each `sendMessage`. With no parse mode, nobody's words can turn into markup."""
    title = reply.title.strip()
    whole = "\n".join(filter(None, [title, reply.text]))
    parts: list[dict[str, Any]] = [
        {"text": text, "parse_mode": None, "link_preview_options": LinkPreviewOptions(is_disabled=True)}
        for text in TextSplitter.from_callback(utf16_length, _MESSAGE_LIMIT).chunks(whole)
    ]
    if title:
        length = min(utf16_length(title), utf16_length(parts[0]["text"]))
        parts[0]["entities"] = [MessageEntity(type="bold", offset=0, length=length)]
    if parts and reply.buttons:
        rows = [[_button(button) for button in row] for row in reply.buttons]
        parts[-1]["reply_markup"] = InlineKeyboardMarkup(inline_keyboard=rows)
    return parts


def _button(button: Button | Link) -> InlineKeyboardButton:
    if isinstance(button, Link):
        return InlineKeyboardButton(text=button.label, url=button.url)
    return InlineKeyboardButton(text=button.label, callback_data=button.payload)
