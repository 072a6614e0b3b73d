"""The fields that several routes share."""

from datetime import datetime
from typing import Annotated, Any, Self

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
PersonKey = Annotated[
    str, Field(pattern=r"^[^:\x00]+:[^\x00]+$", max_length=4 * MAX_ID, examples=["telegram:123"])
]
ChatKey = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=4 * MAX_ID, examples=["telegram_-100002"])]


class Who(BaseModel):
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


class ForAgent(BaseModel):
    agent_id: AgentName | None = Field(None, description="By default the token's agent, or the default one")


class ForPerson(ForAgent):
    platform_identity: Who


class Done(BaseModel):
    success: bool = True


class Erased(Done):
    erased: int


class Shown(BaseModel):
    """A message, or something learnt."""

    id: int
    kind: Kind
    content: str
    speaker: str | None
    user_id: str | None
    timestamp: datetime
    message_ids: tuple[str, ...]

    @staticmethod
    def fields_of(item: Item) -> dict[str, Any]:
        return {
            "id": item.id,
            "kind": item.kind,
            "content": item.text,
            "speaker": item.name or item.username,
            "user_id": item.author,
            "timestamp": item.at,
            "message_ids": item.message_ids,
        }
