"""The flow of one update, for every platform: account, record, block check, recall, reply, outcome, notices.

A platform's package translates an update into a `Turn`. No fault of memory's gets from here to the bot.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, TypedDict, Unpack
from weakref import WeakValueDictionary

from memory_plugin.commands import CommandNames, Commands, Incoming, Platform
from memory_plugin.file_reader import Download, FileReader
from memory_plugin.memory import Memory, MemoryContext, MemoryTools, Message, Quote, Reads, current_reads
from memory_plugin.model.errors import SettingsError
from memory_plugin.model.faults import TaskRunner, log_and_continue, logging_faults
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Receipt, Refusal
from memory_plugin.model.media import MediaReader

# In seconds.
_RECALL_TIMEOUT = 15  # the first recall may wait for the embedder to load
_ORDER_TIMEOUT = 10
_LOOK_FOR_UNREAD_FILES = 3600
_TURN_LIFETIME = 600  # for which a task that a handler started is taken to work for that update


class RecallOptions(TypedDict, total=False):
    """The keywords of `Memory.context` that the turn does not know."""

    budget: int
    recent_limit: int
    memory_limit: int
    quoted: Quote | None
    involved_users: Sequence[str]


class Account(NamedTuple):
    """One bot account's agent."""

    memory: Memory
    commands: Commands
    files: FileReader


@dataclass(eq=False)
class Turn:
    """One update on its way through the bot, and what memory has made of it so far."""

    account_id: str  # the bot's own id on its platform
    incoming: Incoming
    platform: Platform | None = None  # the way back; without it there are no commands and no notices
    message: Message | None = None  # what to record, if anything
    is_remembered: bool = True  # if not, neither are the bot's answers to it
    is_command: bool = False
    receipt: Receipt | None = None
    context: MemoryContext | None = None
    succeeded: bool | None = None  # how the handler that got the context ended
    reads: Reads = field(default_factory=Reads, init=False, repr=False)
    _recording: asyncio.Task[None] | None = field(default=None, init=False)
    _decided: asyncio.Future[None] | None = field(default=None, init=False)
    _notices_given: bool = field(default=False, init=False)

    @property
    def who(self) -> PlatformIdentity:
        return self.incoming.who

    @property
    def message_id(self) -> str | None:
        return self.message.message_id if self.message else None

    async def before_notices(self) -> None:
        """For a platform to complete `incoming` with what was not worth holding up the handler for."""


current_turn: ContextVar[Turn | None] = ContextVar("current_turn", default=None)


