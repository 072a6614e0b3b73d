"""A message on its way in, checked at the door."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Item
from memory_plugin.model.limits import check_time, checked_id, checked_text


@dataclass(slots=True, kw_only=True)
class Message:
    identity: PlatformIdentity  # for a reply of the bot's: whom it answers, and where
    text: str
    message_id: str | None = None
    reply_to: str | None = None
    quoted_user_id: str | None = None  # whose words it replies to, where the platform repeats them
    sent_at: datetime | None = None
    edited_at: datetime | None = None
    expires_at: datetime | None = None
    secondhand: bool = False  # not a person's own words: an inline bot's output, a post in a channel's name
    confined: bool = False  # it may never leave its chat, not even for its author's DM
    spam_exempt: bool = False  # part of an album, or caught up on after downtime

    def __post_init__(self) -> None:
        self.text = checked_text(self.text)
        self.confined = bool(self.confined)  # a None would fail the commit that other chats share
        for name in ("message_id", "reply_to", "quoted_user_id"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, checked_id(value, name))
        for name in ("sent_at", "edited_at", "expires_at"):
            check_time(getattr(self, name), name)


@dataclass(slots=True, kw_only=True)
class BotReply(Message):
    shown: Sequence[Item] = ()  # all that its context held
    recalled: Sequence[int] = ()  # the items among them that ranking chose
