"""Who is speaking, and where."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import replace

from cachetools import TTLCache
from xmtp import Conversation, Dm, Group
from xmtp_agent import MessageContext

from memory_plugin import PlatformIdentity
from memory_plugin.model.faults import log_and_continue

PLATFORM = "xmtp"
_SHORT_ID = 8

type NameOf = Callable[[str], Awaitable[str | None] | str | None]


def identify(ctx: MessageContext) -> PlatformIdentity:
    """The sender of a handler's message, for calls such as `memory.search`."""
    return person_in(ctx.conversation, ctx.message.sender_inbox_id)


def person_in(chat: Conversation, inbox_id: str) -> PlatformIdentity:
    """In a DM that is always the peer: one pair of people can hold several conversation ids."""
    if isinstance(chat, Group):
        name, title = inbox_id[:_SHORT_ID], chat.name or None
        return PlatformIdentity.in_group(PLATFORM, inbox_id, chat.id.hex(), name, chat_title=title)
    if isinstance(chat, Dm) and (peer := chat.peer_inbox_id):
        return PlatformIdentity.in_dm(PLATFORM, peer, peer[:_SHORT_ID])
    return PlatformIdentity.unknown(PLATFORM, inbox_id)


def key_of(chat: Conversation) -> str:
    return (chat.peer_inbox_id if isinstance(chat, Dm) else None) or chat.id.hex()


async def resolved[T](result: Awaitable[T] | T) -> T:
    """What an owner's callback returns, whether it is async or not."""
    return await result if inspect.isawaitable(result) else result


class Names:
    """XMTP has no display names. The owner's callback is asked once in ten minutes for each person."""

    def __init__(self, name_of: NameOf | None) -> None:
        self._name_of = name_of
        self._known: TTLCache[str, str | None] = TTLCache(10_000, ttl=600)

    async def named(self, who: PlatformIdentity) -> PlatformIdentity:
        name = self._known.get(who.user_id, False)
        if name is False:
            name = self._known[who.user_id] = await log_and_continue(
                "Looking up a name", self._ask(who), timeout=2
            )
        return replace(who, name=name) if isinstance(name, str) and name else who

    async def _ask(self, who: PlatformIdentity) -> str | None:
        return await resolved(self._name_of(who.user_id)) if self._name_of else None
