"""The language model behind one call: a prompt file and users' text in, a checked reply or a fault out."""

import asyncio
import os
from contextlib import suppress
from importlib.resources import files
from typing import Any

from memory_plugin.learning.schemas import Reply
from memory_plugin.model import metrics
from memory_plugin.model.errors import MemoryPluginError, SettingsError
from memory_plugin.model.settings import Settings
from memory_plugin.providers import lazy_litellm
from memory_plugin.storage import spending
from memory_plugin.store import Store

FAILURES_TO_OPEN = 3
OPEN_SECONDS = 60
_LONGEST_REST = 3600  # seconds, whatever a provider's Retry-After says
_MAX_REPLY_TOKENS = 4000
_ADVICE = {
    400: "check llm_model, and that its context holds 8,000 tokens",
    401: "check llm_api_key",
    403: "check llm_api_key",
    404: "check llm_model and llm_api_base",
    429: "its rate limit or quota is used up",
}


class ModelFault(MemoryPluginError):
    """A call failed. The work stays pending."""

    def __init__(self, cause: str, *, input_may_be_at_fault: bool = False) -> None:
        super().__init__(cause)
        self.input_may_be_at_fault = input_may_be_at_fault


class ModelUnavailable(MemoryPluginError):
    """No call was made: there is no model, the circuit breaker is open, or the day's calls are spent."""


class Breaker:
    """Opens for a minute after three failures in a row, and then again at each further one."""

    def __init__(self) -> None:
        self._failures = 0
        self._opened_at = self._open_until = 0.0

    def is_open(self, now: float) -> bool:
        return self._opened_at <= now < self._open_until

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self, now: float, retry_after: float = 0) -> None:
        self._failures += 1
        rest = max(min(retry_after, _LONGEST_REST), OPEN_SECONDS if self._failures >= FAILURES_TO_OPEN else 0)
        self._opened_at, self._open_until = now, now + rest


