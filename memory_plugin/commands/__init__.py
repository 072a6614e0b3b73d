"""/memory, /unblock, /privacy and the notices, free of any chat platform."""

from memory_plugin.commands.platform import (
    Attachment,
    Button,
    CannotWriteFirst,
    CommandNames,
    Incoming,
    Link,
    Platform,
    Reply,
    Role,
)

__all__ = [
    "Attachment",
    "Button",
    "CannotWriteFirst",
    "CommandNames",
    "Incoming",
    "Link",
    "Platform",
    "Reply",
    "Role",
]
