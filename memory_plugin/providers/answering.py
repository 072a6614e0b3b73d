"""The configured model, for the bot's own answers."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from memory_plugin.model.settings import Settings
from memory_plugin.providers import lazy_litellm
from memory_plugin.providers.models import connection, explained


async def ask_model(
    settings: Settings, messages: Sequence[Mapping[str, Any]], tools: Sequence[Mapping[str, Any]] = ()
) -> dict[str, Any]:
    """One litellm call to `llm_model`, outside the daily cap. Returns its message, ready to append to `messages`.

    It imports litellm without blocking the bot, and its `ModelError` holds no prompt and no key.
    """
    litellm = await asyncio.to_thread(lazy_litellm.load)
    options = {
        "timeout": settings.llm_timeout,
        "drop_params": True,
        **settings.llm_options,
        **connection(settings),
    }
    try:
        response = await litellm.acompletion(messages=list(messages), tools=list(tools) or None, **options)
        return dict(response.choices[0].message.model_dump(exclude_none=True))
    except Exception as error:
        raise explained(error) from None
