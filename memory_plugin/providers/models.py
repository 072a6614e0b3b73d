"""Language models: what the library asks of one, and the one that `llm_model` names, through litellm."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from memory_plugin.model.errors import MemoryPluginError
from memory_plugin.model.settings import Settings
from memory_plugin.providers import lazy_litellm

type ChatMessages = Sequence[Mapping[str, Any]]  # in OpenAI's format

_REPLY_TOKENS = 8000
_REPLY_AND_THINKING_TOKENS = 32_000
_OLLAMA_CONTEXT = 16_384  # tokens; unless told, Ollama silently cuts a prompt to about 4,000
_NO_CREDIT = re.compile(r"credit balance|insufficient[_ ](quota|balance|credit|funds)", re.IGNORECASE)
_FILTERED = re.compile(r"content[_ ](policy|filter|management policy)|safety system", re.IGNORECASE)
_ADVICE = {
    400: "check llm_model and llm_options, and that the model's context holds 8,000 tokens",
    401: "check llm_api_key, or the provider's own key",
    403: "check llm_api_key, or the provider's own key",
    404: "check llm_model and llm_api_base",
    429: "its rate limit or quota is used up",
}


class Completion(NamedTuple):
    """An answer with what it cost, for `stats`."""

    text: str
    tokens: int = 0
    cost: float = 0.0  # US dollars
    finish_reason: str = "stop"  # or "length", or "content_filter"


class Model(Protocol):
    """What `Memory(model=...)` takes, in the place of `llm_model`."""

    async def complete(self, messages: ChatMessages, schema: Mapping[str, Any]) -> str | Completion:
        """The answer to chat messages, as JSON that fits `schema`. The schema's `title` names the task."""


class Failure(Enum):
    SERVICE = auto()  # any other input would have failed too
    TIMEOUT = auto()
    INPUT = auto()  # a smaller input may work
    REFUSAL = auto()  # the model works, but will not take this input


