"""A bot that answers whatever ends in a question mark, and keeps what its handler was given."""

from contextlib import asynccontextmanager

from memory_plugin.model import privacy
from memory_plugin.storage import chats, reading
from xmtp_memory import recall, setup_memory
from xmtp_memory.content import text_of


class Bot:
    def __init__(self, network, memory):
        self.network, self.memory = network, memory
        self.heard = []
        self.contexts = {}
        self.errors = []
        self.answer = lambda ctx, context: ctx.send_text_reply("Let me think.")

    @asynccontextmanager
    async def running(self, **options):
        """Each use is a new agent on the same wallet, database and memory."""
        self.agent = await self.network.agent()
        setup_memory(self.agent, self.memory, **{"display_name": self.network.name_of} | options)
        self.agent.on("message", self._on_message)
        self.agent.on("unhandled_error", self.errors.append)
        async with self.network.running(self.agent):
            yield self.agent

    async def context_for(self, person, question, chat=None, **options):
        exchange = await person.say(question, chat, **options)
        return self.contexts[exchange.message_id]

    async def recalls(self, person, question, chat=None, **options):
        return (await self.context_for(person, question, chat, **options)).formatted

    async def items(self):
        """All that the store holds."""

        def everything(tx):
            return reading.find(tx, privacy.owners_view(chats.of_agent(tx, self.memory.agent_id)))

        return await self.memory.store.db.read(everything)

    async def texts(self):
        return [item.text for item in await self.items()]

    async def _on_message(self, ctx):
        if text := text_of(ctx.message):
            self.heard.append(text)
        if text.endswith("?"):
            context = self.contexts[ctx.message.id] = await recall(ctx)
            await self.answer(ctx, context)
