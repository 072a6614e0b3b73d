"""Who is speaking, and where."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Self
from urllib.parse import unquote

from memory_plugin.model.errors import InputError
from memory_plugin.model.limits import MAX_ID, checked_id, checked_text

# A separator inside a platform's name would let two different chats share a key.
_SEPARATORS = str.maketrans({"%": "%25", "_": "%5F", ":": "%3A"})


class Place(StrEnum):
    DM = "dm"
    GROUP = "group"
    UNKNOWN = "unknown"  # nobody can tell who will read the answer
    KNOWLEDGE = "knowledge"  # the home of what the bot's owner stored; nobody speaks there


@dataclass(frozen=True)
class PlatformIdentity:
    """A person in a chat. Build one with `in_group`, `in_dm` or `unknown`."""

    platform: str
    user_id: str
    place: Place
    chat_id: str | None = None
    name: str | None = None
    username: str | None = None
    thread_id: str | None = None
    chat_title: str | None = None
    protected: bool = field(default=False, compare=False)  # what they say here may never leave the chat

    def __post_init__(self) -> None:
        tidy = {
            "platform": checked_id(self.platform, "platform").lower(),
            "user_id": checked_id(self.user_id, "user_id"),
        }
        if tidy["platform"] == "dm":
            raise InputError('"dm" is not a platform; pass its name, such as "telegram"')
        if self.place is Place.GROUP:
            tidy["chat_id"] = checked_id("" if self.chat_id is None else self.chat_id, "chat_id")
        if self.thread_id is not None:
            tidy["thread_id"] = checked_id(self.thread_id, "thread_id")
        for label in ("name", "username", "chat_title"):
            if (value := getattr(self, label)) is not None:
                tidy[label] = checked_text(value, label)[:MAX_ID].replace("\0", "")  # PostgreSQL has no NUL
        for label, value in tidy.items():
            object.__setattr__(self, label, value)

    @classmethod
    def in_group(
        cls,
        platform: str,
        user_id: str,
        chat_id: str,
        name: str | None = None,
        *,
        username: str | None = None,
        thread_id: str | None = None,
        chat_title: str | None = None,
    ) -> Self:
        return cls(platform, user_id, Place.GROUP, chat_id, name, username, thread_id, chat_title)

    @classmethod
    def in_dm(
        cls,
        platform: str,
        user_id: str,
        name: str | None = None,
        *,
        username: str | None = None,
        thread_id: str | None = None,
    ) -> Self:
        return cls(platform, user_id, Place.DM, None, name, username, thread_id)

    @classmethod
    def unknown(cls, platform: str, user_id: str, name: str | None = None) -> Self:
        """Someone whose audience cannot be told, as in an inline query. They read nothing from any chat."""
        return cls(platform, user_id, Place.UNKNOWN, None, name)

    @cached_property
    def is_group(self) -> bool:
        return self.place is Place.GROUP

    @cached_property
    def person(self) -> str:
        """Such as `telegram:123`."""
        return person_key(self.platform, self.user_id)

    @cached_property
    def chat(self) -> str | None:
        """Such as `telegram_-100002` or `dm_telegram:123`; None where the audience is unknown."""
        if self.is_group:
            return group_key(self.platform, str(self.chat_id))
        return dm_key(self.person) if self.place is Place.DM else None

    @cached_property
    def home(self) -> str:
        """`chat`, for what cannot be done without one."""
        if (chat := self.chat) is None:
            raise InputError("this identity has no chat; use PlatformIdentity.in_group or .in_dm")
        return chat

    @cached_property
    def display_name(self) -> str:
        return self.name or self.username or self.person


def person_key(platform: str, user_id: str) -> str:
    return f"{platform.translate(_SEPARATORS)}:{user_id}"


def group_key(platform: str, chat_id: str) -> str:
    return f"{platform.translate(_SEPARATORS)}_{chat_id}"


def dm_key(person: str) -> str:
    return f"dm_{person}"


def identity_of_chat(key: str) -> PlatformIdentity:
    """From a chat's key. A DM gives its person; in a group the chat's own id stands for nobody in particular."""
    if key.startswith("dm_"):
        platform, _, user_id = key.removeprefix("dm_").partition(":")
        return PlatformIdentity.in_dm(unquote(platform), user_id)
    platform, _, chat_id = key.partition("_")
    return PlatformIdentity.in_group(unquote(platform), chat_id, chat_id)
