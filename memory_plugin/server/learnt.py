"""What was learnt, in the owner's view: profiles, facts and summaries."""

from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from memory_plugin.learning.schemas import FactType
from memory_plugin.memory import Memory
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import Item, Kind
from memory_plugin.server.access import Agent
from memory_plugin.server.bodies import ChatKey, PersonKey
from memory_plugin.storage import chats
from memory_plugin.storage.maintenance import overview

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


class Ladder(BaseModel):
    micro: list[Summary] = []
    chunk: list[Summary] = []
    block: list[Summary] = []
    era: list[Summary] = []


class DmSummaries(BaseModel):
    user_id: str
    summaries: Ladder


class GroupSummaries(BaseModel):
    group_id: str
    summaries: Ladder


@router.get("/profiles/user/{user_id}")
async def user_profile(user_id: PersonKey, memory: Agent) -> UserProfile:
    item = _newest(await _learnt(memory, Kind.USER_PROFILE, person=user_id))
    said = await memory.store.db.read(overview.newest_message, memory.agent_id, user_id)
    names = {"profile_id": str(item.id), "universal_user_id": user_id, "username": said and said.username}
    return UserProfile.model_validate({**item.details, **names, "summary": item.text})


@router.get("/profiles/group/{group_id}")
async def group_profile(group_id: ChatKey, memory: Agent) -> GroupProfile:
    item = _newest(await _learnt(memory, Kind.GROUP_PROFILE, chat=group_id))
    title = (await memory.store.db.read(chats.by_id, item.chat_id)).title
    return GroupProfile.model_validate(
        {**item.details, "group_id": item.home, "group_name": title, "summary": item.text}
    )


@router.get("/profiles/user/{user_id}/group/{group_id}")
async def member_profile(user_id: PersonKey, group_id: ChatKey, memory: Agent) -> MemberProfile:
    return _member(_newest(await _learnt(memory, Kind.MEMBER_PROFILE, chat=group_id, person=user_id)))


@router.get("/profiles/group/{group_id}/members")
async def members(group_id: ChatKey, memory: Agent) -> Members:
    found = await _learnt(memory, Kind.MEMBER_PROFILE, chat=group_id)
    return Members(group_id=group_id, members=[_member(item) for item in found])


@router.get("/facts/{user_id}")
async def facts(user_id: PersonKey, memory: Agent) -> Facts:
    return _facts(user_id, await _learnt(memory, Kind.FACT, person=user_id))


@router.get("/facts/{user_id}/by-type")
async def facts_by_type(user_id: PersonKey, fact_type: FactType, memory: Agent) -> Facts:
    found = await _learnt(memory, Kind.FACT, person=user_id)
    return _facts(user_id, [item for item in found if item.category == fact_type])


@router.get("/dm/{user_id}/summaries")
async def dm_summaries(user_id: PersonKey, memory: Agent) -> DmSummaries:
    return DmSummaries(user_id=user_id, summaries=await _ladder(memory, dm_key(user_id)))


@router.get("/groups/{group_id}/summaries")
async def group_summaries(group_id: ChatKey, memory: Agent) -> GroupSummaries:
    return GroupSummaries(group_id=group_id, summaries=await _ladder(memory, group_id))


async def _learnt(memory: Memory, kind: Kind, **where: str) -> list[Item]:
    return await memory.store.db.read(overview.learnt_items, memory.agent_id, kind, **where)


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


async def _ladder(memory: Memory, chat: str) -> Ladder:
    levels: dict[str | None, list[Summary]] = {}
    for item in await _learnt(memory, Kind.SUMMARY, chat=chat):
        summary = Summary(summary=item.text, message_range=item.details.get("message_range", ""))
        levels.setdefault(item.category, []).append(summary)
    return Ladder.model_validate(levels)
