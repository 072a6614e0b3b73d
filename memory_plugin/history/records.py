"""Our own export: one JSON object, whose `records` are these, one to a line and in this order.

Chats are named by their keys, and times are seconds since the epoch. An item's `id` only ties the records
of one file together.
"""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter

from memory_plugin.model.identity import Place
from memory_plugin.model.items import START_USEFULNESS, Kind, Learning, Status
from memory_plugin.model.limits import MAX_ID, MAX_TEXT

FORMAT = "memory-plugin"
VERSION = 2


def _alive(status: Status) -> Status:
    if status is Status.DELETED:
        raise ValueError("an erased item")
    return status


def _topic_names(written: str) -> str:
    TypeAdapter(dict[str, str]).validate_json(written)
    return written


Key = Annotated[str, Field(min_length=1, max_length=4 * MAX_ID, pattern=r"^[^\x00]+$")]
Time = Annotated[float, Field(gt=-6e10, lt=2.5e11)]  # what a datetime can hold
Number = Annotated[int, Field(ge=0, lt=2**48)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class MoveRecord(BaseModel):
    """A group that went on under another id."""

    type: Literal["move"] = "move"
    chat: Key
    to: Key


class ChatRecord(BaseModel):
    type: Literal["chat"] = "chat"
    chat: Key
    place: Place
    title: Key | None = None
    length: Number = 0
    paused: bool = False
    sharing: bool | None = None
    history_open: bool
    joined_at: Time = 0
    erased_until: Time = 0
    erase_at: Time | None = None
    retention: Time | None = None
    auto_delete: Time | None = None
    timezone: Key | None = None
    language: Key | None = None
    history_opened: bool = False
    hides_history: bool | None = None
    kept_since: Time = 0
    timer_checked_at: Time | None = None
    topics: Annotated[str, AfterValidator(_topic_names)] | None = None
    marks: dict[str, Any] = {}


class MemberRecord(BaseModel):
    type: Literal["member"] = "member"
    chat: Key
    person: Key
    consent: bool | None = None
    joined_at: Time | None = None
    left_at: Time | None = None
    seen_at: Time | None = None
    kept_since: Time = 0
    erased_until: Time = 0
    spam_score: Time = 0
    scored_at: Time = 0
    spam_count: Count = 0
    blocked_until: Time = 0
    block_count: Count = 0
    marks: dict[str, Any] = {}


class ErasureRecord(BaseModel):
    """A person who was erased everywhere."""

    type: Literal["erasure"] = "erasure"
    person: Key
    until: Time


class ItemRecord(BaseModel, validate_by_name=True):
    type: Literal["item"] = "item"
    id: Number
    chat: Key
    kind: Kind
    at: Time
    author: Key | None = None
    name: str | None = None
    username: str | None = None
    text: Annotated[str, Field(max_length=MAX_TEXT)] = ""
    key: Key | None = None
    position: Number
    status: Annotated[Status, AfterValidator(_alive)] = Status.VISIBLE
    slot: Key | None = None
    since: Time
    edited_at: Time | None = None
    expires_at: Time | None = None
    superseded_at: Time | None = None
    subject: Key | None = None
    sole_author: Key | None = Field(None, alias="voice")
    confined: bool = False
    thread_id: Key | None = None
    parent_id: Number | None = None
    category: Key | None = None
    shareable: bool = False
    usefulness: Time = START_USEFULNESS
    used_at: Time | None = None
    learning: Learning = Learning.DONE
    message_ids: list[str] = []
    details: dict[str, Any] = {}
    # An item's id, whether it is cited as evidence, and a third field where it was only background.
    sources: list[tuple[Number, bool, bool] | tuple[Number, bool]] = []
    votes: list[tuple[Key, Key, Time]] = []  # person, way and value


class TombstonesRecord(BaseModel):
    """What was erased in a chat, by ids and times alone."""

    type: Literal["tombstones"] = "tombstones"
    chat: Key
    keys: list[Key]


PrivacyRecord = MoveRecord | ChatRecord | MemberRecord | ErasureRecord | TombstonesRecord
Record = PrivacyRecord | ItemRecord
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])
