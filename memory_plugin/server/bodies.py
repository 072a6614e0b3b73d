"""The fields that several routes share."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Item, Kind
from memory_plugin.model.limits import MAX_ID, checked_id
from memory_plugin.model.settings import AgentName
from memory_plugin.server.strict import Body


def _as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _printable(value: str) -> str:
    return checked_id(value, "it")


Id = Annotated[
    str,
    Field(min_length=1, max_length=MAX_ID),
    BeforeValidator(_as_text),
    AfterValidator(_printable),
    WithJsonSchema({"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID}),
]
ContextId = Annotated[str, Field(pattern=r"^([0-9]{1,15},)*/([0-9]{1,15},)*$", max_length=500_000)]
ChatKey = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=4 * MAX_ID, examples=["telegram_-100002"])]


class Who(Body):
    """On Telegram a negative `chatId` is a group, and all else the person's DM. Elsewhere any is a group."""

    model_config = ConfigDict(
        json_schema_extra={"anyOf": [{"required": ["telegramId"]}, {"required": ["userId"]}]}
    )

    platform: Id = Field(examples=["telegram"])
    telegram_id: Id | None = Field(None, alias="telegramId", examples=["123"])
    user_id: Id | None = Field(None, alias="userId")
    username: str | None = None
    chat_id: Id | None = Field(None, alias="chatId", examples=["-100002"])
    thread_id: Id | None = Field(None, alias="threadId")
    chat_title: str | None = Field(None, alias="chatTitle")

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        self.identity()
        return self

    def identity(self, name: str | None = None) -> PlatformIdentity:
        is_telegram, chat_id = self.platform.lower() == "telegram", self.chat_id
        user_id = (self.telegram_id or self.user_id) if is_telegram else (self.user_id or self.telegram_id)
        if user_id is None:
            raise ValueError("telegramId or userId is required")
        if is_telegram and chat_id is not None:
            if not chat_id.removeprefix("-").isdecimal() or not int(chat_id):
                raise ValueError("a Telegram chatId is a whole number other than 0")
            chat_id = str(int(chat_id)) if int(chat_id) < 0 else None
        labels = {"username": self.username and self.username.removeprefix("@"), "thread_id": self.thread_id}
        if chat_id is None:
            return PlatformIdentity.in_dm(self.platform, user_id, name, **labels)
        return PlatformIdentity.in_group(
            self.platform, user_id, chat_id, name, chat_title=self.chat_title, **labels
        )


class ForAgent(Body):
    agent_id: AgentName | None = Field(None, description="By default the token's agent, or the default one")


class ForPerson(ForAgent):
    platform_identity: Who
    speaker: str | None = Field(None, description="The person's display name")

    def identity(self) -> PlatformIdentity:
        return self.platform_identity.identity(self.speaker)


class Done(BaseModel):
    success: bool = True


class Read(Done):
    context_id: str = Field(description="Send it with a reply that drew on this")


class Erased(Done):
    """`success` is false if there was nothing to erase."""

    erased: int
    detail: str | None = None

    @classmethod
    def of(cls, count: int, **more: object) -> Self:
        detail = None if count else "Nothing was found to erase. Check the ids, and agent_id."
        return cls.model_validate({"success": count > 0, "erased": count, "detail": detail, **more})


class Shown(BaseModel):
    """A message, or something learnt."""

    id: int
    kind: Kind
    content: str
    speaker: str | None
    user_id: str | None
    timestamp: datetime
    message_ids: tuple[str, ...]

    @classmethod
    def of(cls, item: Item, **more: object) -> Self:
        return cls(
            id=item.id,
            kind=item.kind,
            content=item.text,
            speaker=item.name or item.username,
            user_id=item.author,
            timestamp=item.at,
            message_ids=item.message_ids,
            **more,
        )


def context_id_of(shown: Iterable[Item], matched: Iterable[int] | None = None) -> str:
    """The ids of the items that a read showed, then of those that matched. So the server need keep nothing."""
    ids = [item.id for item in shown]
    return "/".join(
        "".join(f"{each}," for each in part) for part in (ids, ids if matched is None else matched)
    )


def ids_in(context_ids: str | list[str]) -> tuple[list[int], list[int]]:
    """Of all that those reads showed, and of what matched."""
    halves = [each.split("/") for each in ([context_ids] if isinstance(context_ids, str) else context_ids)]
    shown, matched = (
        list(dict.fromkeys(int(each) for half in halves for each in half[part].split(",")[:-1]))
        for part in (0, 1)
    )
    return shown, matched
