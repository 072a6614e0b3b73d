"""The catalogues, read straight from their .po files so that installing needs no build step."""

import asyncio
import gettext
import io
import re
from pathlib import Path

LOCALES = Path(__file__).with_name("locales")

_catalogues: dict[str, gettext.NullTranslations] = {"en": gettext.NullTranslations()}
_TRANSLATED = {path.parent.parent.name: path for path in LOCALES.glob("*/LC_MESSAGES/messages.po")}
LANGUAGES = ("en", *sorted(_TRANSLATED))


def later(message: str) -> str:
    """Marks a text for the catalogues where the reader's language is not yet known."""
    return message


def catalogue(tag: str | None) -> gettext.NullTranslations:
    """The texts for a language tag such as "es-MX"; English if there are none."""
    language = _language(tag)
    if language not in _catalogues:
        _catalogues[language] = _read(_TRANSLATED[language])
    return _catalogues[language]


async def load_catalogue(tag: str | None) -> gettext.NullTranslations:
    return _catalogues.get(_language(tag)) or await asyncio.to_thread(catalogue, tag)


def base_language(tag: str | None) -> str:
    return re.split("[-_]", tag or "")[0].lower()


def _language(tag: str | None) -> str:
    return base_language(tag) if base_language(tag) in _TRANSLATED else "en"


def _read(path: Path) -> gettext.GNUTranslations:
    from babel.messages import mofile, pofile

    compiled = io.BytesIO()
    with path.open("rb") as source:
        mofile.write_mo(compiled, pofile.read_po(source))
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)
