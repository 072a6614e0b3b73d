"""Mixed load on a polling bot: a steady rate of updates, 5% of them answered with a context.

python -m benchmarks.mixed_load DATA_FOLDER [--seconds 900] [--rate 100] [--working-memory-mb 128]

Telegram's side runs in a process of its own. An update's time runs from when it was due there until its
handlers are done, so it includes polling, any queueing, and the reply's round trip.
"""

import argparse
import asyncio
import gc
import itertools
import logging
import multiprocessing
import random
import sys
import time
from collections import defaultdict
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from aiogram import Bot, Dispatcher
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.types import Message, Update

from aiogram_memory import setup_memory
from aiogram_memory.testing import LoopbackBotAPI, Room
from benchmarks.data import load_messages
from benchmarks.footprint import CpuMeter, resident_megabytes
from benchmarks.timing import print_table
from memory_plugin import Memory, MemoryContext, Settings

ANSWERED, EDITED, COMMANDS, IN_DMS = 0.05, 0.02, 0.001, 0.1
GROUPS, PEOPLE = 200, 5000
MENTION = "@memory_bot"
ROWS = 10
TICK = 0.02


class Traffic:
    """Real sentences from made-up people, in groups whose sizes follow Zipf's law."""

    def __init__(self, api: LoopbackBotAPI, texts: list[str]) -> None:
        self._world, self._texts, self._chance = api.world, itertools.cycle(texts), random.Random(0)
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, GROUPS + 1)))
        self._last: dict[str, Any] | None = None

    def next_update(self) -> dict[str, Any]:
        text, kind = next(self._texts), self._chance.random()
        if kind < ANSWERED:
            text = f"{MENTION} {text}"
        elif kind < ANSWERED + COMMANDS:
            text = "/memory me"
        elif kind > 1 - EDITED and self._last:
            return {"edited_message": {**self._last, "text": text, "edit_date": int(time.time())}}
        person = self._chance.randint(1, PEOPLE)
        user = {"id": person, "is_bot": False, "first_name": f"Person{person}"}
        room = self._room(user)
        room.members[person] = user
        self._last = room.post(user, {"text": text})
        return {"message": self._last}

    def _room(self, user: dict[str, Any]) -> Room:
        if self._chance.random() < IN_DMS:
            chat = {"id": user["id"], "type": "private", "first_name": user["first_name"]}
        else:
            (rank,) = self._chance.choices(range(1, GROUPS + 1), cum_weights=self._weights)
            chat = {"id": -rank, "type": "supergroup", "title": f"Group {rank}"}
        bot = self._world.bot
        return self._world.rooms.setdefault(chat["id"], Room(chat, {bot["id"]: bot}))


def play_telegram(data: Path, seconds: int, rate: int, pipe: Connection) -> None:
    async def play() -> None:
        async with LoopbackBotAPI() as api:
            traffic = Traffic(api, [message.text for message in load_messages(data, rate * seconds)])
            pipe.send((api.url, api.token))
            start = await asyncio.to_thread(pipe.recv)
            for number in range(1, rate * seconds + 1):
                await asyncio.sleep(start + number / rate - time.monotonic())
                await api.push(**traffic.next_update())
            await asyncio.to_thread(pipe.recv)

    asyncio.run(play())


class Meter(logging.Handler):
    def __init__(self, rate: int) -> None:
        super().__init__(logging.ERROR)
        self.rate, self.start = rate, 0.0
        self.handled = self.faults = 0
        self.times: defaultdict[str, list[float]] = defaultdict(list)

    def emit(self, record: logging.LogRecord) -> None:
        self.faults += 1
        print(record.getMessage(), file=sys.stderr)

    async def time_update(self, handler: Any, update: Update, data: dict[str, Any]) -> Any:
        try:
            return await handler(update, data)
        finally:
            kind = "answered" if update.message and await is_for_the_bot(update.message) else "silent"
            self.times[kind].append(time.monotonic() - self.start - update.update_id / self.rate)
            self.handled += 1

    async def watch_loop(self) -> None:
        while True:
            began = time.monotonic()
            await asyncio.sleep(TICK)
            self.times["stall"].append(time.monotonic() - began - TICK)

    def take(self) -> list[str]:
        """Milliseconds since the last call."""
        times, self.times = self.times, defaultdict(list)
        wanted = {"silent": (50, 99), "answered": (50, 99), "stall": (99, 100)}
        return [
            " / ".join(f"{value * 1000:.0f}" for value in np.percentile(times[kind] or [np.nan], percentiles))
            for kind, percentiles in wanted.items()
        ]


