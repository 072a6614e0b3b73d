"""What the store holds: chats, and the items that live in them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum
from functools import lru_cache
from typing import NamedTuple

from memory_plugin.model.details import Details

KNOWLEDGE = "knowledge"  # the key of the chat that holds an agent's knowledge
ALL_AGENTS = "*"  # the agent of the knowledge that every agent reads
BOT = "bot"  # the author of an agent's own messages
START_USEFULNESS = 10.0


class Kind(StrEnum):
    MESSAGE = "message"
    REPLY = "reply"  # the bot's own message
    FACT = "fact"
    DM_MEMORY = "dm_memory"
    GROUP_MEMORY = "group_memory"
    USER_MEMORY = "user_memory"
    INTERACTION_MEMORY = "interaction_memory"
    CROSS_GROUP_MEMORY = "cross_group_memory"
    USER_PROFILE = "user_profile"
    GROUP_PROFILE = "group_profile"
    MEMBER_PROFILE = "member_profile"
    SUMMARY = "summary"
    TOPIC = "topic"
    KNOWLEDGE = "knowledge"


class Origin(StrEnum):
    SAID = "said"  # by a person or the bot; it has a message id
    NOTE = "note"  # one statement, learnt from the messages that it cites
    DIGEST = "digest"  # it sums up all that a model was shown
    OWNER = "owner"


class KindInfo(NamedTuple):
    origin: Origin
    is_profile_of_person: bool = False
    may_be_shared: bool = False  # from a DM into groups


KINDS = {
    Kind.MESSAGE: KindInfo(Origin.SAID),
    Kind.REPLY: KindInfo(Origin.SAID),
    Kind.FACT: KindInfo(Origin.NOTE, may_be_shared=True),
    Kind.DM_MEMORY: KindInfo(Origin.NOTE, may_be_shared=True),
    Kind.GROUP_MEMORY: KindInfo(Origin.NOTE),
    Kind.USER_MEMORY: KindInfo(Origin.NOTE),
    Kind.INTERACTION_MEMORY: KindInfo(Origin.NOTE),
    Kind.CROSS_GROUP_MEMORY: KindInfo(Origin.DIGEST),
    Kind.USER_PROFILE: KindInfo(Origin.DIGEST, is_profile_of_person=True),
    Kind.GROUP_PROFILE: KindInfo(Origin.DIGEST),
    Kind.MEMBER_PROFILE: KindInfo(Origin.DIGEST, is_profile_of_person=True),
    Kind.SUMMARY: KindInfo(Origin.DIGEST),
    Kind.TOPIC: KindInfo(Origin.DIGEST),
    Kind.KNOWLEDGE: KindInfo(Origin.OWNER),
}
SPOKEN = tuple(kind for kind, info in KINDS.items() if info.origin is Origin.SAID)
NOTES = tuple(kind for kind, info in KINDS.items() if info.origin is Origin.NOTE)
DIGESTS = tuple(kind for kind, info in KINDS.items() if info.origin is Origin.DIGEST)
PERSON_PROFILES = tuple(kind for kind, info in KINDS.items() if info.is_profile_of_person)
SHAREABLE_KINDS = tuple(kind for kind, info in KINDS.items() if info.may_be_shared)


class Status(IntEnum):
    VISIBLE = 0
    SPAM = 1  # stored, but neither learnt from nor recalled
    UNCONFIRMED = 2  # inferred and highly sensitive; waits for its subject's word
    QUOTES_SHARED = 3  # a reply in a group that repeats an item which its subject shares from their DM
    DELETED = 4  # being erased


class Learning(IntEnum):
    DONE = 0
    PENDING = 1
    HELD = 2  # imported history, until the owner releases it to the model


@dataclass(frozen=True, slots=True)
class Item:
    """A message, or something learnt from messages. It has exactly one home chat."""

    id: int
    revision: int  # changes whenever the text or the details do
    kind: Kind
    chat_id: int
    home: str
    text: str
    at: datetime
    author: str | None = None  # who said it, or whose claim it is
    name: str | None = None  # the author's display name at the time
    username: str | None = None
    subject: str | None = None  # whom a learnt item is about
    sole_author: str | None = None  # set when it holds this person's own words and nobody else's
    message_ids: tuple[str, ...] = ()  # its own id, or those of the messages that it cites
    thread_id: str | None = None
    parent_id: int | None = None  # the item that it replies to
    category: str | None = None  # a fact's type, or a summary's level
    shareable: bool = False
    status: Status = Status.VISIBLE
    usefulness: float = START_USEFULNESS
    superseded_at: datetime | None = None  # since when it is history
    expires_at: datetime | None = None  # when it disappears, with the message that it came from
    details: Details = field(default_factory=lambda: Details())  # provenance, quotation, traits and so on


class Refusal(StrEnum):
    """Why a message was not stored."""

    EMPTY = "empty"
    NO_CHAT = "no_chat"  # its audience is unknown
    REPEAT = "repeat"  # its id was seen before
    ERASED = "erased"  # it was forgotten, or it repeats or answers what may not be kept
    EXPIRED = "expired"
    PAUSED = "paused"
    OPTED_OUT = "opted_out"
    NEEDS_CONSENT = "needs_consent"
    BLOCKED = "blocked"


@dataclass(frozen=True, slots=True)
class Receipt:
    """What became of a recorded message."""

    stored: bool
    is_spam: bool = False
    is_blocked: bool = False
    spam_score: float = 0.0
    item_id: int | None = None
    refusal: Refusal | None = None


_topics: Callable[[str], dict[str, str]] = lru_cache(256)(json.loads)


class Chat(NamedTuple):
    """One agent's side of a chat."""

    id: int
    agent: str
    key: str
    place: str
    version: int  # the store's tick at the last change to its items
    shrunk: int  # the tick at which an item last left some reader's view
    length: int  # how many items it has ever taken in
    paused: bool
    sharing: bool | None  # a DM's switch; None until the person sets it
    history_open: bool  # False keeps what came before its newest member from everyone
    joined_at: float  # when the newest of its current members joined
    erased_until: float  # imports bring back nothing said up to this time
    moved_to: int | None  # the chat that it became
    title: str | None
    retention: float | None  # seconds for which its admins let things be kept
    auto_delete: float | None  # the platform's own timer, in seconds
    timezone: str | None  # an IANA name, in the place of the setting
    language: str | None  # of commands and notices, in the place of each speaker's
    history_opened: bool  # by its admins, whatever the platform shows to people who join later
    hides_history: bool | None  # the platform's own setting, once known
    kept_since: float  # when it was last resumed
    erase_at: float | None  # set when the bot is removed
    timer_checked_at: float | None  # when the platform last confirmed `auto_delete`
    topics: str | None  # JSON: the names of its threads

    @property
    def history_setting(self) -> bool | None:
        """True where its admins opened the past, False where it is closed for all, None where the platform decides."""
        return bool(self.history_open) if self.history_opened or not self.history_open else None

    @property
    def shows_past_to_newcomers(self) -> bool:
        return bool(self.history_open and (self.history_opened or not self.hides_history))

    def topic_name(self, thread_id: str | None) -> str | None:
        return _topics(self.topics).get(thread_id) if self.topics and thread_id else None

    def expiry(self, sent_at: float, own: datetime | None) -> float | None:
        """When a message disappears here: at its own time or by the chat's timer, whichever is first."""
        by_timer = self.auto_delete and sent_at + self.auto_delete
        return min(filter(None, [own.timestamp() if own else None, by_timer]), default=None)
