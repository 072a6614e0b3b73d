"""A stand-in node with one bot and any number of people on it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from tempfile import TemporaryDirectory
from typing import Any, Self

from xmtp import Client, Group
from xmtp_agent import Agent, MessageContext, create_signer, create_user
from xmtp_agent.middleware import NextHandler

from xmtp_memory import native
from xmtp_memory.native import Message
from xmtp_memory.running import create_agent, run_forever
from xmtp_memory.setup import TASKS_KEY
from xmtp_memory.testing.node import Node
from xmtp_memory.testing.people import Person

_TIMEOUT = 180  # seconds; a first answer may wait for a model


class LoopbackXmtp:
    """Use it in `async with`. Call `agent()`, set the agent up, and talk to it inside `running()`."""

    def __init__(self, timeout: float = _TIMEOUT) -> None:
        self.node = Node()
        self.timeout = timeout
        self._wallet_key = create_user().private_key
        self._names: dict[str, str] = {}
        self._agents: list[Agent] = []
        self._people: list[Person] = []
        self._running: Agent | None = None
        self._dealt_with: set[bytes] = set()
        self._cleanup = ExitStack()

    async def __aenter__(self) -> Self:
        self._cleanup.enter_context(self.node)
        self.folder = self._cleanup.enter_context(
            TemporaryDirectory(prefix="xmtp-", ignore_cleanup_errors=True)
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._cleanup:
            for client in [agent.client for agent in self._agents[-1:]] + [
                each.client for each in self._people
            ]:
                native.core(client).release_db_connection()

    @property
    def bot_id(self) -> str:
        if not self._agents:
            raise RuntimeError("Call agent() first.")
        return str(self._agents[-1].client.inbox_id)

    def name_of(self, inbox_id: str) -> str | None:
        """For `setup_memory(display_name=...)`."""
        return self._names.get(inbox_id)

    async def agent(self) -> Agent:
        """The bot. Each later call is a restart: a new agent on the same wallet and database."""
        for previous in self._agents[-1:]:
            native.core(previous.client).release_db_connection()
        self._agents.append(await create_agent(self._wallet_key, self.node.options(), self.folder))
        return self._agents[-1]

    async def person(self, name: str) -> Person:
        client = await Client.create(create_signer(create_user()), self.node.options(db_path=None))
        self._people.append(person := Person(name, client, self.bot_id, self.dealt_with))
        self._names[person.inbox_id] = name
        return person

    async def group(self, title: str, founder: Person, *members: Person) -> Group:
        """A group with the bot in it. Its founder is its super admin."""
        group = await founder.found(title, [self.bot_id, *(member.inbox_id for member in members)])
        await self.dealt_with(group.id)
        return group

    @asynccontextmanager
    async def running(self, agent: Agent) -> AsyncIterator[None]:
        """Inside the block the agent runs under `run_forever`, and has caught up."""
        handle = agent._handle_message

        async def handle_and_note(message: Message) -> None:
            await handle(message)
            self._dealt_with.add(message.id)

        async def note_unstreamed(ctx: MessageContext, proceed: NextHandler) -> None:
            await proceed()  # what is answered while catching up may never come by the stream
            self._dealt_with.add(ctx.message.id)

        def note_group(ctx: Any) -> None:
            self._dealt_with.add(ctx.conversation.id)

        vars(agent)["_handle_message"] = handle_and_note
        agent._middlewares.insert(0, note_unstreamed)
        agent.on("group", note_group)
        task = asyncio.create_task(run_forever(agent))
        try:
            await until(lambda: task.done() or _is_listening(agent), self.timeout)
            if task.done():
                task.result()
            self._running = agent
            yield
        finally:
            self._running = None
            task.cancel()
            await asyncio.wait([task])

    async def dealt_with(self, chat_or_message_id: bytes) -> None:
        """Wait for the bot's stream to bring this, and for all that follows. Not while the bot is down."""
        if agent := self._running:
            await until(lambda: chat_or_message_id in self._dealt_with, self.timeout)
            if tasks := vars(agent).get(TASKS_KEY):
                await tasks.idle()


async def until(is_so: Callable[[], object], timeout: float = 20) -> None:
    async with asyncio.timeout(timeout):
        while not is_so():  # noqa: ASYNC110 (any condition at all)
            await asyncio.sleep(0.005)


def _is_listening(agent: Agent) -> bool:
    streams = agent._message_stream_handle, agent._conversation_stream_handle
    return all(stream and stream._closer for stream in streams)
