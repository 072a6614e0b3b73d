"""Language models."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol


class Model(Protocol):
    """What `Memory(model=...)` takes, in the place of `llm_model`."""

    async def complete(self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> str:
        """The answer to chat messages, as JSON that fits `schema`."""
