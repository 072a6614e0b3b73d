"""What a message carries besides words, and fetching it for the media hook."""

import json
from typing import NamedTuple

from aiogram import Bot
from aiogram.types import Audio, Document, Message, PhotoSize, Voice

from memory_plugin import Media
from memory_plugin.model.media import MAX_MEDIA_BYTES

_READABLE = {
    Voice: ("Voice message", "audio/ogg"),
    Audio: ("Audio", "audio/mpeg"),
    Document: ("File", "application/octet-stream"),
    PhotoSize: ("Photo", "image/jpeg"),
}


class Attachment(NamedTuple):
    id: str | None = None  # stays the same through edits
    handle: str | None = None  # for `download`, if it is to be read
    label: str = ""  # stands for a message that has no words of its own


NO_ATTACHMENT = Attachment()


def attachment_of(message: Message, *, to_read: bool) -> Attachment:
    photo = message.photo[-1] if message.photo else None
    video = message.animation or message.video or message.video_note or message.sticker
    if (file := video or message.voice or message.audio or message.document or photo) is None:
        # A live location is edited as it moves.
        return Attachment("location") if message.location else NO_ATTACHMENT
    if not to_read or video or (file.file_size or 0) > MAX_MEDIA_BYTES:
        return Attachment(file.file_unique_id)
    label, usual_type = _READABLE[type(file)]
    handle = [file.file_id, getattr(file, "mime_type", None) or usual_type, getattr(file, "file_name", None)]
    return Attachment(file.file_unique_id, json.dumps(handle), label)


async def download(bot: Bot, handle: str) -> Media:
    file_id, mime_type, name = json.loads(handle)
    downloaded = await bot.download(file_id, timeout=120)
    assert downloaded is not None
    return Media(mime_type, name, downloaded.read())
