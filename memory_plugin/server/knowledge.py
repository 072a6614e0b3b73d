"""The agent's own knowledge, tied to no chat."""

from typing import Any
from uuid import uuid4

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, ConfigDict, Field

from memory_plugin.admin import Admin
from memory_plugin.model.items import Item
from memory_plugin.model.limits import checked_text
from memory_plugin.model.settings import AgentName
from memory_plugin.server.access import Calling
from memory_plugin.server.bodies import Erased, ForAgent, Id
from memory_plugin.server.strict import folded

router = APIRouter(tags=["Knowledge"])


class Payload(BaseModel):
    """Further fields are kept, and returned with it."""

    model_config = ConfigDict(extra="allow")

    task: str = Field(description="The text to remember")
    memory_type: Id = "episodic"
    timestamp: float | str | None = None


class Remembered(ForAgent):
    """The payload's fields may also stand at the top level."""

    payload: Payload
    source: Id | None = Field(None, description="A name: the next text under it replaces this one")
    for_all_agents: bool = Field(False, description="Takes the owner's token")

    @classmethod
    def arranged(cls, body: dict[str, Any]) -> dict[str, Any]:
        if "payload" in body:
            return body
        ours = set(map(folded, cls.model_fields))  # so `agentId` stays out of the payload, and is refused
        payload = {name: value for name, value in body.items() if folded(name) not in ours}
        return {name: value for name, value in body.items() if name not in payload} | {"payload": payload}


class Sought(ForAgent):
    query: str
    top_k: int = Field(3, ge=0, le=1000)


class Traced(BaseModel):
    namespace: str
    trace_id: str = Field(default_factory=lambda: uuid4().hex)


class Kept(Traced):
    ok: bool = True
    success: bool = True
    ids: list[int]


class Scored(BaseModel):
    score: float
    payload: dict[str, Any]


class Recalled(Traced):
    wm: list[Scored]
    memory: list[dict[str, Any]]
    results: list[dict[str, Any]]


@router.post("/remember")
async def remember(body: Remembered, caller: Calling) -> Kept:
    """Store a text once, in chunks if it is long. Every chat of the agent may be shown it."""
    _check_reach(caller, body.for_all_agents)
    memory, payload = caller.writing_to(body.agent_id), body.payload
    chunks = await memory.knowledge.add(
        payload.task,
        source=body.source,
        for_all_agents=body.for_all_agents,
        category=payload.memory_type,
        details={"payload": payload.model_dump(exclude={"task", "memory_type"}, exclude_none=True)},
    )
    await Admin(memory).embed_newest()
    return Kept(namespace=memory.agent_id, ids=[chunk.id for chunk in chunks])


@router.post("/recall")
async def recall(body: Sought, caller: Calling) -> Recalled:
    """`wm` ranks the 64 newest items, and `memory` all of them. `results` merges the two."""
    memory, query = caller.agent(body.agent_id), checked_text(body.query, "query")
    newest = await memory.recall.working_set(memory.knowledge.reader, query, body.top_k)
    best = await memory.recall.search(memory.knowledge.reader, query, limit=body.top_k)
    merged = {hit.item.id: _payload(hit.item) for hit in (*best, *newest)}
    return Recalled(
        namespace=memory.agent_id,
        wm=[Scored(score=hit.score, payload=_payload(hit.item)) for hit in newest],
        memory=[_payload(hit.item) for hit in best],
        results=list(merged.values())[: body.top_k],
    )


@router.delete("/v1/knowledge/{source_or_id}")
async def remove(
    source_or_id: Id, caller: Calling, agent_id: AgentName | None = None, for_all_agents: bool = False
) -> Erased:
    """Erase the text from a source, or one chunk."""
    _check_reach(caller, for_all_agents)
    knowledge = caller.agent(agent_id).knowledge
    return Erased.of(await knowledge.remove(source_or_id, for_all_agents=for_all_agents))


def _check_reach(caller: Calling, for_all_agents: bool) -> None:
    if for_all_agents and caller.only_agent is not None:
        raise HTTPException(403, "for_all_agents takes the owner's token.")


def _payload(item: Item) -> dict[str, Any]:
    known = {"id": item.id, "timestamp": item.at.timestamp(), **item.details.get("payload", {})}
    return known | {"task": item.text, "memory_type": item.category or "knowledge"}
