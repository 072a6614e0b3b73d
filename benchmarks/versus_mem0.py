"""Writes, reads and peak memory beside mem0, each in a process of its own, one after the other.

python -m venv .venv-mem0 && .venv-mem0/bin/pip install mem0ai==2.2.1 chromadb sentence-transformers
python -m benchmarks.versus_mem0 DATA/locomo --mem0-python .venv-mem0/bin/python
"""

import argparse
import asyncio
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import data
from benchmarks.timing import milliseconds, percentile, print_table

QUERIES = 300


def workload(folder, count):
    """Messages, and pairs of chat and query. A set without questions is asked its next messages."""
    messages = data.load_messages(folder, count + QUERIES)
    chats = {message.chat for message in messages[:count]}
    asked = [
        (each.chat, each.text)
        for each in data.load_questions(folder) or messages[count:]
        if each.chat in chats
    ]
    return messages[:count], list(dict.fromkeys(asked))[:QUERIES]


async def measure(write_all, read, messages, queries):
    """The first call of each kind is a warm-up, so that no model load is timed."""
    await write_all([data.Message("warm-up", "1", "Nobody", messages[0].time, "A first message")])
    await read("warm-up", "A first query")
    seconds = await milliseconds(write_all, messages) / 1000
    reads = [await milliseconds(read, chat, query) for chat, query in queries]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [len(messages) / seconds, percentile(reads, 50), percentile(reads, 95), peak]


async def ours(folder, *work):
    from benchmarks.footprint import resident_megabytes
    from memory_plugin import Memory, Settings

    async with Memory(Settings(data_dir=folder)) as memory:
        *speeds, peak = await measure(
            lambda messages: data.record(memory, messages),
            lambda chat, query: memory.context(data.identity(chat), query),
            *work,
        )
        _, chromas = resident_megabytes()
    return [*speeds, peak + chromas]


async def our_embedder(folder, *work):
    from memory_plugin.model.settings import DEFAULT_EMBEDDER
    from memory_plugin.providers.embeddings import Embeddings

    embeddings = Embeddings(DEFAULT_EMBEDDER)
    model = await embeddings.model()

    async def read(chat, query):
        model.embed([query])

    return await measure(
        lambda messages: embeddings.embed(
            [each.text for each in messages], [each.author for each in messages]
        ),
        read,
        *work,
    )


async def mem0(folder, *work):
    os.environ.update(MEM0_TELEMETRY="False", ANONYMIZED_TELEMETRY="False", MEM0_DIR=folder)
    from mem0 import Memory

    memory = Memory.from_config(
        {
            "vector_store": {"provider": "chroma", "config": {"path": f"{folder}/chroma"}},
            "embedder": {
                "provider": "huggingface",
                "config": {"model": "sentence-transformers/all-MiniLM-L6-v2"},
            },
            # It insists on a model, which `infer=False` never calls.
            "llm": {
                "provider": "openai",
                "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"},
            },
            "history_db_path": f"{folder}/history.db",
        }
    )

    async def write_all(messages):
        for message in messages:
            memory.add(f"{message.author}: {message.text}", user_id=message.chat, infer=False)

    async def read(chat, query):
        memory.search(query, filters={"user_id": chat}, top_k=10)

    return await measure(write_all, read, *work)


CONTENDERS = {"our embedder alone": our_embedder, "memory-plugin": ours, "mem0": mem0}


def run_apart(python, name, options):
    command = [
        python,
        "-m",
        __spec__.name,
        options.folder,
        "--messages",
        str(options.messages),
        "--only",
        name,
    ]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--messages", type=int, default=2000)
    parser.add_argument("--mem0-python", help="without it, mem0 is left out")
    parser.add_argument("--only", choices=CONTENDERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        with tempfile.TemporaryDirectory() as folder:
            work = workload(options.folder, options.messages)
            print(json.dumps(asyncio.run(CONTENDERS[options.only](folder, *work))))
        return

    pythons = dict.fromkeys(CONTENDERS, sys.executable) | {"mem0": options.mem0_python}
    results = {name: run_apart(python, name, options) for name, python in pythons.items() if python}
    mine = results["memory-plugin"]
    ratios = {
        f"ours / {name}": [a / b for a, b in zip(mine, theirs, strict=True)]
        for name, theirs in results.items()
        if theirs is not mine
    }
    heading = "", "indexed a second", "read p50, ms", "read p95, ms", "peak memory, MB"
    print_table(heading, ([name, *figures] for name, figures in (results | ratios).items()))


if __name__ == "__main__":
    main()
