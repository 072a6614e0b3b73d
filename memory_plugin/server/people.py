"""What a person decides: consent, sharing, feedback, and the export and erasure of their data."""

from datetime import datetime
from typing import Annotated, Any, Self

from fastapi import APIRouter, HTTPException, Path, Query, Response
from pydantic import BaseModel, Field, model_validator

from memory_plugin.admin import Admin
from memory_plugin.model.items import Kind
from memory_plugin.server.access import Agent, Calling, Person
from memory_plugin.server.bodies import ChatKey, ContextId, Done, Erased, ForPerson, Id, Shown
from memory_plugin.server.conversation import context_of

router = APIRouter(prefix="/v1", tags=["People"])


class Switched(ForPerson):
    enabled: bool


class Noted(ForPerson):
    content: str


class Remembered(Noted):
    category: str | None = Field(None, examples=["expertise"])
    shareable: bool = False


class Forgotten(ForPerson):
    message_id: Id | None = Field(None, description="Erases this message of the chat, whoever wrote it")

    @model_validator(mode="after")
    def _is_not_null(self) -> Self:
        if self.message_id is None and "message_id" in self.model_fields_set:
            raise ValueError("message_id is null. To erase the whole person, leave it out")
        return self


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


class ErasedEverywhere(Erased):
    other_agents: list[str] = Field(
        description="Those that still hold something of the person; for the owner's token"
    )


class User(BaseModel):
    user_id: str
    name: str | None
    username: str | None
    last_message: datetime | None


class Users(BaseModel):
    users: list[User]
    next: str | None


class Adjusted(Done):
    adjusted: int


class Fact(Done, Shown):
    shareable: bool


@router.post("/memory/consent")
async def consent(body: Switched, caller: Calling) -> Done:
    """Whether this person is remembered in this chat from now on."""
    await caller.agent(body.agent_id).controls.set_consent(body.identity(), body.enabled)
    return Done()


@router.post("/memory/sharing")
async def sharing(body: Switched, caller: Calling) -> Done:
    """Whether this person's shareable DM items follow them into groups."""
    await caller.agent(body.agent_id).set_sharing(body.identity(), body.enabled)
    return Done()


@router.post("/memory/fact")
async def fact(body: Remembered, caller: Calling) -> Fact:
    """Store a fact about this person in this chat. It needs no model."""
    item = await caller.writing_to(body.agent_id).remember(
        body.identity(),
        body.content,
        category=body.category,
        shareable=body.shareable,
    )
    return Fact.of(item, shareable=item.shareable)


@router.post("/memory/feedback")
async def feedback(body: Feedback, caller: Calling) -> Adjusted:
    """Move the usefulness of what a reply used."""
    memory, identity = caller.agent(body.agent_id), body.identity()
    if body.rating is not None:
        count = await memory.rate(identity, body.rating, message_id=body.message_id, item_id=body.item_id)
    elif body.reactions is not None and body.message_id is not None:
        count = await memory.react(identity, body.message_id, body.reactions)
    else:
        used = await context_of(memory, identity, str(body.context_id))
        count = 0 if used is None else await memory.report(identity, used, success=bool(body.succeeded))
    return Adjusted(adjusted=count)


@router.post("/memory/note")
async def note(body: Noted, caller: Calling) -> Fact:
    """Store a note that belongs to this group. Check first that the person is one of its admins."""
    item = await caller.writing_to(body.agent_id).learning.add_group_note(body.identity(), body.content)
    return Fact.of(item, shareable=False)


@router.post("/memory/export", response_model=dict[str, Any])
async def export_here(body: ForPerson, caller: Calling) -> Response:
    """This person's data as far as they may read it in this chat: the export to hand to them."""
    document = await caller.agent(body.agent_id).history.export_person(body.identity())
    return Response(document, media_type="application/json")


@router.post("/memory/forget")
async def forget_here(body: Forgotten, caller: Calling) -> Erased:
    """Erase this person in this chat, or one message."""
    memory = caller.agent(body.agent_id)
    if body.message_id is None:
        return Erased.of(await memory.forget(body.identity()))
    return Erased.of(await memory.erase.message(body.identity(), body.message_id))


@router.delete("/items/{item_id}")
async def forget_item(item_id: Annotated[int, Path(ge=1, lt=2**53)], memory: Agent) -> Erased:
    """Erase a message, a fact or a group's note, by the `id` that a read gave."""
    if (await Admin(memory).item(item_id)).item.kind is Kind.KNOWLEDGE:  # it may be every agent's
        raise HTTPException(422, "That is knowledge. Use DELETE /v1/knowledge/{source_or_id}.")
    return Erased.of(await memory.erase.item(item_id))


@router.get("/users")
async def users(
    memory: Agent,
    search: Annotated[
        str, Query(max_length=1000, description="A first or last name, a username or an id")
    ] = "",
    group_id: ChatKey | None = None,
    after: Annotated[ChatKey | None, Query(description="The `next` of the page before")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Users:
    """The people whom the agent has seen, in order of their ids."""
    page = await Admin(memory).people(search, chat=group_id, after=after, limit=limit)
    listed = [
        User(user_id=each.person, name=each.name, username=each.username, last_message=each.last_message)
        for each in page.entries
    ]
    return Users(users=listed, next=page.next)


@router.get("/users/{user_id}/export", response_model=dict[str, Any])
async def export_everywhere(person: Person, memory: Agent) -> Response:
    """All that any of the agent's chats holds of a person, in the owner's view."""
    return Response(await memory.history.export_about(person), media_type="application/json")


@router.delete("/users/{user_id}")
async def forget_everywhere(person: Person, memory: Agent, caller: Calling) -> ErasedEverywhere:
    """Erase a person in every chat of this agent, and of those that it is linked to."""
    count = await memory.erase.person_everywhere(person)
    others = [] if caller.only_agent else await Admin(memory).other_agents_holding(person)
    return ErasedEverywhere.of(count, other_agents=others)
