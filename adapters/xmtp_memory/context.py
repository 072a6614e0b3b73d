"""Recall for the handlers that ask."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from xmtp import Group
from xmtp_agent import MessageContext

from memory_plugin import MemoryContext, MemoryPluginError, Quote, SettingsError
from memory_plugin.model.faults import log_and_continue
from memory_plugin.storage import quoting
from xmtp_memory.account import Account
from xmtp_memory.recording import Recorder
from xmtp_memory.roster import Roster
from xmtp_memory.turn import Turn, current_turn

_SYNC_TIMEOUT = 10  # seconds


class SpeakerBlocked(MemoryPluginError):
    """Ends a handler that asks for the context of someone who is blocked for spam. It is not reported."""


async def recall(ctx: MessageContext, query: str | None = None, **options: Any) -> MemoryContext:
    """The context of `ctx`'s message, for a middleware, a `CommandRouter` handler or a task of your own.

    `query` is the message's text unless given. `options` are those of `Memory.context`, such as `budget`.
    """
    if (offer := _offers.get(ctx)) is None:
        raise SettingsError("recall needs a message of an agent that was given to setup_memory.")
    current_turn.set(offer.turn)  # so that this task's replies are tied to the context
    return await offer.contexts.recall(offer.turn, query, **options)


class Contexts:
    def __init__(self, account: Account, roster: Roster, recorder: Recorder) -> None:
        self._account, self._roster, self._recorder = account, roster, recorder

    def offer(self, ctx: MessageContext, turn: Turn) -> None:
        _offers[ctx] = _Offer(self, turn)

    async def recall(self, turn: Turn, query: str | None = None, **options: Any) -> MemoryContext:
        query = turn.text if query is None else query
        if await self._is_blocked(turn):
            raise SpeakerBlocked("The speaker is blocked for spam.")
        # Without knowing who is in the group now, nothing of it may be shown.
        if (about := await log_and_continue("Recall", self._prepare(turn), timeout=_SYNC_TIMEOUT)) is None:
            return MemoryContext.after_fault(turn.identity, query)
        memory = await self._account.memory()
        turn.context = await memory.context_or_empty(turn.identity, query, **about | options)
        return turn.context

    async def _is_blocked(self, turn: Turn) -> bool:
        async def look_up() -> bool:
            return await (await self._account.commands()).is_blocked(turn.identity)

        if turn.receipt:
            return turn.receipt.is_blocked
        return bool(await self._account.tasks.finish("Checking for a block", look_up()))

    async def _prepare(self, turn: Turn) -> dict[str, Any]:
        memory, incoming = await self._account.memory(), turn.incoming
        if isinstance(turn.chat, Group):
            turn.recalled_in_epoch = await self._roster.refresh(turn.chat)
        await self._recorder.erase_deleted(turn.chat, int(turn.message.sent_at.timestamp() * 1e9))
        about: dict[str, Any] = {"message_id": turn.message_id}
        # From memory and not from the SDK, which would hand over any message of any chat.
        if incoming.reply_to and (
            parent := await memory.store.db.read(
                quoting.message, memory.reader(turn.identity), incoming.reply_to
            )
        ):
            about["quoted"] = Quote("reply", parent.name, parent.text)
            about["involved_users"] = list(filter(None, [incoming.reply_to_user_id]))
        return about


class _Offer(NamedTuple):
    contexts: Contexts
    turn: Turn


_offers: WeakKeyDictionary[MessageContext, _Offer] = WeakKeyDictionary()
