"""What a person decides: consent, sharing, feedback, and the export and erasure of their data."""

from typing import Any, Self

from fastapi import APIRouter, Response
from pydantic import Field, model_validator

from memory_plugin.history import export_person
from memory_plugin.server.access import Agent, Calling
from memory_plugin.server.bodies import Done, Erased, ForPerson, Id, PersonKey, Shown
from memory_plugin.server.conversation import ContextId, context_of

router = APIRouter(prefix="/v1", tags=["People"])


class Switched(ForPerson):
    enabled: bool


class Remembered(ForPerson):
    content: str
    speaker: str | None = None
    category: str | None = Field(None, examples=["expertise"])
    shareable: bool = False


class Forgotten(ForPerson):
    message_id: Id | None = Field(None, description="Erases this message of the chat, whoever wrote it")


class Feedback(ForPerson):
    message_id: Id | None = Field(None, description="The bot's reply that is rated or reacted to")
    item_id: int | None = Field(None, ge=1, lt=2**53, description="Or the item that is rated")
    rating: int | None = Field(None, ge=1, le=5)
    reactions: list[str] | None = Field(None, max_length=100, description="All of this person's, as emoji")
    context_id: ContextId | None = None
    succeeded: bool | None = Field(None, description="Whether the work that used `context_id` went well")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = [
            self.rating is not None,
            self.reactions is not None and self.message_id is not None,
            self.succeeded is not None and self.context_id is not None,
        ]
        if sum(given) != 1:
            raise ValueError("send one of: rating; reactions with message_id; succeeded with context_id")
        return self


class Adjusted(Done):
    adjusted: int


class Fact(Done, Shown):
    shareable: bool


@router.post("/memory/consent")
async def consent(body: Switched, caller: Calling) -> Done:
    """Whether this person is remembered in this chat from now on."""
    await caller.agent(body.agent_id).controls.set_consent(body.platform_identity.identity(), body.enabled)
    return Done()


@router.post("/memory/sharing")
async def sharing(body: Switched, caller: Calling) -> Done:
    """Whether this person's shareable DM items follow them into groups."""
    await caller.agent(body.agent_id).set_sharing(body.platform_identity.identity(), body.enabled)
    return Done()


@router.post("/memory/fact")
async def fact(body: Remembered, caller: Calling) -> Fact:
    """Store a fact about this person in this chat. It needs no model."""
    item = await caller.writing_to(body.agent_id).remember(
        body.platform_identity.identity(body.speaker),
        body.content,
        category=body.category,
        shareable=body.shareable,
    )
    return Fact(**Shown.fields_of(item), shareable=item.shareable)


@router.post("/memory/feedback")
async def feedback(body: Feedback, caller: Calling) -> Adjusted:
    """Move the usefulness of what a reply used."""
    memory, identity = caller.agent(body.agent_id), body.platform_identity.identity()
    if body.rating is not None:
        count = await memory.rate(identity, body.rating, message_id=body.message_id, item_id=body.item_id)
    elif body.reactions is not None and body.message_id is not None:
        count = await memory.react(identity, body.message_id, body.reactions)
    else:
        used = await context_of(memory, identity, str(body.context_id))
        count = 0 if used is None else await memory.report(identity, used, success=bool(body.succeeded))
    return Adjusted(adjusted=count)


@router.post("/memory/export", response_model=dict[str, Any])
async def export_here(body: ForPerson, caller: Calling) -> Response:
    """This person's data as far as they may read it in this chat: the export to hand to them."""
    memory = caller.agent(body.agent_id)
    document = await export_person(memory.store, memory.reader(body.platform_identity.identity()))
    return Response(document, media_type="application/json")


@router.post("/memory/forget")
async def forget_here(body: Forgotten, caller: Calling) -> Erased:
    """Erase this person in this chat, or one message."""
    memory, identity = caller.agent(body.agent_id), body.platform_identity.identity()
    if body.message_id is None:
        return Erased(erased=await memory.forget(identity))
    return Erased(erased=await memory.erase.message(identity, body.message_id))


@router.get("/users/{user_id}/export", response_model=dict[str, Any])
async def export_everywhere(user_id: PersonKey, memory: Agent) -> Response:
    """All that any of the agent's chats holds of a person, in the owner's view."""
    return Response(await memory.history.export_about(user_id), media_type="application/json")


@router.delete("/users/{user_id}")
async def forget_everywhere(user_id: PersonKey, memory: Agent) -> Erased:
    """Erase a person in every chat of this agent, and of those that it is linked to."""
    return Erased(erased=await memory.erase.person_everywhere(user_id))
