"""The keys of `Item.details`. Which of them an item has depends on its kind."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, get_args

FactType = Literal["expertise", "preference", "personal", "interest", "communication"]
FACT_TYPES: tuple[str, ...] = get_args(FactType)
Provenance = Literal["explicit", "observed", "inferred"]
Sensitivity = Literal["low", "medium", "high"]


class Judgement(TypedDict):
    value: str | bool | None
    confidence: float


class Interest(TypedDict):
    keyword: str
    score: float


class Entity(TypedDict):
    name: str
    type: str
    context: str


class Details(TypedDict, total=False):
    # Messages
    secondhand: bool  # forwarded, so not the sender's own words
    channel: str  # whose post was forwarded
    by_owner: bool  # recorded by the bot's own code, and not by an adapter
    file_id: str  # of the voice note, photo or other attachment that it carries
    file_handle: str  # by which the adapter fetches that file
    file_text_length: int  # how much of its text came from that file
    spam_exempt: bool
    imported: bool
    quotes_unkept: bool  # it replies to words that may not be kept
    note_erased: bool  # a note that cited it was erased, so nothing more is learnt from it

    # The bot's replies
    used: list[int]  # the items that it was shown
    recalled: list[int]  # those of them that matched the message

    # Facts and memories
    provenance: Provenance
    confidence: float
    sensitivity: Sensitivity
    quote: str
    evidence_count: int
    group_note: bool  # an admin wrote it for the group, so learning leaves it alone
    until: float  # when a plan is over, in seconds since the epoch
    replaced_by: list[int] | int  # the notes or messages that ended it
    circumstances: dict[str, str]  # "employer" or "residence", of which a person has one at a time
    compared: bool  # the model that wrote it had the chat's related notes before it

    # Summaries
    message_range: str  # such as "0-49"
    span: Sequence[tuple[float, int]]  # the time and id of its first and last message

    # Topics
    members: Sequence[int]
    links: list[int]  # other topics

    # A group's profile
    tone: str
    topics: list[str]
    active_users: list[str]
    activity_level: str

    # A member's profile
    role_in_group: str
    topics_discussed: list[str]
    interaction_style: str
    message_count: int

    # A person's overall profile
    traits: dict[str, Judgement]
    interests: list[Interest]
    expertise_level: Judgement
    entities: list[Entity]
    total_messages_processed: int

    # The owner's knowledge
    source: str
    payload: Mapping[str, Any]
