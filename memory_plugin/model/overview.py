"""What the bot's owner is shown. It cuts across chats, so none of it may go into a chat or a prompt."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import NamedTuple

from memory_plugin.model.items import Chat, Item

COUNT_LIMIT = 10_000  # where a page stops counting, so that a large store does not slow it


@dataclass(frozen=True)
class Page[T]:
    entries: list[T]
    next: str | None = None  # pass it as `after` for the following page


class ChatSummary(NamedTuple):
    chat: str
    title: str | None
    messages: int
    learnt: int
    held: int
    last_message: datetime | None
    paused: bool


class ChatActivity(NamedTuple):
    chat: Chat
    messages: int  # up to COUNT_LIMIT
    last_message: datetime | None


class Person(NamedTuple):
    """The names are those on their newest message."""

    person: str
    name: str | None = None
    username: str | None = None
    last_message: datetime | None = None


class Membership(NamedTuple):
    chat: str
    consent: bool | None  # None until they say
    blocked_until: datetime | None


class Audience(NamedTuple):
    """A place where an item can be recalled."""

    chat: str | None  # None: any chat, or with a speaker any group
    speaker: str | None = None  # only while this person is the one speaking
    not_by_newcomers: bool = False  # only for those who were in the group when it was said


class ItemView(NamedTuple):
    item: Item
    seen_by: list[Audience]
    evidence: list[Item]  # the messages that it cites


class ChatView(NamedTuple):
    chat: Chat
    messages: int  # up to COUNT_LIMIT
    members: Page[Person]
    learnt: list[Item]  # the newest: its profile, notes, topics and summaries


class PersonView(NamedTuple):
    person: Person
    shares: bool
    memberships: list[Membership]
    learnt: Page[ItemView]  # newest first, outdated items included


class Shown(NamedTuple):
    item: Item
    matched: bool  # it matched the question, as against being background
    edited_since: bool


class Answer(NamedTuple):
    reply: Item
    question: Item | None
    shown: list[Shown]
    gone: int  # further items that it was shown, since erased or replaced


class Document(NamedTuple):
    """The knowledge from one source, or one chunk that has none."""

    source: str | None
    for_all_agents: bool
    chunks: list[Item]


class Fault(NamedTuple):
    work: str
    cause: str
    at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Overview:
    messages: int
    messages_by_day: dict[date, int]  # the last 30, in UTC
    unembedded: int  # in the whole store, up to COUNT_LIMIT
    unlearnt: int  # likewise
    llm_model: str | None
    llm_calls_today: int  # of all agents, which share the cap
    llm_daily_calls: int
    llm_calls: int
    llm_cost: float
    faults: list[Fault]
    latest_answers: list[Item]


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAILED = "failed"


class Finding(NamedTuple):
    """The result of one of `doctor`'s checks."""

    check: str
    result: Verdict
    detail: str
