"""The one line: wires memory into an agent."""

from functools import partial

from xmtp import Group
from xmtp_agent import Agent, ConversationContext
from xmtp_agent.agent import EventPayload

from memory_plugin import MediaReader, Memory, SettingsError
from memory_plugin.adapter import Adapter
from memory_plugin.commands import CommandNames
from xmtp_memory.account import Account
from xmtp_memory.answering import Answering, CommandFilter
from xmtp_memory.audience import PLATFORM, NameOf, Names
from xmtp_memory.content import inline_file
from xmtp_memory.inbox import Inbox
from xmtp_memory.recording import Recorder
from xmtp_memory.replies import ReplyRecorder
from xmtp_memory.roster import Roster

TASKS_KEY = "memory_tasks"
_GRACE_SECONDS = 5


def setup_memory(
    agent: Agent,
    memory: Memory | None = None,
    *,
    display_name: NameOf | None = None,
    commands: CommandNames | None = CommandNames(),  # noqa: B008 (frozen)
    command_filter: CommandFilter | None = None,
    media: MediaReader | bool = False,
) -> Memory:
    """Remember every message, and give `memory_context` and `memory_tools` to each handler that names them.

    `display_name` turns an inbox id into a name, or None. `commands` renames the commands, or with None
    switches them off. What `command_filter` rejects goes on to your handlers. Both callbacks may be async.
    `media` turns attachments into text: True uses the configured model, or pass a function of your own.
    """
    if not isinstance(agent, Agent):
        raise SettingsError(f"setup_memory takes an xmtp_agent.Agent, not a {type(agent).__name__}.")
    if TASKS_KEY in vars(agent):
        raise SettingsError("setup_memory was already called for this agent; keep one of the calls.")
    if agent._running:
        raise SettingsError("Call setup_memory before the agent starts.")
    memory = memory or Memory()
    account = Account(
        agent.client, Adapter(memory, PLATFORM, commands=commands, media=media), Names(display_name)
    )
    roster = Roster(account)
    recorder = Recorder(account, roster, ReplyRecorder(account, roster))
    answering = Answering(account, roster, recorder, command_filter)
    inbox = Inbox(account, roster, recorder, dispatch=agent._handle_message)

    vars(agent)[TASKS_KEY] = account.tasks
    # Middleware alone would see neither the bot's own messages nor which handler wants a context.
    vars(agent).update(
        _handle_message=inbox.on_streamed, _emit=_Events(agent, account, recorder, inbox, answering).emit
    )
    agent._middlewares.insert(0, answering.middleware)
    agent._error_middlewares.insert(0, answering.error_middleware)
    return memory


class _Events:
    """Memory catches up before the owner's `start` handlers, and closes after their `stop` handlers."""

    def __init__(
        self, agent: Agent, account: Account, recorder: Recorder, inbox: Inbox, answering: Answering
    ) -> None:
        self._agent, self._account, self._recorder = agent, account, recorder
        self._inbox, self._answering = inbox, answering
        self._has_started = False

    async def emit(self, event: str, payload: EventPayload) -> None:
        if event == "start":
            await self._start()
        elif (
            event == "group"
            and isinstance(payload, ConversationContext)
            and isinstance(payload.conversation, Group)
        ):
            self._account.tasks.start("Greeting a group", self._answering.greet(payload.conversation))
        try:
            for handler in self._agent._handlers.get(event, []):
                await self._answering.call(handler, payload)
        finally:
            if event == "stop":
                await self._stop()

    async def _start(self) -> None:
        adapter = self._account.adapter
        try:
            await adapter.open(self._account.inbox_id)
            await self._inbox.catch_up(was_only_disconnected=self._has_started)
        except BaseException:
            self._agent._running = False  # or the next start() would return without starting
            raise
        self._has_started = True
        adapter.read_files(self._account.inbox_id, partial(inline_file, self._account.client))
        adapter.tasks.repeat("Erasing the SDK's copies", self._recorder.erase_local_copies, every=5)
        adapter.tasks.repeat("Asking XMTP before an erasure", self._recorder.ask_before_erasing, every=600)

    async def _stop(self) -> None:
        self._has_started = False
        await self._account.tasks.wind_down(_GRACE_SECONDS)
        await self._account.adapter.memory.close()