class Adapter:
    """Memory for the bot accounts of one platform. `handle` is the whole flow; the other calls are its steps."""

    def __init__(
        self,
        memory: Memory,
        platform: str,
        *,
        commands: CommandNames | None = CommandNames(),  # noqa: B008 (frozen)
        media: MediaReader | bool = False,
    ) -> None:
        if media is True and not (memory.learning.has_model or memory.settings.transcription_model):
            raise SettingsError(
                "media=True needs a model. Set MEMORY_LLM_MODEL, or pass a function of your own."
            )
        self.memory, self.platform, self.media = memory, platform, media
        self.tasks = TaskRunner()
        self._names = commands or CommandNames(None, None, None)
        # Telling our commands from other text takes no store, so it works while the store is down.
        self.commands = Commands(memory, names=self._names)
        self._accounts: dict[str, Account] = {}
        self._downloads: dict[str, Download] = {}
        # By account and speaker.
        self._last_command = WeakValueDictionary[tuple[str, str], asyncio.Future[None]]()
        self._last_message = WeakValueDictionary[tuple[str, str], asyncio.Future[None]]()
        self._notice_locks = WeakValueDictionary[tuple[str, str], asyncio.Lock]()
        memory.before_close(self.tasks.close)  # a task that outlived memory would open it again

    async def handle(
        self, turn: Turn, answer: Callable[[MemoryContext], Awaitable[object]] | None = None
    ) -> None:
        """Run a command, or else record the message and, unless its speaker is blocked, call `answer`."""
        if self.claims(turn):
            turn.is_command, turn.message = True, None
        async with self.handling(turn):
            if turn.is_command:
                await self.run_command(turn)
                return
            await self.record(turn)
            if answer and not await self.is_blocked(turn):
                context, turn.succeeded = await self.recall(turn), False
                await answer(context)
                turn.succeeded = True

    async def open(self, *account_ids: str) -> None:
        """A bad setting raises. After any other fault the bot answers without memory, which keeps trying."""
        with logging_faults("Starting memory", besides=SettingsError):
            await self.memory.open()
            for account_id in account_ids:
                await self.account(account_id)

    async def account(self, account_id: str) -> Account:
        if account_id not in self._accounts:
            memory = await self.memory.for_account(self.platform, account_id)
            files = FileReader(
                memory, self.platform, self.tasks, self.media if callable(self.media) else None
            )
            self._accounts.setdefault(account_id, Account(memory, Commands(memory, names=self._names), files))
        return self._accounts[account_id]

    async def memory_of(self, account_id: str) -> Memory:
        return (await self.account(account_id)).memory

    def read_files(self, account_id: str, download: Download) -> None:
        """With `media` on, say how this account fetches a `Message.file_handle`. Call it at each start."""

        async def start_waiting() -> None:
            await (await self.account(account_id)).files.start_waiting(self._downloads[account_id])

        if self.media:
            self._downloads[account_id] = download
            self.tasks.repeat(
                f"Looking for unread files of {account_id}", start_waiting, _LOOK_FOR_UNREAD_FILES
            )

    def claims(self, turn: Turn) -> bool:
        """Whether it is one of memory's commands, which are neither remembered nor passed on."""
        account = self._accounts.get(turn.account_id)
        return bool(turn.platform) and (account.commands if account else self.commands).claims(turn.incoming)

    @asynccontextmanager
    async def handling(self, turn: Turn) -> AsyncIterator[None]:
        """Around the bot's handlers: what they read and send belongs to this turn. Notices follow it.

        After downtime many updates run at once, yet `/memory off` must hold for exactly the messages after it.
        So a command waits for its speaker's earlier updates, and their later messages wait for it.
        """
        done = asyncio.get_running_loop().create_future()
        turn.reads.message_ids = [turn.message_id] if turn.message_id else []
        turn.reads.asked, turn.reads.awaits_reply = turn.incoming.text, not turn.is_command
        try:
            if turn.is_command and turn.message is None:
                speaker = turn.account_id, turn.who.person
                ahead = self._last_command.get(speaker), self._last_message.get(speaker)
                self._last_command[speaker] = done
                await _wait_for(*ahead)
            with self.resumed(turn):
                yield
        finally:
            done.set_result(None)
            self._follow_up(turn)

    @contextmanager
    def resumed(self, turn: Turn) -> Iterator[None]:
        """For the rest of a handler's work, such as sending the reply that it returned."""
        was_open, turn.reads.is_open = turn.reads.is_open, True
        try:
            with current_turn.set(turn), current_reads.set(turn.reads):
                yield
        finally:
            turn.reads.is_open, turn.reads.at = was_open, time.monotonic()

    async def record(self, turn: Turn, *, await_decision: bool = False) -> None:
        """Store the turn's message, in order with its speaker's commands, and wait for that if it is quick.

        With `await_decision` nothing is stored until `decide` says so, or the handlers are done.
        """
        if turn.message is None or not turn.is_remembered:
            return
        turn._decided = asyncio.get_running_loop().create_future() if await_decision else None
        speaker = turn.account_id, turn.who.person
        recording = self._record_in_order(turn, self._last_command.get(speaker))
        turn._recording = self._last_message[speaker] = self.tasks.start("Recording a message", recording)
        # The task's context holds the turn. Left as a cycle, every update would wait for the garbage collector.
        turn._recording.add_done_callback(lambda _: setattr(turn, "_recording", None))
        if not await_decision:
            await self.tasks.wait_briefly(turn._recording)

    async def decide(self, turn: Turn, *, remember: bool) -> None:
        """A no is final only when the handlers are done, as another may still take the update."""
        turn.is_remembered = remember
        if remember and turn._recording and turn._decided and not turn._decided.done():
            turn._decided.set_result(None)
            await self.tasks.wait_briefly(turn._recording)

    async def store(self, turn: Turn) -> None:
        """Record now. Unlike `record` this raises, for a platform that can read a message again later."""
        assert turn.message is not None
        account = await self.account(turn.account_id)
        turn.receipt = await account.memory.record_message(turn.message)
        if turn.message.file_handle and turn.receipt.item_id and turn.account_id in self._downloads:
            account.files.start(turn.receipt.item_id, self._downloads[turn.account_id])

    async def run_command(self, turn: Turn) -> None:
        with logging_faults("Answering a command"):
            assert turn.platform is not None
            memory, commands, _ = await self.account(turn.account_id)
            if turn.who.is_group:
                await memory.events.member_seen(turn.who)
            await commands.run(turn.incoming, turn.platform)

    async def is_blocked(self, turn: Turn) -> bool:
        """Whether handlers that ask for memory are to be skipped."""

        async def look_up() -> bool:
            return await (await self.account(turn.account_id)).commands.is_blocked(turn.who)

        if turn.receipt is None:
            return bool(await self.tasks.finish("Checking for a block", look_up()))
        if turn.receipt.is_blocked:
            await self.give_notices(turn)
        return turn.receipt.is_blocked

    async def give_notices(self, turn: Turn) -> None:
        """Now, and not only after the handlers."""
        if turn.platform and turn.receipt:
            await self.tasks.finish("Giving a notice", self._give_notices(turn, turn.platform))

    async def recall(
        self,
        turn: Turn,
        query: str | None = None,
        *,
        reader: PlatformIdentity | None = None,
        **options: Unpack[RecallOptions],
    ) -> MemoryContext:
        """The turn's context, or after a fault an empty one that is marked as degraded."""
        who, text = reader or turn.who, turn.incoming.text if query is None else query

        async def read() -> MemoryContext:
            memory = await self.memory_of(turn.account_id)
            with self.resumed(turn):
                return await memory.context(who, text, message_id=turn.message_id, **options)

        context = await log_and_continue("Recall", read(), timeout=_RECALL_TIMEOUT)
        turn.context = MemoryContext.after_fault(who, text) if context is None else context
        return turn.context

    async def tools(self, turn: Turn, *, reader: PlatformIdentity | None = None) -> MemoryTools:
        who = reader or turn.who
        account = await log_and_continue("Recall", self.account(turn.account_id))
        if account is None:  # which agent this is cannot be told, so no chat may be read
            return self.memory.tools(PlatformIdentity.unknown(who.platform, who.user_id))
        is_stored = turn.receipt and turn.receipt.item_id
        return account.memory.tools(who, message_id=turn.message_id if is_stored else None)

    async def record_reply(
        self,
        account_id: str,
        listener: PlatformIdentity,
        text: str,
        *,
        message_id: str | None = None,
        reply_to: str | None = None,
        sent_at: datetime | None = None,
        edited_at: datetime | None = None,
        expires_at: datetime | None = None,
    ) -> None:
        """Remember what the bot sent. `listener` names the chat; a turn of that chat knows better whom it answers.

        What is sent to another chat than the turn's is not stored: it may pass on words that no erasure would find.
        """
        turn = current_turn.get()
        if turn and not turn.reads.is_open and time.monotonic() > turn.reads.at + _TURN_LIFETIME:
            turn = None
        if turn:
            if not turn.is_remembered or (turn.account_id, turn.who.chat) != (account_id, listener.chat):
                return
            reply_to = turn.message_id if turn.reads.is_open else reply_to

        async def record() -> None:
            memory = await self.memory_of(account_id)
            who = turn.who if turn else memory.last_reader(listener, reply_to) or listener
            with current_reads.set(turn.reads if turn else None):
                await memory.record_reply(
                    replace(who, thread_id=listener.thread_id, protected=listener.protected),
                    text,
                    message_id=message_id,
                    answers=reply_to,
                    sent_at=sent_at,
                    edited_at=edited_at,
                    expires_at=expires_at,
                )

        await self.tasks.finish("Recording the bot's reply", record())

    async def _record_in_order(self, turn: Turn, command: asyncio.Future[None] | None) -> None:
        if command:
            await _wait_for(command)
        if turn._decided:
            await turn._decided
        if turn.is_remembered:
            await self.store(turn)

    def _follow_up(self, turn: Turn) -> None:
        """Our own calls to the platform wait until the handler is done, and nothing waits for them."""
        if turn._decided and not turn._decided.done():
            turn._decided.set_result(None)
        account = self._accounts.get(turn.account_id)
        is_waiting = turn._recording and not turn._recording.done()
        may_owe_notice = turn.receipt and (
            account is None or account.commands.notices.are_due(turn.who.chat, turn.receipt)
        )
        if may_owe_notice or is_waiting or turn.context is not None or not turn.is_remembered:
            self.tasks.start("Following up on an update", self._finish(turn))

    async def _finish(self, turn: Turn) -> None:
        memory, commands, _ = await self.account(turn.account_id)
        if turn._recording:
            await asyncio.wait([turn._recording])
        if not turn.is_remembered and turn.message and turn.message_id and turn.who.chat:
            # The tombstone keeps out a later edit of it too.
            was_stored = turn.message.edited_at or (turn.receipt and turn.receipt.stored)
            await (memory.erase.message if was_stored else memory.erase.keep_out)(turn.who, turn.message_id)
        if turn.context is not None and turn.succeeded is not None:
            await memory.report(turn.who, turn.context, success=turn.succeeded)
        await turn.before_notices()
        if turn.platform:
            await self._give_notices(turn, turn.platform)
            if turn.context is not None:
                await commands.after_recall(turn.incoming, turn.context, turn.platform)

    async def _give_notices(self, turn: Turn, platform: Platform) -> None:
        """Once for a turn. It updates the receipt, since a moderator is let off a block here."""
        commands = (await self.account(turn.account_id)).commands
        async with self._notice_locks.setdefault((turn.account_id, turn.who.person), asyncio.Lock()):
            receipt, is_edit = turn.receipt, turn.message and turn.message.edited_at
            if receipt is None or turn._notices_given or is_edit:
                return
            turn._notices_given = True
            settled = await commands.after_record(turn.incoming, receipt, platform)
            if not receipt.is_blocked or await commands.is_blocked(turn.who):
                turn.receipt = settled
            elif receipt.refusal is Refusal.BLOCKED:
                await self.store(turn)  # a burst can reach the block before their rights are known
            else:
                turn.receipt = replace(settled, is_blocked=False)


async def _wait_for(*steps: asyncio.Future[None] | None) -> None:
    if running := [step for step in steps if step and not step.done()]:
        await asyncio.wait(running, timeout=_ORDER_TIMEOUT)
