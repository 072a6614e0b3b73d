"""The bot on XMTP. Copy this file and `answers.py` to start your own."""

from typing import Any

from xmtp_agent import Agent, MessageContext
from xmtp_content_type_reply import Reply

from bot_example.answers import answer
from memory_plugin import Memory
from xmtp_memory import recall, setup_memory, text_of, tools

MENTION = "@bot"


def is_for_the_bot(ctx: MessageContext) -> bool:
    """In a group the bot remembers everything, but speaks only when mentioned or replied to."""
    content, text = ctx.message.content, text_of(ctx.message)
    is_reply_to_it = isinstance(content, Reply) and content.reference_inbox_id == ctx.client.inbox_id
    return bool(text) and (ctx.is_dm() or is_reply_to_it or MENTION in text.lower())


def equip(agent: Agent, memory: Memory, **options: Any) -> None:
    setup_memory(agent, memory, **options)

    async def reply(ctx: Any) -> None:
        if is_for_the_bot(ctx):
            context = await recall(ctx, text_of(ctx.message).replace(MENTION, "").strip())
            await ctx.send_text_reply(await answer(context, await tools(ctx), memory.settings))

    agent.on("message", reply)
