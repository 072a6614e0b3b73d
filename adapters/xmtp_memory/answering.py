"""A live message's way to the commands or to the owner's handlers, and what those ask of memory."""

import inspect
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack
from weakref import WeakKeyDictionary

from xmtp import Group
from xmtp_agent import ClientContext, MessageContext
from xmtp_agent.middleware import ErrorNextHandler, NextHandler

from memory_plugin import (
    MemoryContext,
    MemoryPluginError,
    MemoryTools,
    PlatformIdentity,
    Quote,
    SettingsError,
)
from memory_plugin.adapter import RecallOptions, current_turn
from memory_plugin.commands import Incoming
from memory_plugin.model.faults import log_and_continue, logging_faults
from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import PLATFORM, person_in, resolved
from xmtp_memory.delivery import XmtpPlatform
from xmtp_memory.recording import Recorder
from xmtp_memory.replies import AudienceChanged
from xmtp_memory.roster import Roster
from xmtp_memory.turn import XmtpTurn, running_turn

type CommandFilter = Callable[[MessageContext], Awaitable[bool] | bool]

_SYNC_TIMEOUT = 10  # seconds


class SpeakerBlocked(MemoryPluginError):
    """Ends a handler that asks for the context of someone who is blocked for spam. It is not reported."""


async def recall(
    ctx: MessageContext, query: str | None = None, **options: Unpack[RecallOptions]
) -> MemoryContext:
    """The context of `ctx`'s message, for a middleware, a `CommandRouter` handler or a task of your own.

    `query` is the message's text unless given. `options` are those of `Memory.context`, such as `budget`.
    """
    answering, turn = _resume(ctx)
    return await answering.recall(turn, query, options)


async def tools(ctx: MessageContext) -> MemoryTools:
    """The `memory_tools` of `ctx`'s message, for the same places as `recall`."""
    answering, turn = _resume(ctx)
    return await answering.tools(turn)


def _resume(ctx: MessageContext) -> tuple[Answering, XmtpTurn]:
    if ctx not in _turns:
        raise SettingsError("This needs a message of an agent that was given to setup_memory.")
    current_turn.set(_turns[ctx][1])  # so that this task's replies belong to the message
    return _turns[ctx]


class Answering:
    def __init__(
        self, account: Account, roster: Roster, recorder: Recorder, command_filter: CommandFilter | None
    ) -> None:
        self._account, self._adapter, self._roster = account, account.adapter, roster
        self._recorder, self._command_filter = recorder, command_filter

    async def middleware(self, ctx: MessageContext, proceed: NextHandler) -> None:
        if (turn := running_turn()) is None:
            return await proceed()
        _turns[ctx] = self, turn
        if turn.is_command and (self._command_filter is None or await resolved(self._command_filter(ctx))):
            with logging_faults("Answering a command"):
                await self._run_command(turn)
            return None
        await self._adapter.give_notices(turn)
        turn.succeeded = True
        return await proceed()

    async def error_middleware(self, error: Exception, ctx: ClientContext, pass_on: ErrorNextHandler) -> None:
        if isinstance(error, SpeakerBlocked):
            return
        if (turn := running_turn()) and not isinstance(error, AudienceChanged):
            turn.succeeded = False
        await pass_on(error)

    async def call(self, handler: Callable[..., Any], payload: object) -> None:
        """Run one of the owner's handlers, with `memory_context` and `memory_tools` if it names them."""
        turn, given = running_turn(), dict[str, object]()
        names = _parameters_of(handler) if isinstance(payload, MessageContext) else ()
        with suppress(SpeakerBlocked):
            if turn and "memory_context" in names:
                given["memory_context"] = (
                    await self.recall(turn, None, {}) if turn.context is None else turn.context
                )
            if turn and "memory_tools" in names:
                given["memory_tools"] = await self.tools(turn)
            await resolved(handler(payload, **given))

    async def recall(self, turn: XmtpTurn, query: str | None, options: RecallOptions) -> MemoryContext:
        if (about := await self._prepare_read(turn)) is None:
            return MemoryContext.after_fault(turn.who, turn.incoming.text if query is None else query)
        return await self._adapter.recall(turn, query, **about | options)

    async def greet(self, group: Group) -> None:
        if native.is_active(group) and not native.is_denied(group):
            await self._roster.note(group)
            adder = person_in(group, native.handle(group).added_by_inbox_id())
            platform = XmtpPlatform(group, adder.user_id, self._roster)
            await (await self._account.commands()).greet(Incoming(adder), platform)

    async def tools(self, turn: XmtpTurn) -> MemoryTools:
        is_synced = turn.recalled_in_epoch is not None or await self._prepare_read(turn) is not None
        nobody = PlatformIdentity.unknown(PLATFORM, turn.who.user_id)
        return await self._adapter.tools(turn, reader=turn.who if is_synced else nobody)

    async def _prepare_read(self, turn: XmtpTurn) -> RecallOptions | None:
        """None if it cannot be told who is in the group now, in which case nothing of it may be shown."""
        if await self._adapter.is_blocked(turn):
            raise SpeakerBlocked("The speaker is blocked for spam.")
        return await log_and_continue("Recall", self._sync(turn), timeout=_SYNC_TIMEOUT)

    async def _sync(self, turn: XmtpTurn) -> RecallOptions:
        memory, incoming = await self._account.memory(), turn.incoming
        if isinstance(turn.chat, Group):
            turn.recalled_in_epoch = await self._roster.refresh(turn.chat)
        await self._recorder.erase_deleted(turn.chat, int(turn.decoded.sent_at.timestamp() * 1e9))
        # From memory and not from the SDK, which would hand over any message of any chat.
        if not (incoming.reply_to and (parent := await memory.browse.message(turn.who, incoming.reply_to))):
            return {}
        involved = list(filter(None, [incoming.reply_to_user_id]))
        return {"quoted": Quote("reply", parent.name, parent.text), "involved_users": involved}

    async def _run_command(self, turn: XmtpTurn) -> None:
        if native.is_denied(turn.chat):  # an answer would make the chat allowed again
            return
        if isinstance(turn.chat, Group):
            await self._roster.refresh(turn.chat)
        turn.incoming = replace(turn.incoming, expires_at=await native.expiry(turn.chat, turn.stored))
        await self._adapter.run_command(turn)
        await self._recorder.erase_local_copies()


_turns = WeakKeyDictionary[MessageContext, tuple[Answering, XmtpTurn]]()


def _parameters_of(handler: Callable[..., Any]) -> Collection[str]:
    try:
        return inspect.signature(handler).parameters
    except ValueError:  # a built-in may have no signature
        return ()
