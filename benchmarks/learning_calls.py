"""Model calls per 100 messages, jobs included: python -m benchmarks.learning_calls DATA/ubuntu-irc [--limit N]

Replays a set by its own clock against a scripted model that makes a note of every fifth
message. The bot is taken to be silent, so nobody earns a profile by talking to it.
"""

import argparse
import asyncio
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.data import identity, load_messages
from benchmarks.timing import print_table
from memory_plugin import Memory, Settings
from memory_plugin.learning.jobs.steps import HOUR
from memory_plugin.testing import FakeEmbedder, ScriptedModel

TICK = 60  # seconds; the sets' own times are not much finer
# Once a chat has gone quiet, all that will come due has done so after these many seconds.
AFTER_SILENCE = (300, 900, HOUR, 2 * HOUR, 3 * HOUR, 7 * HOUR)


class Replay:
    def __init__(self, settings, model, start):
        self.now = start
        self.memory = Memory(
            settings, embedder=FakeEmbedder(), model=model, background=False, clock=lambda: self.now
        )

    async def run(self, messages):
        ticked = self.now
        for message in messages:
            if (at := message.time.timestamp()) - ticked >= TICK:
                await self.wait_until(ticked := at)
            self.now = at
            who = identity(message.chat, message.author)
            await self.memory.record(
                who, message.text, message_id=message.id, sent_at=message.time, reply_to=message.reply_to
            )
        await self.wait_until(self.now + AFTER_SILENCE[-1] + 1)

    async def wait_until(self, end):
        await self.memory.flush()
        for self.now in [self.now + pause for pause in (0, *AFTER_SILENCE) if self.now + pause < end]:
            await self.memory.learning.tick()


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--limit", type=int, help="replay only this many messages, from the middle of the set"
    )
    arguments = parser.parse_args()
    messages = sorted(load_messages(arguments.folder), key=lambda message: message.time)
    if arguments.limit:
        messages = messages[max(len(messages) - arguments.limit, 0) // 2 :][: arguments.limit]
    with TemporaryDirectory() as folder:
        model = ScriptedModel(
            notes=lambda call: {"notes": [line.note(replaces=[]) for line in call.lines[::5]]}
        )
        replay = Replay(Settings(data_dir=folder), model, messages[0].time.timestamp())
        async with replay.memory as memory:
            await replay.run(messages)
            stats = await memory.stats()
    print(f"{len(messages):,} messages, {stats.pending} left pending, {stats.llm_faults} faults")
    tasks = [*Counter(call.task for call in model.calls).most_common(), ("all", stats.llm_calls)]
    print_table(
        ["Task", "Calls", "Per 100 messages"], ((task, n, 100 * n / len(messages)) for task, n in tasks)
    )
    sent = sum(len(each["content"]) for call in model.calls for each in call.messages)
    print(f"{sent / len(messages):.0f} characters sent for each message")


if __name__ == "__main__":
    asyncio.run(main())
