"""An agent's totals, spam blocks, jobs and reset."""

from dataclasses import asdict
from datetime import datetime
from enum import StrEnum
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from memory_plugin.admin import JOBS
from memory_plugin.model.items import Kind
from memory_plugin.model.settings import AgentName
from memory_plugin.model.stats import Stats
from memory_plugin.server.access import Agent, Calling, Person
from memory_plugin.server.bodies import ChatKey, Done, Erased

router = APIRouter(tags=["Upkeep"])

JobName = StrEnum("JobName", {name: name for name in JOBS})  # type: ignore[misc]
_BREAKDOWN = {
    "dm_memories": Kind.DM_MEMORY,
    "group_memories": Kind.GROUP_MEMORY,
    "user_memories": Kind.USER_MEMORY,
    "interaction_memories": Kind.INTERACTION_MEMORY,
    "cross_group_memories": Kind.CROSS_GROUP_MEMORY,
    "conversation_summaries": Kind.SUMMARY,
    "facts": Kind.FACT,
}


class Totals(BaseModel):
    agent_id: str
    memory_count: int
    user_profile_count: int
    group_profile_count: int
    memory_breakdown: dict[str, int]
    stats: Stats


class Processed(Done):
    processed: int
    memories_created: int
    pending: int  # in all of the agent's chats, as when there is no model or it fails


class SpamStatus(BaseModel):
    user_id: str
    spam_score: float
    is_blocked: bool
    block_threshold: float
    total_spam_count: int


class Unblocked(Done):
    was_blocked: bool


class Block(BaseModel):
    user_id: str
    group_id: str
    blocked_until: datetime
    spam_score: float


class Blocked(BaseModel):
    blocked: list[Block]


class JobStats(BaseModel):
    counts: dict[str, int]
    backlog: dict[str, int]
    jobs: dict[str, Any]


@router.get("/v1/memory/stats/{agent_id}")
async def totals(agent_id: AgentName, caller: Calling) -> Totals:
    stats = await caller.agent(agent_id).stats()
    breakdown = {name: stats.by_kind[kind] for name, kind in _BREAKDOWN.items()}
    return Totals(
        agent_id=agent_id,
        memory_count=sum(breakdown.values()),
        user_profile_count=stats.by_kind[Kind.USER_PROFILE],
        group_profile_count=stats.by_kind[Kind.GROUP_PROFILE],
        memory_breakdown=breakdown,
        stats=stats,
    )


@router.post("/v1/memory/process-pending")
async def process_pending(memory: Agent, group_id: ChatKey | None = None) -> Processed:
    """Learn from what is pending now, due or not."""
    learnt = await memory.learning.learn(group_id)
    pending = (await memory.stats()).pending
    return Processed(processed=learnt.processed, memories_created=learnt.created, pending=pending)


@router.delete("/v1/memory/reset/{agent_id}")
async def reset(agent_id: AgentName, caller: Calling, confirm: bool = False) -> Erased:
    """Erase every chat of the agent, and its own knowledge. Consents and settings stay."""
    memory = caller.agent(agent_id)
    if not confirm:
        count = await memory.erase.count_agent()
        raise HTTPException(400, f"This erases all of the agent's {count:,} items. Add ?confirm=true.")
    return Erased.of(await memory.erase.agent())


@router.get("/v1/spam/user/{user_id}/status")
async def spam_status(person: Person, memory: Agent, group_id: ChatKey | None = None) -> SpamStatus:
    return SpamStatus(user_id=person, **asdict(await memory.spam.status(person, group_id)))


@router.post("/v1/spam/user/{user_id}/unblock")
async def unblock(person: Person, memory: Agent, group_id: ChatKey | None = None) -> Unblocked:
    return Unblocked(was_blocked=await memory.spam.unblock(person, group_id))


@router.get("/v1/spam/blocked")
async def blocked(memory: Agent, group_id: ChatKey | None = None) -> Blocked:
    return Blocked(
        blocked=[
            Block(
                user_id=each.person, group_id=each.chat, blocked_until=each.until, spam_score=each.spam_score
            )
            for each in await memory.spam.blocked(group_id)
        ]
    )


@router.get("/jobs/stats")
async def job_stats(memory: Agent) -> JobStats:
    stats = await memory.stats()
    backlog = {"pending": stats.pending, "held": stats.held, "unembedded": stats.unembedded}
    return JobStats(counts=stats.by_kind, backlog=backlog, jobs=stats.jobs)


@router.post("/jobs/consolidate/{chat_id}")
async def consolidate_chat(chat_id: ChatKey, memory: Agent) -> dict[str, Any]:
    return _ran("consolidate", await memory.learning.run_job("consolidate", chat_id))


@router.post("/jobs/{job}")
async def run_job(job: JobName, memory: Agent) -> dict[str, Any]:
    """Run a job now. It answers with counts of what it did, and `error` if something is left."""
    return _ran(job, await memory.learning.run_job(job.value))


def _ran(job: str, counts: dict[str, Any]) -> dict[str, Any]:
    return {"success": "error" not in counts, "job": job, **counts}
