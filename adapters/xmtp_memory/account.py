"""One bot account: its client, and its side of the memory."""

from xmtp import Client

from memory_plugin import Memory
from memory_plugin.adapter import Adapter
from memory_plugin.commands import Commands
from xmtp_memory.audience import Names


class Account:
    def __init__(self, client: Client, adapter: Adapter, names: Names) -> None:
        self.client, self.inbox_id, self.names = client, str(client.inbox_id), names
        self.adapter, self.tasks = adapter, adapter.tasks

    async def memory(self) -> Memory:
        return await self.adapter.memory_of(self.inbox_id)

    async def commands(self) -> Commands:
        return (await self.adapter.account(self.inbox_id)).commands
