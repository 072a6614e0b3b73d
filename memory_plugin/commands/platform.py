"""What passes between the commands and a chat platform.

An adapter describes what came in, and implements `Platform` for the way out. It decides nothing.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Protocol, runtime_checkable

from memory_plugin.model.errors import SettingsError
from memory_plugin.model.identity import PlatformIdentity


class Role(Enum):
    OUTSIDER = auto()  # also someone who writes in a group without being its member
    MEMBER = auto()
    MODERATOR = auto()


@dataclass(frozen=True)
class CommandNames:
    """What people type after the slash. `None` switches a command off."""

    memory: str | None = "memory"
    unblock: str | None = "unblock"
    privacy: str | None = "privacy"

    def __post_init__(self) -> None:
        taken = {"start"}  # deep links arrive as /start
        for command, typed in vars(self).items():
            if typed is None:
                continue
            name = typed.removeprefix("/").lower()
            if not re.fullmatch(r"\w{1,64}", name):
                raise SettingsError(f"The command name {typed!r} must be one word of letters, digits and _.")
            if name in taken:
                raise SettingsError(f"The command name {typed!r} is already in use.")
            taken.add(name)
            object.__setattr__(self, command, name)


@dataclass(frozen=True)
class Incoming:
    """A message or a button press, in a DM or a group. Unknown audiences never get here."""

    who: PlatformIdentity
    text: str = ""
    language: str | None = None
    """The person's language tag, such as "es-MX"."""
    reply_to: str | None = None
    """The id of the message replied to, as it was given to `Memory.record`."""
    reply_to_user_id: str | None = None
    bot_username: str | None = None
    """Tells `/memory@this_bot` from `/memory@another_bot`. Notices spell it out in privacy mode."""
    is_anonymous: bool = False
    """Sent in the name of a group or channel, which stands for no one person."""
    is_original: bool = True
    """False for a forward, an edit or an inline bot's output, whose commands do nothing."""
    expires_at: datetime | None = None
    """When it disappears, on a platform that times each message and not the chat."""


@dataclass(frozen=True)
class Button:
    label: str
    payload: str
    """At most 64 bytes, to be handed to `Commands.press`."""


@dataclass(frozen=True)
class Link:
    label: str
    url: str


@dataclass(frozen=True)
class Attachment:
    filename: str
    content: bytes


@dataclass(frozen=True)
class Reply:
    """Plain text with no markup. It may hold people's words, so the adapter escapes all of it."""

    text: str
    title: str = ""
    buttons: tuple[tuple[Button | Link, ...], ...] = ()
    attachment: Attachment | None = None
    protected: bool = False
    """Nobody may forward or save it. Set only for a platform that `CanProtect`."""


class CannotWriteFirst(Exception):
    """The platform does not let the bot open a DM with this person."""


class Platform(Protocol):
    """The way back to the chat and person of one `Incoming`. Nothing sent through it is remembered."""

    @property
    def has_buttons(self) -> bool:
        """If not, replies come with their choices written out, and are answered by replying."""

    async def role(self, who: PlatformIdentity) -> Role:
        """What `who` is right now in `who`'s group, which need not be this chat. An error denies."""

    async def send(self, reply: Reply) -> str | None:
        """Send to this chat and topic. Returns the message's id, which only buttonless platforms need."""

    async def send_privately(self, reply: Reply) -> str | None:
        """Send to this person's DM, like `send`, or raise `CannotWriteFirst`."""

    async def replace(self, reply: Reply) -> None:
        """Rewrite the message whose button was pressed. Never called without `has_buttons`."""

    def start_link(self, payload: str) -> str | None:
        """A URL that opens the bot's DM and sends `/start PAYLOAD`, if the platform has such links."""

    async def sees_every_message(self) -> bool:
        """False if the platform keeps this group's ordinary messages from the bot."""


@runtime_checkable
class CanProtect(Protocol):
    """A platform that honours `Reply.protected`. On any other, no answer leaves a protected group."""

    async def is_protected(self, who: PlatformIdentity) -> bool:
        """Whether `who`'s group, which need not be this chat, bars forwarding now. An error means yes."""


@runtime_checkable
class CanLink(Protocol):
    """A platform whose messages have addresses."""

    def message_link(self, who: PlatformIdentity, message_id: str) -> str | None:
        """A URL that opens a message of `who`'s group, which need not be this chat."""