class LanguageModel:
    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent, self._settings = store, agent, store.settings
        self._breaker = Breaker()
        self._takes_schemas = True

    @property
    def is_ready(self) -> bool:
        return bool(self._settings.llm_model) and not self._breaker.is_open(self._store.clock())

    async def ask[R: Reply](self, reply_type: type[R], text: str) -> R:
        """One call, with the prompt file that `reply_type.task` names."""
        if not self._settings.llm_model:
            raise ModelUnavailable("No language model is set. Set llm_model (MEMORY_LLM_MODEL).")
        if not self.is_ready:
            raise ModelUnavailable("The model keeps failing, so it is left alone for a minute.")
        try:
            prompt = await asyncio.to_thread(self.prompt, reply_type.task)
            messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
            choice = await self._complete(reply_type, messages)
        except ModelUnavailable:
            raise
        except Exception as error:
            raise await self._failed(_fault_of(error), _retry_after(error)) from None
        if choice.finish_reason == "length":
            raise await self._failed(ModelFault("The model's reply was cut off.", input_may_be_at_fault=True))
        if (reply := reply_type.read(choice.message.content or "")) is None:
            cause = f"The model's reply is not the JSON that {reply_type.task}.txt asks for."
            raise await self._failed(ModelFault(cause, input_may_be_at_fault=True))
        self._breaker.succeeded()
        return reply

    def prompt(self, task: str) -> str:
        """The owner's file of that name, or ours."""
        folder, name = self._settings.prompts_dir, f"{task}.txt"
        theirs = (file for file in (folder.iterdir() if folder else ()) if file.name.lower() == name)
        file = next(theirs, files("memory_plugin.learning") / "prompts" / name)
        with suppress(OSError, UnicodeError):
            if (text := file.read_text(encoding="utf-8-sig").strip()) and "\0" not in text:
                return text
        raise SettingsError(f"The prompt {file} is empty or cannot be read: save it as UTF-8 text.")

    async def price(self, tokens_in: int, tokens_out: int) -> float | None:
        """In US dollars, or None for a model that is not on the price list that ships with litellm.

        litellm's own cost functions ask the network about some models that are not.
        """
        listed, model = (await asyncio.to_thread(lazy_litellm.load)).model_cost, str(self._settings.llm_model)
        if not (prices := listed.get(model) or listed.get(model.partition("/")[2])):
            return None
        return float(
            tokens_in * prices.get("input_cost_per_token", 0)
            + tokens_out * prices.get("output_cost_per_token", 0)
        )

    async def _complete(self, reply_type: type[Reply], messages: list[dict[str, str]]) -> Any:
        if not self._takes_schemas:
            return await self._call(messages)
        schema = {"name": reply_type.task, "schema": reply_type.model_json_schema(), "strict": True}
        try:
            return await self._call(messages, response_format={"type": "json_schema", "json_schema": schema})
        except Exception as error:
            names_the_schema = any(word in str(error) for word in ("response_format", "json_schema"))
            if not (names_the_schema and _status(error) in (400, 422)):
                raise
        # Some providers refuse a schema. The prompts describe the reply too.
        choice = await self._call(messages)
        self._takes_schemas = False
        return choice

    async def _call(self, messages: list[dict[str, str]], **options: Any) -> Any:
        settings, db = self._settings, self._store.db
        litellm = await asyncio.to_thread(lazy_litellm.load)
        if not await db.write(spending.take_call, self._agent, settings.llm_daily_calls):
            raise ModelUnavailable(
                f"Today's {settings.llm_daily_calls:,} model calls (llm_daily_calls) are spent."
            )
        metrics.model_calls.add(1)
        async with asyncio.timeout(settings.llm_timeout):
            response = await litellm.acompletion(
                **connection(settings),
                messages=messages,
                temperature=0,
                max_tokens=_MAX_REPLY_TOKENS,
                timeout=settings.llm_timeout,
                max_retries=0,
                drop_params=True,
                **options,
            )
        tokens = response.usage.prompt_tokens or 0, response.usage.completion_tokens or 0
        cost = await self.price(*tokens) or 0
        metrics.model_tokens.add(sum(tokens))
        metrics.model_cost.add(cost)
        await db.write(spending.add, self._agent, tokens=sum(tokens), cost=cost)
        return response.choices[0]

    async def _failed(self, fault: ModelFault, retry_after: float = 0) -> ModelFault:
        metrics.report_fault("Learning", fault)
        self._breaker.failed(self._store.clock(), retry_after)
        await self._store.db.write(spending.add_fault, self._agent, str(fault))
        return fault


def connection(settings: Settings) -> dict[str, str | None]:
    """The arguments with which litellm reaches the configured model."""
    key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
    # A local OpenAI-style server needs no key, but the client insists on one.
    if (
        settings.llm_api_base
        and str(settings.llm_model).startswith("openai/")
        and "OPENAI_API_KEY" not in os.environ
    ):
        key = key or "none"
    return {"model": settings.llm_model, "api_base": settings.llm_api_base, "api_key": key}


def _status(error: Exception) -> int | None:
    return getattr(error, "status_code", None)


def _fault_of(error: Exception) -> ModelFault:
    """In our own words: providers quote the prompt, and sometimes the key, in theirs."""
    if isinstance(error, SettingsError):
        return ModelFault(str(error))
    if isinstance(error, TimeoutError) or _status(error) == 408:
        return ModelFault("The model did not answer within llm_timeout.", input_may_be_at_fault=True)
    advice = _ADVICE.get(_status(error) or 0, "check that it is up and can be reached")
    cause = f"The model call failed with {type(error).__name__} ({_status(error) or 'no status'}): {advice}."
    return ModelFault(cause, input_may_be_at_fault=_status(error) in (400, 413, 422))


def _retry_after(error: Exception) -> float:
    seconds = str((getattr(error, "litellm_response_headers", None) or {}).get("retry-after", ""))
    return float(seconds) if seconds.isdecimal() else 0
