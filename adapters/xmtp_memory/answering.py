"""A live message's way to the commands or to the owner's handlers, and what follows from it."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from xmtp import Group
from xmtp_agent import ClientContext, MessageContext
from xmtp_agent.middleware import ErrorNextHandler, NextHandler

from memory_plugin import MemoryContext
from memory_plugin.commands import Incoming
from memory_plugin.model.faults import logging_faults
from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import person_in, resolved
from xmtp_memory.context import Contexts, SpeakerBlocked
from xmtp_memory.delivery import XmtpPlatform
from xmtp_memory.replies import AudienceChanged
from xmtp_memory.roster import Roster
from xmtp_memory.turn import Turn, current_turn

CONTEXT_KEY = "memory_context"

type CommandFilter = Callable[[MessageContext], Awaitable[bool] | bool]


class Answering:
    def __init__(
        self, account: Account, roster: Roster, contexts: Contexts, command_filter: CommandFilter | None
    ) -> None:
        self._account, self._roster, self._contexts = account, roster, contexts
        self._command_filter = command_filter

    async def middleware(self, ctx: MessageContext, proceed: NextHandler) -> None:
        if (turn := current_turn.get()) is None:
            return await proceed()
        self._contexts.offer(ctx, turn)
        if turn.is_command and (self._command_filter is None or await resolved(self._command_filter(ctx))):
            with logging_faults("Answering a command"):
                await self._run_command(turn)
            return None
        if turn.receipt:
            await self._account.tasks.finish("Giving a notice", self._give_notices(turn))
        await proceed()
        if turn.context is not None:
            self._account.tasks.start("Following up on a reply", self._follow_up(turn, turn.context))
        return None

    async def error_middleware(self, error: Exception, ctx: ClientContext, pass_on: ErrorNextHandler) -> None:
        if isinstance(error, SpeakerBlocked):
            return
        if (turn := current_turn.get()) and not isinstance(error, AudienceChanged):
            turn.has_failed = True
        await pass_on(error)

    async def call(self, handler: Callable[..., Any], payload: object) -> None:
        """Run one of the owner's handlers, with `memory_context` if it names that."""
        turn = current_turn.get()
        if not (turn and isinstance(payload, MessageContext) and _wants_context(handler)):
            await resolved(handler(payload))
            return
        with suppress(SpeakerBlocked):
            context = await self._contexts.recall(turn) if turn.context is None else turn.context
            await resolved(handler(payload, **{CONTEXT_KEY: context}))

    async def greet(self, group: Group) -> None:
        if native.is_active(group) and not native.is_denied(group):
            await self._roster.note(group)
            adder = person_in(group, native.handle(group).added_by_inbox_id())
            platform = XmtpPlatform(group, adder.user_id, self._roster)
            await (await self._account.commands()).greet(Incoming(adder), platform)

    async def _run_command(self, turn: Turn) -> None:
        if native.is_denied(turn.chat):  # an answer would make the chat allowed again
            return
        if isinstance(turn.chat, Group):
            await self._roster.refresh(turn.chat)
        incoming = replace(turn.incoming, expires_at=await native.expiry(turn.chat, turn.stored))
        await (await self._account.commands()).run(incoming, self._platform(turn))

    async def _give_notices(self, turn: Turn) -> None:
        if turn.receipt:
            commands = await self._account.commands()
            turn.receipt = await commands.after_record(turn.incoming, turn.receipt, self._platform(turn))

    async def _follow_up(self, turn: Turn, context: MemoryContext) -> None:
        await (await self._account.memory()).report(turn.identity, context, success=not turn.has_failed)
        await (await self._account.commands()).after_recall(turn.incoming, context, self._platform(turn))

    def _platform(self, turn: Turn) -> XmtpPlatform:
        return XmtpPlatform(turn.chat, turn.identity.user_id, self._roster)


def _wants_context(handler: Callable[..., Any]) -> bool:
    try:
        return CONTEXT_KEY in inspect.signature(handler).parameters
    except ValueError:  # a built-in may have no signature
        return False
