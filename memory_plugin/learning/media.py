"""Turning a voice note, photo or document into text with a model."""

import asyncio
import base64
import mimetypes
from typing import Any

from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import Description
from memory_plugin.learning.transcript import BUDGET
from memory_plugin.model.errors import InputError, LimitError
from memory_plugin.model.media import MAX_MEDIA_BYTES
from memory_plugin.model.settings import Settings

_TEXT_TYPES = ("text/", "application/json", "application/xml")
# Speech-to-text services go by a file's extension, and do not know all that `mimetypes` gives.
_EXTENSIONS = {"ogg": "ogg", "opus": "ogg", "x-wav": "wav", "x-m4a": "m4a", "mp4": "mp4", "webm": "webm"}


async def describe(
    settings: Settings, model: LanguageModel, data: bytes, mime_type: str, filename: str | None
) -> str:
    if not data:
        raise InputError("The file is empty.")
    if len(data) > MAX_MEDIA_BYTES:
        raise LimitError(f"A file to describe has at most {MAX_MEDIA_BYTES >> 20} MB.")
    mime_type = mime_type.partition(";")[0].strip().lower()
    if mime_type in ("", "application/octet-stream"):
        mime_type = mimetypes.guess_file_type(filename or "")[0] or ""
    transcriber = settings.transcription_model
    if transcriber and mime_type.startswith(("audio/", "video/")):
        litellm, name = model.provider.litellm, f"speech.{_extension(mime_type)}"
        await litellm.load()
        return (await model.paid(lambda: litellm.transcribe(transcriber, data, name))).strip()
    part = await asyncio.to_thread(_part, data, mime_type)
    return (await model.ask(Description, [part], is_optional=True)).text


def _part(data: bytes, mime_type: str) -> dict[str, Any]:
    """A file as part of a chat message, in OpenAI's format."""
    if mime_type.startswith(_TEXT_TYPES):
        from charset_normalizer import from_bytes  # few bots need it

        return {"type": "text", "text": str(from_bytes(data[: 4 * BUDGET]).best() or "")[:BUDGET]}
    encoded = base64.b64encode(data).decode()
    url = f"data:{mime_type};base64,{encoded}"
    if mime_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    if mime_type.startswith("audio/"):
        return {"type": "input_audio", "input_audio": {"data": encoded, "format": _extension(mime_type)}}
    if mime_type == "application/pdf":
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    raise InputError("Only audio, images, PDF and text files can be described.")


def _extension(mime_type: str) -> str:
    subtype = mime_type.partition("/")[2]
    return _EXTENSIONS.get(subtype) or (mimetypes.guess_extension(mime_type) or f".{subtype}")[1:]
