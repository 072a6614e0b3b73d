"""What the bot says, on any platform."""

import logging
from typing import Any

from memory_plugin import Kind, MemoryContext, MemoryTools, ModelError, Settings, ask_model

SYSTEM = "You are a friendly assistant in a chat. Answer briefly, and do not invent what you do not remember."
LONGEST_ANSWER = 2000  # fits a Telegram message even if every character is an emoji
TOOL_ROUNDS = 4


async def answer(context: MemoryContext, tools: MemoryTools, settings: Settings) -> str:
    if settings.llm_model:
        try:
            return (await from_model(context, tools, settings))[:LONGEST_ANSWER] or quote_memory(context)
        except ModelError as error:
            logging.getLogger(__name__).error("The model did not answer: %s", error)
    return quote_memory(context)


async def from_model(context: MemoryContext, tools: MemoryTools, settings: Settings) -> str:
    """The context is often enough. When it is not, the model can search, read the log, or save a fact."""
    messages: list[dict[str, Any]] = [*context.as_messages(system=SYSTEM)]
    for _ in range(TOOL_ROUNDS):
        messages.append(reply := await ask_model(settings, messages, tools.schemas))
        if not reply.get("tool_calls"):
            return str(reply.get("content", "")).strip()
        for call in reply["tool_calls"]:
            result = await tools.call(call["function"]["name"], call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return ""


def quote_memory(context: MemoryContext) -> str:
    """With no model: the best match that is neither a question nor one of the bot's own answers."""
    for item in (hit.item for hit in context.hits):
        text = item.text[: LONGEST_ANSWER // 2]
        if item.kind is Kind.MESSAGE and not text.rstrip().endswith("?"):
            return f"I remember that {item.name or 'someone'} said: “{text}”"
        if item.kind not in (Kind.MESSAGE, Kind.REPLY):
            return f"I remember: “{text}”"
    return "I remember nothing about that here." if context.query.rstrip().endswith("?") else "Noted."


def describe_model(settings: Settings) -> str:
    if settings.llm_model:
        return f"Answers come from {settings.llm_model}."
    return "No model is configured (MEMORY_LLM_MODEL), so the bot answers by quoting what memory found."
