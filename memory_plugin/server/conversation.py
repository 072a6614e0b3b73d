"""Recording and recall, for a person in a chat. All that is read here passes the audience rule."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import AwareDatetime, Field

from memory_plugin import Hit, Memory, MemoryContext
from memory_plugin.model import limits
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import PERSON_PROFILES, SPOKEN, Kind, Receipt, Refusal
from memory_plugin.server.access import Calling
from memory_plugin.server.bodies import ContextId, Done, ForPerson, Id, Read, Shown, context_id_of, ids_in

router = APIRouter(prefix="/v1/memory", tags=["Conversation"])

_RESEMBLED = 5


class Speaking(ForPerson):
    message_id: Id | None = Field(None, description="With it, a retry stores nothing twice")


class Said(Speaking):
    message: str
    reply_to: Id | None = None
    sent_at: AwareDatetime | None = None
    edited_at: AwareDatetime | None = Field(None, description="Makes this the new text of `message_id`")


class Wanted(Speaking):
    involved_users: list[Id] | None = Field(None, description="Ids or @usernames", max_length=1000)
    include_recent: bool = True
    recent_limit: int = Field(limits.RECENT_LIMIT, ge=0, le=1000)
    memory_limit: int = Field(limits.MEMORY_LIMIT, ge=0, le=1000)
    budget: int = Field(limits.BUDGET, ge=0, le=1_000_000, description="In characters")


class Asked(Wanted):
    query: str


class SaidAndAsked(Said, Wanted):
    pass


class Replied(ForPerson):
    message: str
    message_id: Id | None = Field(None, description="The same id again replaces the text")
    reply_to: Id | None = Field(None, description="The message that it answers")
    context_id: ContextId | Annotated[list[ContextId], Field(max_length=100)] | None = Field(
        None, description="Of the read that it was written from, or a list for several"
    )


class Recorded(Done):
    stored: bool
    refusal: Refusal | None
    is_group: bool
    group_id: str | None
    user_id: str
    processing_scheduled: bool
    memories_created: int = Field(0, description="Always 0: learning is done later, in batches")
    is_spam: bool
    is_blocked: bool
    spam_score: float


class Context(Read):
    formatted_context: str
    recent_messages: list[Shown]
    relevant_memories: list[Shown]
    user_profile: list[Shown]
    group_profile: Shown | None


class RecordedWithContext(Recorded, Context):
    pass


@router.post("/context", response_model=Context)
async def context(body: Asked, caller: Calling) -> dict[str, Any]:
    """What a reply to `query` should know. Nothing is stored."""
    return _context(await _recall(caller.agent(body.agent_id), body, body.query))


@router.post("/passive", response_model=Recorded)
async def passive(body: Said, caller: Calling) -> dict[str, Any]:
    """Record a message that the bot does not answer."""
    return await _record(caller.writing_to(body.agent_id), body)


@router.post("/active", response_model=RecordedWithContext)
async def active(body: SaidAndAsked, caller: Calling) -> dict[str, Any]:
    """Record a message, and get the context for a reply to it. A blocked person's is empty."""
    memory = caller.writing_to(body.agent_id)
    recorded = await _record(memory, body)
    if recorded["is_blocked"]:
        return recorded | _context(MemoryContext(body.identity(), body.message))
    return recorded | _context(await _recall(memory, body, body.message))


@router.post("/reply", response_model=Recorded)
async def reply(body: Replied, caller: Calling) -> dict[str, Any]:
    """Record what the bot said to this person. It is erased with what it answers or was shown."""
    memory, identity = caller.writing_to(body.agent_id), body.identity()
    used = None
    if body.context_id is None:  # its reads may have gone to another process, so what it resembles counts too
        await memory.search(identity, body.message, _RESEMBLED)
    elif (used := await context_of(memory, identity, body.context_id)) is None:
        return _recorded(identity, Receipt(False, refusal=Refusal.ERASED), is_learnt_from=False)
    receipt = await memory.record_reply(
        identity, body.message, message_id=body.message_id, answers=body.reply_to, context=used
    )
    return _recorded(identity, receipt, is_learnt_from=False)


async def context_of(
    memory: Memory, identity: PlatformIdentity, context_ids: str | list[str]
) -> MemoryContext | None:
    """All that those reads showed. None if some of it has since been erased or hidden."""
    shown, matched = ids_in(context_ids)
    if (items := await memory.browse.still_readable(identity, shown)) is None:
        return None
    chosen = set(matched)
    hits = tuple(Hit(item, 0) for item in items if item.id in chosen)
    return MemoryContext(
        identity, "", items=tuple(items), hits=hits, recalled_ids=tuple(hit.item.id for hit in hits)
    )


async def _record(memory: Memory, body: Said) -> dict[str, Any]:
    identity = body.identity()
    receipt = await memory.record(
        identity,
        body.message,
        message_id=body.message_id,
        sent_at=body.sent_at,
        reply_to=body.reply_to,
        edited_at=body.edited_at,
    )
    return _recorded(identity, receipt, is_learnt_from=memory.learning.has_model)


def _recorded(identity: PlatformIdentity, receipt: Receipt, *, is_learnt_from: bool) -> dict[str, Any]:
    return {
        "stored": receipt.stored,
        "refusal": receipt.refusal,
        "is_group": identity.is_group,
        "group_id": identity.chat if identity.is_group else None,
        "user_id": identity.person,
        "processing_scheduled": is_learnt_from and receipt.stored and not receipt.is_spam,
        "is_spam": receipt.is_spam,
        "is_blocked": receipt.is_blocked,
        "spam_score": receipt.spam_score,
    }


async def _recall(memory: Memory, body: Wanted, query: str) -> MemoryContext:
    return await memory.context(
        body.identity(),
        query,
        budget=body.budget,
        message_id=body.message_id,
        involved_users=body.involved_users or (),
        recent_limit=body.recent_limit if body.include_recent else 0,
        memory_limit=body.memory_limit,
    )


def _context(found: MemoryContext) -> dict[str, Any]:
    recent, relevant, profiles, group_profile = [], [], [], None
    for item in found.items:
        shown = Shown.of(item)
        if item.kind is Kind.GROUP_PROFILE:
            group_profile = shown
        elif item.kind in PERSON_PROFILES:
            profiles.append(shown)
        elif item.kind in SPOKEN and item.id in found.recent_ids:
            recent.append(shown)
        else:
            relevant.append(shown)
    return {
        "formatted_context": found.formatted,
        "context_id": context_id_of(found.items, {*found.recalled_ids, *(hit.item.id for hit in found.hits)}),
        "recent_messages": sorted(recent, key=lambda each: (each.timestamp, each.id)),
        "relevant_memories": relevant,
        "user_profile": profiles,
        "group_profile": group_profile,
    }
