"""/memory, /unblock, /privacy and the notices, free of any chat platform."""

from memory_plugin.commands.platform import (
    Attachment,
    Button,
    CanLink,
    CannotWriteFirst,
    CanProtect,
    CommandNames,
    Incoming,
    Link,
    Platform,
    Reply,
    Role,
)
from memory_plugin.commands.router import Commands

__all__ = [
    "Attachment",
    "Button",
    "CanLink",
    "CanProtect",
    "CannotWriteFirst",
    "CommandNames",
    "Commands",
    "Incoming",
    "Link",
    "Platform",
    "Reply",
    "Role",
]
