"""Settings, from arguments, `MEMORY_*` variables, `.env` and a TOML file, in that order of precedence."""

import difflib
import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import (
    BaseSettings,
    DotEnvSettingsSource,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)
from pydantic_settings import SettingsError as SourceError

from memory_plugin.model.errors import InputError, SettingsError

DEFAULT_EMBEDDER = "granite:ibm-granite/granite-embedding-97m-multilingual-r2"
AGENT_NAME = r"^[\w.:@-]{1,128}$"


def _split_commas(value: object) -> object:
    """As a JSON list, or bare: `["a", "b"]` and `a, b` are the same."""
    return re.findall(r"[^\s,\[\]\"']+", value) if isinstance(value, str) else value


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}


def zone_named(typed: str) -> str:
    """The IANA name of a time zone, typed in any letter case."""
    if typed.casefold() == "utc":  # the default, which need not wait for the list to be read
        return "UTC"
    if (name := _zones().get(typed.strip().casefold().replace(" ", "_"))) is None:
        raise InputError("That is no time zone. Give a name such as Europe/Berlin.")
    return name


def _as_keyword(value: object) -> object:
    return value.lower().replace("-", "_") if isinstance(value, str) else value


AgentName = Annotated[str, Field(pattern=AGENT_NAME)]
Person = Annotated[str, Field(pattern=r"^[^:]+:.+$")]
HttpAddress = Annotated[str, Field(pattern=r"^https?://\S+$")]


class Persona(BaseModel):
    """Who an agent is. It leads that agent's contexts."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    role: str = ""
    tone: str = ""
    expertise: tuple[str, ...] = ()
    restrictions: tuple[str, ...] = ()


class Settings(BaseSettings):
    """Each field's description completes the sentence "It takes ..." in error messages."""

    model_config = SettingsConfigDict(
        env_prefix="MEMORY_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        dotenv_filtering="only_existing",
        extra="forbid",
        hide_input_in_errors=True,
    )

    data_dir: Path = Field(Path("memory-data"), description="a folder that this user may write")
    agent_id: AgentName = Field("default", description="a name of letters, digits and . : @ _ -")
    consent: Annotated[Literal["notice", "opt_in"], BeforeValidator(_as_keyword)] = Field(
        "notice", description="notice or opt_in"
    )
    share_by_default: bool = Field(False, description="true or false")
    owners: Annotated[tuple[Person, ...], NoDecode, BeforeValidator(_split_commas)] = Field(
        (), description="people such as telegram:123, separated by commas"
    )

    embedder: str = Field(
        DEFAULT_EMBEDDER,
        pattern=r"^(granite|onnx|sentence-transformers|litellm):.+$",
        description="granite:REPOSITORY, onnx:REPOSITORY, sentence-transformers:MODEL or litellm:MODEL",
    )
    timezone: Annotated[str, AfterValidator(zone_named)] = Field(
        "UTC", description="a time zone such as Europe/Berlin"
    )
    language: str = Field("en", min_length=2, description="a language code, such as es")
    working_memory_mb: int = Field(128, ge=8, description="a number of megabytes, 8 or more")

    llm_model: str | None = Field(None, description="a litellm model name, such as ollama_chat/llama3.2")
    llm_api_base: HttpAddress | None = Field(None, description="an http:// or https:// address")
    llm_api_key: SecretStr | None = Field(None, description="the model provider's key")
    llm_daily_calls: int = Field(2000, ge=0, description="the most model calls in a day")
    llm_timeout: float = Field(120, gt=0, description="the seconds to wait for the model's answer")
    llm_options: dict[str, JsonValue] = Field(
        {}, description='a table of further arguments for litellm, such as {"reasoning_effort": "low"}'
    )
    transcription_model: str | None = Field(
        None, description="a litellm speech-to-text model, such as whisper-1"
    )
    prompts_dir: Path | None = Field(None, description="a folder of prompt files that exists")
    planner: bool = Field(False, description="true or false")

    personas: dict[AgentName, Persona] = Field(
        {}, description="a table for each agent, with role, tone, expertise and restrictions"
    )
    linked_agents: tuple[tuple[AgentName, ...], ...] = Field(
        (), description='lists of agents, such as [["sales", "support"]]'
    )

    database_url: SecretStr | None = Field(None, description="a postgresql:// address")
    chroma_url: HttpAddress | None = Field(None, description="a Chroma server's http(s):// address")
    encryption_key: SecretStr | None = Field(None, min_length=1, description="a long random passphrase")
    backup_url: str | None = Field(None, description="a folder or an fsspec URL, such as s3://bucket/bot")
    backup_hours: float = Field(24, gt=0, description="a number of hours above 0")

    api_token: SecretStr | None = Field(None, description="the owner's token for the HTTP API")
    agent_tokens: dict[AgentName, SecretStr] = Field({}, description="a table of agent = token")

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            faults = dict.fromkeys(_explain(fault["loc"], fault["type"]) for fault in error.errors())
            raise SettingsError("\n".join(faults)) from None
        except UnicodeError:
            raise SettingsError("The file .env cannot be read: save it as UTF-8") from None
        except SourceError as error:
            raise SettingsError(f"{error}: in the environment, tables and lists are JSON") from None
        if self.encryption_key and self.database_url:
            raise SettingsError(
                "encryption_key covers SQLite only. With database_url, unset it and encrypt the server's disk."
            )

    @field_validator("data_dir", "prompts_dir")
    @classmethod
    def _absolute_folder(cls, folder: Path | None) -> Path | None:
        if folder and (folder := folder.expanduser().absolute()).is_file():
            raise ValueError("a file")
        return folder

    @field_validator("prompts_dir")
    @classmethod
    def _existing_folder(cls, folder: Path | None) -> Path | None:
        if folder and not folder.is_dir():
            raise ValueError("missing")
        return folder

    @field_validator("database_url")
    @classmethod
    def _postgres_only(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("postgresql:", "postgresql+", "postgres:")):
            raise ValueError("another database")
        return url

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        assert isinstance(dotenv_settings, DotEnvSettingsSource)
        _refuse_misspelt([*os.environ, *dotenv_settings.env_vars])
        return init_settings, env_settings, dotenv_settings, InitSettingsSource(settings_cls, _read_toml())

    def agents_linked_to(self, agent: str) -> tuple[str, ...]:
        return tuple(
            sorted({other for group in self.linked_agents if agent in group for other in group} - {agent})
        )


