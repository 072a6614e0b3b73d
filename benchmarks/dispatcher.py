"""Replay a chat through a real Dispatcher: is it all stored, is the old found, and what time is added?

python -m benchmarks.dispatcher DATA_FOLDER [MESSAGES]
"""

import asyncio
import itertools
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from aiogram import Bot, Dispatcher
from aiogram.types import Update

from aiogram_memory import setup_memory
from aiogram_memory.lifecycle import TASKS_KEY
from aiogram_memory.testing import LoopbackBotAPI, Room
from benchmarks.data import Message, identity, load_messages, number_of
from benchmarks.timing import milliseconds, percentile, print_table
from memory_plugin import Memory, MemoryContext, Settings

SAMPLES = 300
CALM_GAP = 0.02  # seconds between the updates of a chat that is busy, but no flood


class Replay:
    """Messages as updates, on the chat's own clock."""

    def __init__(self, messages: list[Message], bot: Bot) -> None:
        self.now = messages[0].time.timestamp()
        self.ids = {message.id: number for number, message in enumerate(messages, 1)}
        self.chat = {"id": -number_of(messages[0].chat), "type": "supergroup", "title": messages[0].chat}
        self._bot = bot
        self._update_ids = itertools.count(1)

    def update(self, message: Message) -> Update:
        author = {"id": number_of(message.author), "is_bot": False, "first_name": message.author}
        envelope = {"date": message.time, "chat": self.chat}
        body = {**envelope, "message_id": self.ids[message.id], "from": author, "text": message.text}
        if message.reply_to in self.ids:
            body["reply_to_message"] = {**envelope, "message_id": self.ids[message.reply_to]}
        return Update.model_validate(
            {"update_id": next(self._update_ids), "message": body}, context={"bot": self._bot}
        )

    async def feed(self, dispatcher: Dispatcher, messages: list[Message], gap: float = 0) -> list[float]:
        """The milliseconds that each update took."""
        times = []
        for message in messages:
            self.now, update = max(self.now, message.time.timestamp()), self.update(message)
            times.append(await milliseconds(dispatcher.feed_update, self._bot, update))
            await asyncio.sleep(gap)
        return times


def silent_dispatcher() -> Dispatcher:
    dispatcher = Dispatcher()

    async def never(_: object) -> bool:
        return False

    @dispatcher.message(never)
    async def reply(message: object, memory_context: MemoryContext) -> None:
        raise AssertionError

    return dispatcher


async def share_found(memory: Memory, replay: Replay, old: list[Message], share_of_words: float) -> float:
    """How often a random part of an old message's words finds it among the first ten."""
    chance, found = random.Random(0), 0
    sample = chance.sample(long := [m for m in old if len(m.text.split()) >= 10], min(SAMPLES, len(long)))
    for message in sample:
        words = message.text.split()
        query = " ".join(chance.sample(words, round(len(words) * share_of_words)))
        hits = await memory.search(identity(message.chat), query)
        found += any(str(replay.ids[message.id]) in hit.message_ids for hit in hits)
    return found / len(sample)


async def embedding_times(memory: Memory, messages: list[Message], gap: float) -> list[float]:
    times = []
    for message in messages:
        times.append(await milliseconds(memory.store.embeddings.query, f"{message.text}?"))
        await asyncio.sleep(gap)
    return times


async def main(data: Path, count: int) -> None:
    messages = load_messages(data / "ubuntu-irc", count)
    flood, calm = messages[:-SAMPLES], messages[-SAMPLES:]
    async with LoopbackBotAPI() as api:
        replay = Replay(messages, api.bot())
        api.world.rooms[replay.chat["id"]] = Room(replay.chat, {api.world.bot["id"]: api.world.bot})
        with TemporaryDirectory() as folder:
            dispatcher = silent_dispatcher()
            memory = Memory(Settings(data_dir=Path(folder), llm_model=None), clock=lambda: replay.now)
            async with setup_memory(dispatcher, memory):
                began = time.perf_counter()
                times = {"with memory, back to back": await replay.feed(dispatcher, flood)}
                await memory.flush()
                seconds = time.perf_counter() - began
                times["with memory, 50 a second"] = await replay.feed(dispatcher, calm, CALM_GAP)
                await memory.flush()
                first = await memory.stats()
                await replay.feed(dispatcher, messages[::10])
                await dispatcher[TASKS_KEY].idle()
                old = messages[: len(messages) // 4]
                outcome = [
                    ("messages fed", len(messages)),
                    ("stored", first.messages),
                    ("stored as spam", first.spam),
                    ("stored after a tenth came again", (await memory.stats()).messages),
                    ("in Chroma", first.archived),
                    ("messages a second, fully indexed", round(len(flood) / seconds)),
                    ("oldest quarter found by all its words", await share_found(memory, replay, old, 1)),
                    ("oldest quarter found by half its words", await share_found(memory, replay, old, 0.5)),
                ]
                times["bare, back to back"] = await replay.feed(silent_dispatcher(), flood[:2000])
                times["bare, 50 a second"] = await replay.feed(silent_dispatcher(), calm, CALM_GAP)
                times["one query embedding, back to back"] = await embedding_times(memory, flood[:SAMPLES], 0)
                times["one query embedding, 50 a second"] = await embedding_times(memory, calm, CALM_GAP)
    print_table(("Replay", "Result"), outcome)
    rows = [(name, *(percentile(each, rank) for rank in (50, 95, 99))) for name, each in times.items()]
    print_table(("An update that gets no reply", "p50 ms", "p95 ms", "p99 ms"), rows)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 20_000))
