"""The time that the XMTP adapter adds to a message: `python -m benchmarks.xmtp_overhead DATA/locomo`.

Native clients talk through the stand-in node. The clock runs from the moment that the stream hands the agent
a message until its handlers are done, so a round trip to the node is inside it only where the adapter makes one.
"""

import argparse
import asyncio
import time
from pathlib import Path

from benchmarks.data import load_messages
from benchmarks.timing import percentile, print_table
from memory_plugin import Memory, Settings
from xmtp_memory import native, recall, setup_memory
from xmtp_memory.testing import LoopbackXmtp

_WARM_UP = 10


async def measure(texts: list[str], earlier: list[str], *, has_memory: bool) -> dict[str, list[float]]:
    async with LoopbackXmtp() as network:
        agent, memory = await network.agent(), Memory(Settings(data_dir=Path(network.folder) / "memory"))
        if has_memory:
            setup_memory(agent, memory)
        ann, bob = await network.person("Ann"), await network.person("Bob")
        chats = {"DM": await ann.open(), "group": await network.group("Club", ann, bob)}
        for chat in chats.values():
            for text in earlier:
                await chat.send(text)
        if not has_memory:
            await agent.client.conversations.sync()
            for chat in await agent.client.conversations.list():
                await native.sync(chat)

        handle, took, results = agent._handle_message, {}, {}

        async def timed(message):
            began = time.perf_counter()
            await handle(message)
            took[message.id] = (time.perf_counter() - began) * 1000

        async def on_text(ctx):
            if has_memory and work != "recorded":
                await recall(ctx)
            if work == "recalled for and answered":
                await ctx.send_text("I see, thank you.")

        work, agent._handle_message = "recorded", timed
        agent.on("text", on_text)
        async with network.running(agent):
            for place, chat in chats.items():
                for index, work in enumerate(("recorded", "recalled for", "recalled for and answered")):
                    times = []
                    for text in texts[index::3]:
                        if has_memory:
                            await memory.flush()
                        await network.dealt_with(message_id := await chat.send(text))
                        times.append(took[message_id])
                    results[f"{place}: {work}"] = times[_WARM_UP:]
        return results


async def main(folder: Path, count: int, history: int) -> None:
    texts = [message.text for message in load_messages(folder, history + 3 * (count + _WARM_UP))]
    bare, full = [await measure(texts[history:], texts[:history], has_memory=each) for each in (False, True)]
    rows = []
    for case, times in full.items():
        without, median = percentile(bare[case], 50), percentile(times, 50)
        rows.append((case, without, median, percentile(times, 95), median - without))
    print_table(("Message", "SDK alone, p50 ms", "With memory, p50", "p95", "Added, p50"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--messages", type=int, default=100, help="timed in each row")
    parser.add_argument("--history", type=int, default=0, help="messages that each chat holds beforehand")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.folder, arguments.messages, arguments.history))
