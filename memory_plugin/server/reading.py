"""Reads for a person in a chat, besides the context. Each passes the audience rule, and can be a reply's source."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import AwareDatetime, BaseModel, Field

from memory_plugin.model.items import Kind
from memory_plugin.server.access import Calling
from memory_plugin.server.bodies import ForPerson, Id, Read, Shown, context_id_of

router = APIRouter(prefix="/v1/memory", tags=["Reading"])


class Filtered(ForPerson):
    since: AwareDatetime | None = None
    until: AwareDatetime | None = Field(None, description="Before this time")
    author: Id | None = Field(None, description="An id, an @username or a display name")


class SearchRequest(Filtered):
    query: str
    limit: int = Field(10, ge=0, le=1000)
    kinds: list[Kind] | None = Field(None, max_length=100)


class MessagesRequest(Filtered):
    thread_id: Id | None = Field(None, description="By default, all threads")
    limit: int = Field(100, ge=0, le=1000)


class FactsRequest(ForPerson):
    about: Id | None = Field(
        None, description="An id, an @username or a display name. By default, the person"
    )


class WhoRequest(ForPerson):
    topic: str


class DigestRequest(ForPerson):
    since: AwareDatetime | None = Field(None, description="By default, when the person last spoke here")


class Found(Shown):
    score: float


class Results(Read):
    results: list[Found]


class Messages(Read):
    messages: list[Shown]


class PersonFacts(Read):
    facts: list[Shown]


class Notes(Read):
    notes: list[Shown]


class Expert(BaseModel):
    user_id: str
    name: str | None
    evidence: list[Shown]


class Experts(Read):
    people: list[Expert]


class Point(BaseModel):
    text: str
    thread_id: str | None
    sources: list[Shown]


class Digest(Read):
    since: datetime | None
    message_count: int
    by_model: bool
    points: list[Point]


@router.post("/search")
async def search(body: SearchRequest, caller: Calling) -> Results:
    """The best matches among all that this person may see in this chat. Filters apply before ranking."""
    hits = await caller.agent(body.agent_id).search(
        body.identity(),
        body.query,
        body.limit,
        since=body.since,
        until=body.until,
        author=body.author,
        kinds=body.kinds,
    )
    return Results(
        context_id=context_id_of(hit.item for hit in hits),
        results=[Found.of(hit.item, score=hit.score) for hit in hits],
    )


@router.post("/messages")
async def messages(body: MessagesRequest, caller: Calling) -> Messages:
    """The log, oldest first, with no ranking."""
    found = await caller.agent(body.agent_id).messages(
        body.identity(),
        since=body.since,
        until=body.until,
        author=body.author,
        thread_id=body.thread_id,
        limit=body.limit,
    )
    return Messages(context_id=context_id_of(found), messages=list(map(Shown.of, found)))


@router.post("/facts")
async def facts(body: FactsRequest, caller: Calling) -> PersonFacts:
    """What is known of someone, as far as this person may see it here."""
    found = await caller.agent(body.agent_id).facts(body.identity(), about=body.about)
    return PersonFacts(context_id=context_id_of(found), facts=list(map(Shown.of, found)))


@router.post("/notes")
async def notes(body: ForPerson, caller: Calling) -> Notes:
    """The group's own notes."""
    found = await caller.agent(body.agent_id).learning.group_notes(body.identity())
    return Notes(context_id=context_id_of(found), notes=list(map(Shown.of, found)))


@router.post("/who")
async def who_knows(body: WhoRequest, caller: Calling) -> Experts:
    """People who have shown that they know the topic, best first."""
    found = await caller.agent(body.agent_id).who_knows(body.identity(), body.topic)
    return Experts(
        context_id=context_id_of(item for each in found for item in each.evidence),
        people=[
            Expert(user_id=each.person, name=each.name, evidence=list(map(Shown.of, each.evidence)))
            for each in found
        ],
    )


@router.post("/digest")
async def digest(body: DigestRequest, caller: Calling) -> Digest:
    """What happened in this chat. The language model writes it, if one is set."""
    found = await caller.agent(body.agent_id).digest(body.identity(), since=body.since)
    return Digest(
        context_id=context_id_of(found.read, [item.id for point in found.points for item in point.sources]),
        since=found.since,
        message_count=found.messages,
        by_model=found.by_model,
        points=[
            Point(text=point.text, thread_id=point.thread_id, sources=list(map(Shown.of, point.sources)))
            for point in found.points
        ],
    )
