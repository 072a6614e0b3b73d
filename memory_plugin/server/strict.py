"""Refuses what a route does not know. Ignored, `chat_id` for `chatId` would read a DM in a group's place."""

from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any

from fastapi import HTTPException, Request
from fastapi.dependencies.models import Dependant
from pydantic import BaseModel, ConfigDict, model_validator

_LONGEST_NAME = 64


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, body: object) -> object:
        if isinstance(body, dict):
            body = cls.arranged(body)
            if fault := _unknown("field", body, _field_names(cls)):
                raise ValueError(fault)
        return body

    @classmethod
    def arranged(cls, body: dict[str, Any]) -> dict[str, Any]:
        """For a body that may come in more than one shape."""
        return body


async def refuse_unknown_input(request: Request) -> None:
    """A dependency of every route, for the query, and for a body where none is taken."""
    route = request.scope["route"]
    if request.scope["query_string"]:
        given = request.query_params
        if fault := _unknown("query parameter", given, list(_parameter_names(route.dependant))):
            in_body = " Its fields, such as agent_id, go in the body." if route.body_field else ""
            raise HTTPException(422, fault + in_body)
        if len(given.multi_items()) > len(given):
            raise HTTPException(422, "A query parameter is given twice.")
    if route.body_field is None and (await request.body()).strip() not in (b"", b"{}", b"null"):
        raise HTTPException(
            422, "This route takes no body. Its parameters, such as agent_id, go in the query."
        )


def folded(name: str) -> str:
    """The same for `chatId`, `chat_id` and `Chat-ID`."""
    return name[:_LONGEST_NAME].lower().replace("_", "").replace("-", "")


def _unknown(what: str, given: Iterable[str], known: Collection[str]) -> str | None:
    if (name := next((each for each in given if each not in known), None)) is None:
        return None
    spellings = {folded(each): each for each in known}
    close = get_close_matches(folded(name), spellings, 1, 0.8)
    hint = f"Did you mean {spellings[close[0]]}?" if close else f"It takes: {', '.join(known) or 'none'}."
    return f"There is no {what} {name[:_LONGEST_NAME].encode(errors='replace').decode()} here. {hint}"


@cache
def _field_names(model: type[BaseModel]) -> tuple[str, ...]:
    return tuple(field.alias or name for name, field in model.model_fields.items())


def _parameter_names(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for each in dependant.dependencies:
        yield from _parameter_names(each)
