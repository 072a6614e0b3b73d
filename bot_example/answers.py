"""What the bot says, on any platform."""

import asyncio
import logging
import re

from memory_plugin import Kind, MemoryContext, Settings
from memory_plugin.model.errors import describe
from memory_plugin.providers import lazy_litellm
from memory_plugin.providers.models import connection

SYSTEM = "You are a friendly assistant in a chat. Answer briefly, and do not invent what you do not remember."
LONGEST_ANSWER = 2000  # fits a Telegram message even if every character is an emoji


async def answer(context: MemoryContext, settings: Settings) -> str:
    if settings.llm_model:
        try:
            return (await ask_model(context, settings))[:LONGEST_ANSWER] or quote_memory(context)
        except Exception as error:
            logging.getLogger(__name__).error("The model did not answer: %s", describe(error))
    return quote_memory(context)


async def ask_model(context: MemoryContext, settings: Settings) -> str:
    litellm = await asyncio.to_thread(lazy_litellm.load)  # `import litellm`, without blocking the bot
    response = await litellm.acompletion(
        messages=context.as_messages(system=SYSTEM), timeout=settings.llm_timeout, **connection(settings)
    )
    return str(response.choices[0].message.content or "").strip()


def quote_memory(context: MemoryContext) -> str:
    """With no model: the best match that is neither a question nor one of the bot's own answers."""
    shown = {item.id: item for item in context.items}
    for item in (shown[item_id] for item_id in context.recalled_ids):
        text = item.text[: LONGEST_ANSWER // 2]
        if item.kind is Kind.MESSAGE and not text.rstrip().endswith("?"):
            return f"I remember that {item.name or 'someone'} said: “{text}”"
        # Facts about the speaker are in every context, whether or not they bear on the message.
        if item.kind not in (Kind.MESSAGE, Kind.REPLY) and _long_words(text) & _long_words(context.query):
            return f"I remember: “{text}”"
    return "I remember nothing about that here." if context.query.rstrip().endswith("?") else "Noted."


def describe_model(settings: Settings) -> str:
    if settings.llm_model:
        return f"Answers come from {settings.llm_model}."
    return "No model is configured (MEMORY_LLM_MODEL), so the bot answers by quoting what memory found."


def _long_words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.casefold()))