def _read_toml() -> dict[str, Any]:
    named = os.environ.get("MEMORY_CONFIG")
    path = Path(named or "memory.toml")
    if not named and not path.exists():
        return {}
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = "save it as UTF-8" if isinstance(error, UnicodeError) else error
        raise SettingsError(f"The settings file {path} cannot be read: {cause}") from None
    return {key.lower(): value for key, value in table.items()}


def _refuse_misspelt(variables: list[str]) -> None:
    """Other programs use the prefix too (MEMORY_LIMIT), so only a near miss counts as ours."""
    for variable in variables:
        name = variable.lower().removeprefix("memory_")
        is_known = name.removeprefix("new_") in Settings.model_fields  # the command line takes NEW_ ones
        if name != variable.lower() and not is_known and _nearest(name, 0.85):
            raise SettingsError(_explain((name,), "extra_forbidden"))


def _nearest(name: str, likeness: float) -> str | None:
    return next(iter(difflib.get_close_matches(name, Settings.model_fields, 1, likeness)), None)


def _explain(location: tuple[int | str, ...], problem: str) -> str:
    name = str(location[0]).removeprefix("memory_")
    if problem == "extra_forbidden" and len(location) == 1:
        hint = f"Did you mean {meant}?" if (meant := _nearest(name, 0.6)) else "Remove it."
        return f"There is no setting {name} (MEMORY_{name.upper()}). {hint}"
    path, takes = ".".join(map(str, location)), Settings.model_fields[name].description
    return f"The setting {path} (MEMORY_{name.upper()}) is not valid. It takes {takes}."
