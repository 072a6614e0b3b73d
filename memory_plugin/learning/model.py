"""Asking the language model: prompt files, the daily cap, the circuit breaker, and a checked reply."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any

from memory_plugin.learning.schemas import Reply, Searches
from memory_plugin.model import metrics
from memory_plugin.model.errors import MemoryPluginError, SettingsError
from memory_plugin.providers.models import (
    REFUSED,
    ChatMessages,
    Completion,
    Failure,
    LiteLLMModel,
    Model,
    ModelError,
    explained,
)
from memory_plugin.storage import spending
from memory_plugin.store import Store

MAX_CALLS_AT_ONCE = 4
_FAILURES_TO_OPEN = 3
_SUCCESSES_TO_WIDEN = 20
_OPEN_SECONDS, _LONGEST_OPEN = 60, 3600
_LONGEST_PLANNED = 2000  # characters of a message


class ModelUnavailable(MemoryPluginError):
    """No call was made: there is no model, the circuit breaker is open, or the day's calls are spent."""


class Breaker:
    """Opens for a minute after three failures in a row, and then again at each further one."""

    def __init__(self) -> None:
        self.failures = 0
        self._opened_at = self._open_until = 0.0

    def is_open(self, now: float) -> bool:
        return self._opened_at <= now < self._open_until

    def failed(self, now: float, retry_after: float = 0) -> None:
        self.failures += 1
        pause = max(retry_after, _OPEN_SECONDS if self.failures >= _FAILURES_TO_OPEN else 0)
        left = self._open_until - now if self.is_open(now) else 0
        self._opened_at, self._open_until = now, now + min(max(pause, left), _LONGEST_OPEN)


class Provider:
    """The model of one `Memory`, and how it has been doing. All its agents share this."""

    def __init__(self, store: Store, own_model: Model | None) -> None:
        self.store = store
        self.litellm = LiteLLMModel(store.settings)
        self.model = own_model or (self.litellm if store.settings.llm_model else None)
        self.name = type(own_model).__name__ if own_model else store.settings.llm_model
        self.breaker, self.planner_breaker = Breaker(), Breaker()
        self._room = float(MAX_CALLS_AT_ONCE)

    @property
    def is_ready(self) -> bool:
        return self.model is not None and not self.breaker.is_open(self.store.clock())

    @property
    def calls_at_once(self) -> int:
        """Fewer after time-outs: a local server answers one call at a time, and the others wait."""
        return int(self._room)

    def succeeded(self) -> None:
        self.breaker.failures = 0
        self._room = min(self._room + 1 / _SUCCESSES_TO_WIDEN, MAX_CALLS_AT_ONCE)

    def failed(self, error: ModelError) -> None:
        if error.failure is Failure.TIMEOUT:
            self._room = max(self._room - 1, 1)
        if error.failure is not Failure.REFUSAL:
            self.breaker.failed(self.store.clock(), error.retry_after)


class LanguageModel:
    """The model as one agent uses it. Calls raise `ModelError` or `ModelUnavailable`."""

    def __init__(self, provider: Provider, agent: str) -> None:
        self.provider, self._store, self._agent = provider, provider.store, agent

    async def ask[R: Reply](
        self, reply_type: type[R], content: str | list[dict[str, Any]], *, is_optional: bool = False
    ) -> R:
        """One call, with the prompt file that `reply_type.task` names.

        If it `is_optional`, an input that fails does not count against the model, which learning needs.
        """
        if (model := self.provider.model) is None:
            raise ModelUnavailable("No language model is set. Set llm_model (MEMORY_LLM_MODEL).")
        if not self.provider.is_ready:
            raise ModelUnavailable("The model keeps failing, so it is left alone for a while.")
        try:
            prompt = await asyncio.to_thread(self.prompt, reply_type.task)
            messages: ChatMessages = [
                {"role": "system", "content": prompt},
                {"role": "user", "content": content},
            ]
            if model is self.provider.litellm:
                await self.provider.litellm.load()  # which takes seconds that are not the model's
            reply = reply_type.read(
                await self.paid(lambda: model.complete(messages, reply_type.schema_for_model()))
            )
            if reply is None:
                cause = f"The model's reply is not the JSON that {reply_type.task}.txt asks for."
                raise ModelError(cause, Failure.INPUT)
        except (ModelError, SettingsError) as error:
            fault = explained(error)
            if not is_optional or fault.failure is Failure.SERVICE:
                self.provider.failed(fault)
            metrics.report_fault("Learning", fault)
            await self._store.db.write(spending.add_fault, self._agent, str(fault))
            raise fault from None
        self.provider.succeeded()
        return reply

    async def plan_searches(self, message: str) -> list[str]:
        """Recall cancels a slow call. From the second in a row its planner rests, twice as long each time."""
        breaker, clock = self.provider.planner_breaker, self._store.clock
        if breaker.is_open(clock()):
            raise ModelUnavailable("The model is too slow for the planner, which rests for a while.")
        try:
            searches = await self.ask(Searches, message[:_LONGEST_PLANNED])
        except asyncio.CancelledError:
            breaker.failed(clock(), breaker.failures and _OPEN_SECONDS * 2 ** min(breaker.failures - 1, 10))
            raise
        breaker.failures = 0
        return searches.queries

    async def paid(self, call: Callable[[], Awaitable[str | Completion]]) -> str:
        """Make a call under the daily cap and the time-out, and count what it cost."""
        settings, db = self._store.settings, self._store.db
        if not await db.write(spending.take_call, self._agent, settings.llm_daily_calls):
            raise ModelUnavailable(
                f"Today's {settings.llm_daily_calls:,} model calls (llm_daily_calls) are spent."
            )
        metrics.model_calls.add(1)
        try:
            async with asyncio.timeout(settings.llm_timeout):
                answer = await call()
        except Exception as error:
            raise explained(error) from None
        if isinstance(answer, str):
            return answer
        if not isinstance(answer, Completion):
            raise ModelError(f"The model's complete() returned {type(answer).__name__}. It must return str.")
        metrics.model_tokens.add(answer.tokens)
        metrics.model_cost.add(answer.cost)
        await db.write(spending.add, self._agent, tokens=answer.tokens, cost=answer.cost)
        if answer.finish_reason == "content_filter":
            raise ModelError(REFUSED, Failure.REFUSAL)
        if answer.finish_reason == "length":
            raise ModelError("The model's reply was cut off. Raise max_tokens in llm_options.", Failure.INPUT)
        return answer.text

    def prompt(self, task: str) -> str:
        """The owner's file of that name, or ours."""
        folder, name = self._store.settings.prompts_dir, f"{task}.txt"
        theirs = (file for file in (folder.iterdir() if folder else ()) if file.name.lower() == name)
        file = next(theirs, files("memory_plugin.learning") / "prompts" / name)
        with suppress(OSError, UnicodeError):
            if (text := file.read_text(encoding="utf-8-sig").strip()) and "\0" not in text:
                return text
        raise SettingsError(f"The prompt {file} is empty or cannot be read: save it as UTF-8 text.")
