"""Walks a JSON export of any size without holding it, and names what is wrong with one that is broken."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ijson

from memory_plugin.model.errors import InputError, LimitError

MAX_DEPTH = 100
MAX_ENTRY = 32_000_000  # characters in one message, or in one part of the file that is passed over

_CHUNK = 65_536
_DEEPER = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
# Telegram Desktop 4.15 wrote control characters as \xNN, and 4.1.1 left this one value unquoted.
_HEX_ESCAPE = re.compile(r"(\\\\)|\\x(?=[0-9a-fA-F]{2})")
_UNQUOTED = re.compile(r'(?<=\n)([ \t]*"document_id": )(?!")[^\n]*?(,?)(?=\n)')
_NOT_JSON = {
    b"<": "is an HTML page. Export the chat again, and choose the format JSON",
    b"PK": "is a ZIP archive. Unpack it, and give the result.json inside",
    b"\x1f\x8b": "is compressed. Unpack it first",
    b"SQLite": "is a backup. Put it in place with `memory-plugin restore`",
}


class Repaired:
    """The file's text as UTF-8, with Telegram's two known slips put right."""

    def __init__(self, text: io.TextIOBase) -> None:
        self._text, self._line_end = text, ""
        self.unbroken = 0  # characters read since the end of the last entry

    def read(self, size: int) -> bytes:
        chunk = self._text.read(size) + self._text.readline(size)
        while "\\" in chunk[-3:] and len(chunk) < MAX_ENTRY and (more := self._text.read(64)):
            chunk += more
        self.unbroken += len(chunk)
        if "\\x" in chunk:
            chunk = _HEX_ESCAPE.sub(lambda match: match[1] or "\\u00", chunk)
        if chunk and '"document_id"' in chunk:
            chunk = _UNQUOTED.sub(r"\1null\2", self._line_end + chunk)
        self._line_end = "\n" if chunk.endswith("\n") else ""
        return chunk.encode()


class Walker:
    """A cursor on one value. Whoever is handed it must `take`, `skip` or iterate over that value."""

    def __init__(self, source: Repaired) -> None:
        self._source = source
        self._events: Iterator[tuple[str, Any]] = ijson.basic_parse(self, buf_size=_CHUNK)
        self._event, self._value = next(self._events)

    def read(self, size: int) -> bytes:
        if self._source.unbroken > MAX_ENTRY:
            raise LimitError(f"One entry of the file is longer than {MAX_ENTRY:,} characters.")
        # The parser starts a long string again at each piece, so the pieces grow with it.
        return self._source.read(size and max(size, self._source.unbroken // 8))

    def keys(self) -> Iterator[str]:
        """An object's keys, with the cursor on each one's value. Any other value has none."""
        if self._event != "start_map":
            self.skip()
            return
        while (step := next(self._events))[0] != "end_map":
            self._event, self._value = next(self._events)
            yield step[1]

    def entries(self) -> Iterator[None]:
        """Puts the cursor on each entry of a list. Any other value has none."""
        if self._event != "start_array":
            self.skip()
            return
        while (step := next(self._events))[0] != "end_array":
            self._event, self._value = step
            self._source.unbroken = 0
            yield

    def take(self) -> Any:
        """A string, number or truth value; None for all else."""
        value = self._value
        self.skip()
        return value

    def skip(self) -> None:
        if not (depth := _DEEPER.get(self._event, 0)):
            return
        for event, _ in self._events:
            if event in _DEEPER:
                depth += _DEEPER[event]
                if not depth:
                    return
                if depth > MAX_DEPTH:
                    raise LimitError(f"The file is nested more than {MAX_DEPTH} levels deep.")

    def finish(self) -> None:
        """Raises unless the file ends here."""
        next(self._events, None)


@contextmanager
def walk(path: Path) -> Iterator[Walker]:
    with _opened(path) as source:
        walker = Walker(source)
        yield walker
        walker.finish()


def values_at(path: Path, prefix: str, *, floats: bool = False) -> Iterator[Any]:
    """The values under an ijson prefix, in a file that `walk` has found to be within the limits."""
    with _opened(path) as source:
        yield from ijson.items(source, prefix, buf_size=_CHUNK, use_float=floats)


@contextmanager
def _opened(path: Path) -> Iterator[Repaired]:
    try:
        with path.open("rb") as file:
            start = file.read(64)
            _refuse_other_formats(path, start)
            file.seek(0)
            yield Repaired(io.TextIOWrapper(file, json.detect_encoding(start)))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or 'it is not a plain file'}.") from None
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path} {_fault(error)}") from None


def _refuse_other_formats(path: Path, start: bytes) -> None:
    if not start.strip():
        raise InputError(f"{path} is empty.")
    for signature, what in _NOT_JSON.items():
        if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(signature):
            raise InputError(f"{path} {what}.")


def _fault(error: Exception) -> str:
    """The parser's own message quotes the file, so it is not passed on."""
    is_undecodable = isinstance(error, UnicodeDecodeError)
    if re.match("(parse error: )?premature EOF|Incomplete JSON", str(error)) or (
        is_undecodable and str(error).endswith("unexpected end of data")
    ):
        return "is cut off before its end. Let the export or the copy finish, and try again."
    if is_undecodable:
        return "is not UTF-8 text. Use the export as it was written, or save it as UTF-8."
    return "is not valid JSON. Export it again, and do not edit it."
