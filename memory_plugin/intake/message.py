"""A message on its way in. Making one checks its fields."""

from dataclasses import dataclass, field
from datetime import datetime

from memory_plugin.intake.reads import Reads
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.limits import MAX_ID, check_time, checked_id, checked_text


@dataclass(slots=True, kw_only=True)
class Message:
    identity: PlatformIdentity  # for a reply of the bot's: whom it answers, and where
    text: str
    message_id: str | None = None
    reply_to: str | None = None
    quoted_user_id: str | None = None  # whose words it quotes, where the platform repeats them
    sent_at: datetime | None = None
    edited_at: datetime | None = None
    expires_at: datetime | None = None
    secondhand: bool = False  # not a person's own words: an inline bot's output, a post in a channel's name
    confined: bool = False  # it may never leave its chat, not even for its author's DM
    spam_exempt: bool = False  # part of an album, an answer to the bot, or caught up on after downtime
    channel: str | None = None  # the title of the public channel whose post it forwards
    topic_name: str | None = None  # of the identity's thread
    file_id: str | None = None  # stands for its attachment, whose text may follow
    file_handle: str | None = None  # what `Adapter.read_files` downloads it by, if it is to be read
    by_owner: bool = False  # it comes from `Memory.record`, so it may be the transcript of a file

    def __post_init__(self) -> None:
        self.text = checked_text(self.text)
        self.confined = bool(self.confined or self.identity.protected)
        self.secondhand = bool(self.secondhand or self.channel)
        for name in ("message_id", "reply_to", "quoted_user_id", "file_id"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, checked_id(value, name))
        for name in ("channel", "topic_name"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, checked_text(value, name)[:MAX_ID])
        for name in ("sent_at", "edited_at", "expires_at"):
            check_time(getattr(self, name), name)


@dataclass(slots=True, kw_only=True)
class BotReply(Message):
    reads: Reads = field(default_factory=Reads)  # all that it was written from