async def is_for_the_bot(message: Message) -> bool:
    return (message.text or "").startswith(MENTION)


async def reply(message: Message, memory_context: MemoryContext) -> None:
    recalled = memory_context.items[0].text[:200] if memory_context.items else "nothing"
    await message.reply(f"I recall {recalled}")


async def measure(memory: Memory, seconds: int, rate: int, pipe: Connection) -> None:
    url, token = await asyncio.to_thread(pipe.recv)
    bot = Bot(token, session=AiohttpSession(api=TelegramAPIServer.from_base(url)))
    # With or without memory, aiogram's default FSM keeps a record for each person in each chat, for ever.
    dispatcher, meter, rows = Dispatcher(disable_fsm=True), Meter(rate), []
    logging.getLogger().addHandler(meter)
    dispatcher.update.outer_middleware(meter.time_update)
    dispatcher.message.register(reply, is_for_the_bot)
    setup_memory(dispatcher, memory)
    await memory.open()
    await memory.flush()  # loads the model
    gc.freeze()  # as the docs tell a busy bot to
    polling = asyncio.create_task(dispatcher.start_polling(bot, handle_signals=False))
    watching = asyncio.create_task(meter.watch_loop())
    meter.start = time.monotonic()
    pipe.send(meter.start)
    cpu = CpuMeter()
    for row in range(1, ROWS + 1):
        await asyncio.sleep(meter.start + seconds * row / ROWS - time.monotonic())
        times, stats = meter.take(), await memory.stats()
        backlogs = memory._runtime.recorder.waiting, stats.unembedded
        usage = *resident_megabytes(), cpu.take()
        rows.append((round(seconds * row / ROWS), meter.handled, *backlogs, *usage, *times))
        print(*rows[-1], sep="\t", file=sys.stderr)
    while meter.handled < rate * seconds and not polling.done():
        await asyncio.sleep(0.1)
    await memory.flush()
    late, stats = time.monotonic() - meter.start - seconds, await memory.stats()
    watching.cancel()
    await dispatcher.stop_polling()
    await polling
    times = "Silent p50/p99 ms", "Answered p50/p99 ms", "Loop stall p99/max ms"
    print_table(("Second", "Handled", "To store", "To embed", "Bot MB", "Chroma MB", "CPU %", *times), rows)
    print(f"{stats.messages:,} stored, {stats.archived:,} in Chroma, {meter.faults} faults;", end=" ")
    print(f"all indexed {late:.1f} s after the last update")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=int, default=900)
    parser.add_argument("--rate", type=int, default=100, help="updates a second")
    parser.add_argument("--working-memory-mb", type=int, default=128, help="a lower cap is reached sooner")
    options = parser.parse_args()
    pace = options.seconds, options.rate
    ours, theirs = multiprocessing.Pipe()
    telegram = multiprocessing.Process(
        target=play_telegram, args=(options.data / "ubuntu-irc", *pace, theirs), daemon=True
    )
    telegram.start()
    theirs.close()
    with TemporaryDirectory() as folder:
        settings = Settings(
            data_dir=Path(folder), llm_model=None, working_memory_mb=options.working_memory_mb
        )
        asyncio.run(measure(Memory(settings), *pace, ours))
    ours.send("done")
    telegram.join()


if __name__ == "__main__":
    main()