class ModelError(MemoryPluginError):
    """A call failed. The work stays pending."""

    def __init__(self, cause: str, failure: Failure = Failure.SERVICE, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.failure, self.retry_after = failure, retry_after


REFUSED = "The provider's safety filter refused the text. Other messages are learnt from as usual."


class LiteLLMModel:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._name = settings, str(settings.llm_model)
        self._litellm: Any = None
        self._takes_schemas = True

    async def load(self) -> Any:
        self._litellm = self._litellm or await asyncio.to_thread(lazy_litellm.load)
        return self._litellm

    async def complete(self, messages: ChatMessages, schema: Mapping[str, Any]) -> Completion:
        if self._takes_schemas:
            strict = {"name": schema["title"], "schema": schema, "strict": True}
            try:
                return await self._call(
                    messages, response_format={"type": "json_schema", "json_schema": strict}
                )
            except Exception as error:
                names_the_schema = any(word in str(error) for word in ("response_format", "json_schema"))
                if not (names_the_schema and _status(error) in (400, 422)):
                    raise
        # Some providers refuse a schema. The prompts describe the reply too.
        completion = await self._call(messages)
        self._takes_schemas = False
        return completion

    async def transcribe(self, model: str, audio: bytes, filename: str) -> Completion:
        """The chat model's address and key are used only for a model of the same provider."""
        litellm = await self.load()
        is_same_provider = "/" in model and model.partition("/")[0] == self._name.partition("/")[0]
        response = await litellm.atranscription(
            **(connection(self._settings) if is_same_provider else {}) | {"model": model},
            file=(filename, audio),
            timeout=self._settings.llm_timeout,
            max_retries=0,
        )
        return Completion(response.text or "")

    async def price(self, tokens_in: int, tokens_out: int) -> float | None:
        """In US dollars, or None for a model that is not on litellm's price list."""
        if not (listed := await self._listing()):
            return None
        return float(
            tokens_in * listed.get("input_cost_per_token", 0)
            + tokens_out * listed.get("output_cost_per_token", 0)
        )

    async def _call(self, messages: ChatMessages, **options: object) -> Completion:
        ours = {"timeout": self._settings.llm_timeout, "max_retries": 0, "drop_params": True}
        arguments = connection(self._settings) | ours | await self._defaults() | options
        if "max_completion_tokens" in self._settings.llm_options:
            arguments.pop("max_tokens", None)
        litellm = await self.load()
        response = await litellm.acompletion(
            **arguments | self._settings.llm_options, messages=list(messages)
        )
        usage = getattr(response, "usage", None)
        tokens = (usage.prompt_tokens or 0, usage.completion_tokens or 0) if usage else (0, 0)
        spent = Completion("", sum(tokens), await self.price(*tokens) or 0)
        if not response.choices:  # how Gemini, for one, answers a prompt that it blocks
            return spent._replace(finish_reason="content_filter")
        message, reason = response.choices[0].message, response.choices[0].finish_reason
        is_refusal = getattr(message, "refusal", None) or (message.provider_specific_fields or {}).get(
            "refusal"
        )
        return spent._replace(
            text=message.content or "", finish_reason="content_filter" if is_refusal else reason
        )

    async def _defaults(self) -> dict[str, object]:
        if self._name.startswith("ollama"):
            # Of a model that is not on its list, litellm asks Ollama the price, and blocks the event loop to do so.
            free = {"input_cost_per_token": 0, "output_cost_per_token": 0, "mode": "chat"}
            listing = free | {"litellm_provider": self._name.partition("/")[0]}
            (await self.load()).model_cost.setdefault(self._name, listing)
            return {"temperature": 0, "num_ctx": _OLLAMA_CONTEXT, "max_tokens": _REPLY_TOKENS}
        listed = await self._listing()
        thinks = listed.get("supports_reasoning")
        # At temperature 0, Gemini and models that think tend to loop, and some refuse it.
        defaults: dict[str, object] = {} if thinks or "gemini" in self._name.lower() else {"temperature": 0}
        # Thinking counts against the cap. An unlisted model may think too, so its provider's cap applies.
        if most := listed.get("max_output_tokens"):
            wanted = _REPLY_AND_THINKING_TOKENS if thinks else _REPLY_TOKENS
            defaults["max_tokens"] = min(most, wanted, (listed.get("max_input_tokens") or most) // 2)
        return defaults

    async def _listing(self) -> Mapping[str, Any]:
        """From the list that ships with litellm. Its own look-ups ask the network about some models."""
        listed = (await self.load()).model_cost
        return listed.get(self._name) or listed.get(self._name.partition("/")[2]) or {}


def connection(settings: Settings) -> dict[str, Any]:
    """The arguments with which litellm reaches the configured model."""
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
    is_local = settings.llm_api_base and str(settings.llm_model).startswith("openai/")
    if is_local and "OPENAI_API_KEY" not in os.environ:
        key = key or "none"  # such a server needs no key, but the client insists on one
    return {"model": settings.llm_model, "api_base": settings.llm_api_base, "api_key": key}


def explained(error: Exception) -> ModelError:
    """In our own words: providers quote the prompt, and sometimes the key, in theirs."""
    status, name = _status(error), type(error).__name__
    if isinstance(error, MemoryPluginError):
        return error if isinstance(error, ModelError) else ModelError(str(error))
    if isinstance(error, TimeoutError) or status == 408:
        return ModelError("The model did not answer within llm_timeout.", Failure.TIMEOUT)
    if status == 402 or (status in (400, 429) and _NO_CREDIT.search(str(error))):
        return ModelError(
            f"The provider's account has no credit left ({status}): top it up.", retry_after=300
        )
    if name == "ContentPolicyViolationError" or (status == 400 and _FILTERED.search(str(error))):
        return ModelError(REFUSED, Failure.REFUSAL)
    advice = _ADVICE.get(status or 0, "check that it is up and can be reached")
    wait = str((getattr(error, "litellm_response_headers", None) or {}).get("retry-after", ""))
    return ModelError(
        f"The model call failed with {name} ({status or 'no status'}): {advice}.",
        Failure.INPUT if status in (400, 413, 422) else Failure.SERVICE,
        float(wait) if wait.isdecimal() else 0,
    )


def _status(error: Exception) -> int | None:
    return getattr(error, "status_code", None)
