"""Who holds a token, which agents they may reach, and how often."""

import math
import time
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Request

from memory_plugin.admin import Admin
from memory_plugin.memory import Memory
from memory_plugin.model.errors import SettingsError
from memory_plugin.model.limits import MAX_ID
from memory_plugin.model.settings import AgentName

REQUESTS_PER_MINUTE = 60_000
WRITES_PER_DAY = 1_000_000


class Allowance:
    """How much one token may do in a span of time."""

    def __init__(self, most: int, seconds: float, what: str) -> None:
        self._most, self._seconds, self._what = most, seconds, what
        self._left, self._renewed_at = most, -math.inf

    def spend(self) -> None:
        now = time.monotonic()
        if now - self._renewed_at >= self._seconds:
            self._left, self._renewed_at = self._most, now
        if self._left <= 0:
            wait = math.ceil(self._renewed_at + self._seconds - now)
            detail = f"This token is allowed {self._most:,} {self._what}."
            raise HTTPException(429, detail, {"Retry-After": str(wait)})
        self._left -= 1


@dataclass(frozen=True)
class Caller:
    memory: Memory
    only_agent: str | None  # None for the owner
    requests: Allowance
    writes: Allowance

    def agent(self, agent_id: str | None) -> Memory:
        """The one way from a request to an agent's memory."""
        if self.only_agent is not None and agent_id not in (None, self.only_agent):
            raise HTTPException(403, "This token is bound to another agent_id.")
        return self.memory.agent(agent_id or self.only_agent or self.memory.agent_id)

    def writing_to(self, agent_id: str | None) -> Memory:
        """`agent`, for a request that stores text. Erasure and consent never count against the quota."""
        memory = self.agent(agent_id)
        self.writes.spend()
        return memory


class Tokens:
    """Looked up by digest, so that the time taken tells nothing of a token."""

    def __init__(self, memory: Memory, requests_per_minute: int, writes_per_day: int) -> None:
        self._callers: dict[bytes, Caller] = {}
        holders = [(None, memory.settings.api_token), *memory.settings.agent_tokens.items()]
        for agent, secret in holders:
            if secret is None:
                continue
            token = secret.get_secret_value().strip().encode()
            if not token or _digest(token) in self._callers:
                raise SettingsError("Each of api_token and agent_tokens must be its own, and not empty.")
            self._callers[_digest(token)] = Caller(
                memory,
                agent,
                Allowance(requests_per_minute, 60, "requests a minute"),
                Allowance(writes_per_day, 24 * 3600, "writes a day"),
            )
        if not self._callers:
            raise SettingsError(
                "The HTTP API does not start without a token. Set MEMORY_API_TOKEN to a long random string."
            )

    def holder(self, token: bytes) -> Caller | None:
        return self._callers.get(_digest(token))


def _digest(token: bytes) -> bytes:
    return sha256(token).digest()


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


Calling = Annotated[Caller, Depends(_caller)]


async def _agent_in_query(caller: Calling, agent_id: AgentName | None = None) -> Memory:
    return caller.agent(agent_id)


Agent = Annotated[Memory, Depends(_agent_in_query)]


async def _person_in_path(
    memory: Agent,
    user_id: Annotated[
        str,
        Path(pattern=r"^([^:\x00]+:|@)[^\x00]+$", max_length=4 * MAX_ID, examples=["telegram:123", "@ann"]),
    ],
) -> str:
    return await Admin(memory).person_named(user_id)


Person = Annotated[str, Depends(_person_in_path)]
