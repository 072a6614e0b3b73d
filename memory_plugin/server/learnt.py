"""What was learnt, in the owner's view: profiles, facts and summaries."""

from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from memory_plugin.admin import Admin
from memory_plugin.memory import Memory
from memory_plugin.model.details import FactType
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import Item, Kind
from memory_plugin.server.access import Agent, Person
from memory_plugin.server.bodies import ChatKey

router = APIRouter(prefix="/v1", tags=["What was learnt"])

_HIGH_CONFIDENCE = 0.8


class UserProfile(BaseModel):
    profile_id: str
    universal_user_id: str
    username: str | None
    summary: str
    traits: dict[str, dict[str, Any]] = {}
    interests: list[dict[str, Any]] = []
    expertise_level: dict[str, Any] | None = None
    entities: list[dict[str, Any]] = []
    total_messages_processed: int = 0


class GroupProfile(BaseModel):
    group_id: str
    group_name: str | None
    summary: str
    tone: str | None = None
    topics: list[str] = []
    active_users: list[str] = []
    activity_level: str | None = None


class MemberProfile(BaseModel):
    user_id: str | None
    group_id: str
    summary: str
    role_in_group: str | None = None
    topics_discussed: list[str] = []
    interaction_style: str | None = None
    message_count: int = 0


class Members(BaseModel):
    group_id: str
    members: list[MemberProfile]


class KnownFact(BaseModel):
    id: int
    type: str | None
    content: str
    confidence: float = 1
    evidence_count: int = 1
    sources: list[str]
    shareable: bool


class Facts(BaseModel):
    user_id: str
    facts: list[KnownFact]
    total_facts: int
    high_confidence_facts: int


class Summary(BaseModel):
    summary: str
    message_range: str


class SummariesByLevel(BaseModel):
    micro: list[Summary] = []
    chunk: list[Summary] = []
    block: list[Summary] = []
    era: list[Summary] = []


class DmSummaries(BaseModel):
    user_id: str
    summaries: SummariesByLevel


class GroupSummaries(BaseModel):
    group_id: str
    summaries: SummariesByLevel


@router.get("/profiles/user/{user_id}")
async def user_profile(person: Person, memory: Agent) -> UserProfile:
    item = _newest(await Admin(memory).learnt(Kind.USER_PROFILE, person=person))
    username = (await Admin(memory).find_person(person)).username
    names = {"profile_id": str(item.id), "universal_user_id": person, "username": username}
    return UserProfile.model_validate({**item.details, **names, "summary": item.text})


@router.get("/profiles/group/{group_id}")
async def group_profile(group_id: ChatKey, memory: Agent) -> GroupProfile:
    item = _newest(await Admin(memory).learnt(Kind.GROUP_PROFILE, chat=group_id))
    title = (await Admin(memory).chat_named(item.home)).title
    return GroupProfile.model_validate(
        {**item.details, "group_id": item.home, "group_name": title, "summary": item.text}
    )


@router.get("/profiles/user/{user_id}/group/{group_id}")
async def member_profile(person: Person, group_id: ChatKey, memory: Agent) -> MemberProfile:
    return _member(_newest(await Admin(memory).learnt(Kind.MEMBER_PROFILE, chat=group_id, person=person)))


@router.get("/profiles/group/{group_id}/members")
async def members(group_id: ChatKey, memory: Agent) -> Members:
    found = await Admin(memory).learnt(Kind.MEMBER_PROFILE, chat=group_id)
    return Members(group_id=group_id, members=[_member(item) for item in found])


@router.get("/facts/{user_id}")
async def facts(person: Person, memory: Agent) -> Facts:
    return _facts(person, await Admin(memory).learnt(Kind.FACT, person=person))


@router.get("/facts/{user_id}/by-type")
async def facts_by_type(person: Person, fact_type: FactType, memory: Agent) -> Facts:
    found = await Admin(memory).learnt(Kind.FACT, person=person)
    return _facts(person, [item for item in found if item.category == fact_type])


@router.get("/dm/{user_id}/summaries")
async def dm_summaries(person: Person, memory: Agent) -> DmSummaries:
    return DmSummaries(user_id=person, summaries=await _summaries(memory, dm_key(person)))


@router.get("/groups/{group_id}/summaries")
async def group_summaries(group_id: ChatKey, memory: Agent) -> GroupSummaries:
    return GroupSummaries(group_id=group_id, summaries=await _summaries(memory, group_id))


def _newest(profiles: list[Item]) -> Item:
    if not profiles:
        raise HTTPException(404, "There is no such profile yet.")
    return profiles[-1]


def _member(item: Item) -> MemberProfile:
    return MemberProfile.model_validate(
        {**item.details, "user_id": item.subject, "group_id": item.home, "summary": item.text}
    )


def _facts(person: str, found: list[Item]) -> Facts:
    known = [
        KnownFact.model_validate(
            {**item.details, "id": item.id, "type": item.category, "content": item.text}
            | {"sources": [item.home], "shareable": item.shareable}
        )
        for item in found
    ]
    sure = sum(fact.confidence >= _HIGH_CONFIDENCE for fact in known)
    return Facts(user_id=person, facts=known, total_facts=len(known), high_confidence_facts=sure)


async def _summaries(memory: Memory, chat: str) -> SummariesByLevel:
    levels: dict[str | None, list[Summary]] = {}
    for item in await Admin(memory).learnt(Kind.SUMMARY, chat=chat):
        summary = Summary(summary=item.text, message_range=item.details.get("message_range", ""))
        levels.setdefault(item.category, []).append(summary)
    return SummariesByLevel.model_validate(levels)
