"""Protobuf by field number: XMTP's message classes are not published for Python."""

from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

_VARINT, _LENGTH_DELIMITED = 0, 2


def every(message: bytes, number: int) -> list[Any]:
    """The values of a repeated field."""
    fields = UnknownFieldSet(Empty.FromString(message))
    return [field.data for field in fields if field.field_number == number]


def at(message: bytes, *path: int, default: Any = b"") -> Any:
    """The value at the end of a path through nested messages."""
    for number in path:
        if not (values := every(message, number)):
            return default
        message = values[0]
    return message


def pack(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        _varint(number << 3 | _VARINT) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(value)) + value
        for number, value in fields
    )


def _varint(number: int) -> bytes:
    *leading, last = (number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7))
    return bytes([*(group | 0x80 for group in leading), last])
