"""One bot account's side of the memory."""

from xmtp import Client

from memory_plugin import Memory
from memory_plugin.commands import CommandNames, Commands
from memory_plugin.model.tasks import TaskRunner
from xmtp_memory.audience import PLATFORM, Names


class Account:
    def __init__(self, client: Client, memory: Memory, command_names: CommandNames, names: Names) -> None:
        self.client = client
        self.inbox_id = str(client.inbox_id)
        self.names = names
        self.tasks = TaskRunner()
        self._shared = memory
        self._command_names = command_names
        self._commands: Commands | None = None
        self._recognizer = Commands(memory, names=command_names)

    @property
    def recognizer(self) -> Commands:
        """Only to tell our commands from other text, which must work while the store is down."""
        return self._commands or self._recognizer

    async def memory(self) -> Memory:
        return await self._shared.for_account(PLATFORM, self.inbox_id)

    async def commands(self) -> Commands:
        memory = await self.memory()
        self._commands = self._commands or Commands(memory, names=self._command_names)
        return self._commands
