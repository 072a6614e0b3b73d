"""What the model is asked to write. The schemas are strict and small; reading a reply is forgiving."""

import json
import re
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from memory_plugin.model.details import FACT_TYPES

LEVELS = ("beginner", "intermediate", "advanced")
_MAX_BRACKETS = 5000  # where a library has raised the recursion limit, deep JSON overflows the C stack
_END_OF_THOUGHTS, _MAX_TAGS = "</think>", 20
_JSON_START = re.compile(r"\{|\[\s*[{\]]")


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _numbers_in(value: object) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,4}", str(value))]


def _tidy(value: object) -> object:
    return " ".join(value.encode(errors="replace").decode().split()) if isinstance(value, str) else value


def _choice(*options: str, default: str) -> Any:
    return Field(default, json_schema_extra={"enum": list(options)})


def _every_field_required(schema: dict[str, Any]) -> None:
    """As providers' strict modes demand."""
    schema.pop("description", None)
    schema.update(required=list(schema["properties"]), additionalProperties=False)
    for field in schema["properties"].values():
        field.pop("default", None)
        field.pop("title", None)


def _not_empty(text: object) -> object:
    return _tidy(text) or None


Text = Annotated[str, BeforeValidator(_tidy)]
Sentences = Annotated[str, BeforeValidator(_not_empty)]
Label = Annotated[str, BeforeValidator(lambda value: str(_tidy(value)).lower())]
Numbers = Annotated[list[int], BeforeValidator(_as_list)]
# Labels such as "K2" or "P1", read as their numbers.
OneLabel = Annotated[list[int], BeforeValidator(_numbers_in), WithJsonSchema({"type": "string"})]
Labels = Annotated[
    list[int], BeforeValidator(_numbers_in), WithJsonSchema({"type": "array", "items": {"type": "string"}})
]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]


class Part(BaseModel):
    model_config = ConfigDict(json_schema_extra=_every_field_required)

    @model_validator(mode="before")
    @classmethod
    def _nulls_are_missing(cls, value: object) -> object:
        return {k.lower(): v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


class Reply(Part):
    """The whole answer to one task. `task` names both its schema and its prompt file."""

    task: ClassVar[str]

    @classmethod
    @cache
    def schema_for_model(cls) -> dict[str, Any]:
        return cls.model_json_schema() | {"title": cls.task}

    @classmethod
    def read(cls, text: str) -> Self | None:
        """The reply in a model's text, amid code fences or prose. None if there is no usable one."""
        if text.count("[") + text.count("{") > _MAX_BRACKETS:
            return None
        # Thoughts may hold JSON, and the reply may quote the tag that ends them, so each tag is tried in turn.
        parts = text.split(_END_OF_THOUGHTS, _MAX_TAGS)
        starts = [*range(1, len(parts)), 0] if not text.lstrip().startswith(("{", "[", "```")) else [0]
        for start in starts:
            with suppress(ValueError, RecursionError):
                return cls._first_in(_END_OF_THOUGHTS.join(parts[start:]))
        return None

    @classmethod
    def _first_in(cls, text: str) -> Self:
        if start := _JSON_START.search(text):
            value, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            if isinstance(value, dict):
                return cls.model_validate(value)
            if value or not (text[: start.start()] + text[end:]).replace("json", "").strip("` \n"):
                return cls.model_validate({next(iter(cls.model_fields)): value})
        raise ValueError("no JSON")


class Note(Part):
    """For an owner's prompt that does not ask what a note replaces."""

    messages: Numbers = []
    quote: Text
    note: Sentences
    type: Label = _choice("employer", "residence", *FACT_TYPES, "group", "interaction", "chatter", default="")
    basis: Label = _choice("stated", "guessed", default="stated")
    privacy: Label = _choice("professional", "sensitive", "ordinary", default="ordinary")


class ComparedNote(Part):
    """The fields are in the order in which the model writes them."""

    messages: Numbers = []
    quote: Text
    about: OneLabel = []
    note: Sentences
    type: Label = _choice(*FACT_TYPES, "group", "interaction", "retraction", "chatter", default="")
    basis: Label = _choice("stated", "guessed", default="stated")
    privacy: Label = _choice("professional", "sensitive", "ordinary", default="ordinary")
    replaces: Labels = []
    repeats: Labels = []
    until: Label = ""


class Notes[N: Part](Reply):
    task = "notes"
    notes: list[N]

    @model_validator(mode="before")
    @classmethod
    def _keep_well_formed(cls, value: Any) -> Any:
        """One broken note does not spoil the others, but only broken ones are no empty answer."""
        if isinstance(value, dict) and isinstance(notes := value.get("notes"), list):
            return {"notes": [note for note in notes if _is_note(note)] or notes}
        return value


def _is_note(value: object) -> bool:
    try:
        return bool(Note.model_validate(value))
    except ValidationError:
        return False


class Point(Part):
    messages: Numbers = []
    point: Sentences


class Points(Reply):
    task = "digest"
    points: list[Point]


class Description(Reply):
    task = "media"
    text: Text


class Searches(Reply):
    task = "plan"
    queries: Texts


class Summary(Reply):
    task = "summary"
    summary: Sentences


class Entity(Part):
    name: Text
    type: Label = ""
    context: Text = ""


class PersonProfile(Reply):
    task = "person_profile"
    summary: Sentences
    topics: Texts = []
    traits: Texts = []
    level: Label = _choice(*LEVELS, "unknown", default="unknown")
    role: Text = ""
    style: Text = ""
    entities: list[Entity] = []


class GroupProfile(Reply):
    task = "group_profile"
    summary: Sentences
    tone: Text = ""
    topics: Texts = []


class Pattern(Part):
    messages: Numbers
    pattern: Sentences


class Patterns(Reply):
    task = "patterns"
    patterns: list[Pattern]


class Change(Part):
    pair: int
    relation: Label = _choice("both", "same", "replaced", default="both")


class Changes(Reply):
    task = "changes"
    changes: list[Change]
