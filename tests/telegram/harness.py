"""A small bot with memory on the loopback Bot API, and a session that needs no server."""

import itertools
import time

from aiogram import Bot, Dispatcher
from aiogram.client.session.base import BaseSession
from aiogram.exceptions import TelegramNetworkError
from aiogram.methods import SendMessage
from aiogram.types import Message, Update

from aiogram_memory import setup_memory
from aiogram_memory.chat_settings import ChatSettings
from aiogram_memory.lifecycle import TASKS_KEY
from aiogram_memory.testing import LoopbackTelegram, Room
from memory_plugin import Memory, PlatformIdentity
from memory_plugin.adapter import Adapter
from memory_plugin.model import privacy
from memory_plugin.storage import chats, reading
from memory_plugin.testing import FakeEmbedder

USER = {"id": 7, "is_bot": False, "first_name": "Ann"}
DM = {"id": 7, "type": "private", "first_name": "Ann"}
GROUP = {"id": -1007, "type": "supergroup", "title": "Club"}
_ids = itertools.count(10_000)


async def is_question(message):
    return (message.text or "").endswith("?")


class Clock:
    ahead = 0

    def __call__(self):
        return time.time() + self.ahead


class Host:
    """Answers "Hm." to every question, and keeps the contexts that it was given."""

    def __init__(self, settings, *, api=None, changes=None, bot=None, **options):
        self.clock = Clock()
        self.memory = Memory(settings.model_copy(update=changes), clock=self.clock, embedder=FakeEmbedder())
        self.dp = Dispatcher()
        self.contexts = []
        setup_memory(self.dp, self.memory, **options)
        self.dp.message.register(self._answer, is_question)
        queries = "inline_query", "callback_query", "widget_query", "shared_widget_query"
        for kind in ("business_message", "guest_message", "channel_post", *queries):
            self.dp.observers[kind].register(self._keep)
        self.telegram = LoopbackTelegram(self.dp, api, **bot or {})
        self.api = self.telegram.api
        self.ann, self.bob = self.telegram.person("Ann"), self.telegram.person("Bob")
        self.api.world.rooms[DM["id"]] = Room(DM, {self.api.world.bot["id"]: self.api.world.bot})
        self.club = self.telegram.group("Club", admins=[self.ann])

    async def __aenter__(self):
        await self.telegram.__aenter__()
        return self

    async def __aexit__(self, *error):
        await self.telegram.__aexit__(*error)
        await self.memory.close()

    async def ask(self, person, question, room=None, **options):
        """The context that the question's handler got."""
        before = len(self.contexts)
        await person.say(question, room, **options)
        (context,) = self.contexts[before:]
        assert not context.degraded
        return context.formatted

    async def ask_before_erasing(self):
        """What the adapter does every minute."""
        await ChatSettings(Adapter(self.memory, "telegram")).ask_before_erasing(self.telegram.bot)

    async def texts(self):
        return [item.text for item in await stored(self.memory)]

    async def _answer(self, message, memory_context):
        self.contexts.append(memory_context)
        if not (message.chat.is_direct_messages or message.ephemeral_message_id):
            await message.answer("Hm.")

    async def _keep(self, event, memory_context):
        self.contexts.append(memory_context)


async def stored(memory):
    """Every visible item of the agent, oldest first."""

    def read(tx):
        return reading.find(tx, privacy.owners_view(chats.of_agent(tx, memory.agent_id)))

    return sorted(await memory.store.db.read(read), key=lambda item: item.id)


def identity(person, room):
    if room.is_private:
        return PlatformIdentity.in_dm("telegram", str(person.id))
    return PlatformIdentity.in_group("telegram", str(person.id), str(room.id))


def raw_message(text=None, chat=DM, user=USER, **fields):
    return {
        "message_id": next(_ids),
        "date": int(time.time()),
        "chat": chat,
        "from": user,
        "text": text,
        **fields,
    }


class BareSession(BaseSession):
    """Sends messages and knows no other method, like the mocks in people's own tests."""

    def __init__(self):
        super().__init__()
        self.sent = []

    async def make_request(self, bot, method, timeout=None):
        if not isinstance(method, SendMessage):
            raise TelegramNetworkError(method, "no network")
        self.sent.append(method.text)
        chat = {"id": method.chat_id, "type": "private" if method.chat_id > 0 else "supergroup"}
        return Message.model_validate(raw_message(method.text, chat, {**USER, "id": bot.id, "is_bot": True}))

    async def stream_content(self, *args, **kwargs):
        yield b""

    async def close(self):
        pass


def bare_bot(bot_id=42, session=None):
    return Bot(f"{bot_id}:token", session=session or BareSession())


async def feed(dp, bot, **update):
    result = await dp.feed_update(
        bot, Update.model_validate({"update_id": next(_ids), **update}, context={"bot": bot})
    )
    await dp[TASKS_KEY].idle()
    return result
