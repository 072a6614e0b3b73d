"""Writes, reads and peak memory beside mem0, with the same embedding model on both sides.

python -m venv .venv-mem0 && .venv-mem0/bin/pip install mem0ai==2.2.1 chromadb sentence-transformers psutil
python -m benchmarks.versus_mem0 DATA/locomo --mem0-python .venv-mem0/bin/python [--model minilm] [--sizes 500]

The set's first messages become one chat. Each side has a process of its own, and they take turns: five rounds
that write a fifth of the chat each, then five that ask 40 questions each. A figure is the median of its rounds.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median
from uuid import uuid4

from benchmarks import data
from benchmarks.footprint import peak_megabytes
from benchmarks.timing import milliseconds, percentile, print_table

GRANITE = "ibm-granite/granite-embedding-97m-multilingual-r2"
MODELS = {  # our setting, and mem0's
    "default": (f"granite:{GRANITE}", GRANITE),
    "minilm": ("onnx:Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"),
}
ROUNDS, QUERIES = 5, 40
TIMED_IN_MEM0 = (
    60  # messages a round; the others are loaded in bulk, or a run would take a quarter of an hour
)
CHAT = "chat"


def workload(folder, size):
    """The messages, a minute apart, and queries. A set without questions is asked its next messages."""
    loaded = data.load_messages(folder, size + 2 * ROUNDS * QUERIES)
    chats = {message.chat for message in loaded[:size]}
    asked = [each.text for each in data.load_questions(folder) if each.chat in chats]
    messages = [
        replace(
            each, chat=CHAT, id=str(number), reply_to=None, time=loaded[0].time + timedelta(minutes=number)
        )
        for number, each in enumerate(loaded[:size])
    ]
    return messages, list(dict.fromkeys(asked + [each.text for each in loaded[size:]]))


@asynccontextmanager
async def ours(folder, model):
    from memory_plugin import Memory, Settings

    async def write(messages):
        return len(messages) * 1000 / await milliseconds(data.record, memory, messages)

    async with Memory(Settings(data_dir=folder, embedder=MODELS[model][0], _env_file=None)) as memory:
        yield write, lambda query: memory.context(data.identity(CHAT), query)


@asynccontextmanager
async def mem0(folder, model):
    os.environ.update(MEM0_TELEMETRY="False", ANONYMIZED_TELEMETRY="False", MEM0_DIR=folder)
    from mem0 import Memory

    embedder = {"model": MODELS[model][1], "model_kwargs": {"model_kwargs": {"dtype": "float32"}}}
    # It insists on a language model, which `infer=False` never calls.
    unused = {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "chroma", "config": {"path": f"{folder}/chroma"}},
            "embedder": {"provider": "huggingface", "config": embedder},
            "llm": {"provider": "openai", "config": unused},
            "history_db_path": f"{folder}/history.db",
        }
    )

    async def add(messages):
        for message in messages:
            memory.add(f"{message.author}: {message.text}", user_id=message.chat, infer=False)

    async def write(messages):
        if texts := [f"{each.author}: {each.text}" for each in messages[:-TIMED_IN_MEM0]]:
            memory.vector_store.insert(
                vectors=memory.embedding_model.model.encode(texts, batch_size=4).tolist(),
                ids=[str(uuid4()) for _ in texts],
                payloads=[{"data": text, "user_id": CHAT} for text in texts],
            )
        timed = messages[-TIMED_IN_MEM0:]
        return len(timed) * 1000 / await milliseconds(add, timed)

    async def read(query):
        memory.search(query, filters={"user_id": CHAT}, top_k=10)

    yield write, read


SIDES = {"memory-plugin": ours, "mem0": mem0}


async def serve(side, options):
    """Runs a round for each line of input, and prints its figures."""

    async def report(**figures):
        print("figures", json.dumps(figures), flush=True)
        await asyncio.to_thread(sys.stdin.readline)

    messages, queries = workload(options.folder, options.sizes[0])
    share = len(messages) // ROUNDS
    with tempfile.TemporaryDirectory() as folder:
        async with SIDES[side](folder, options.model) as (write, read):
            await write([replace(messages[0], chat="warm-up")])
            await read("A first query")
            await report()
            for start in range(0, ROUNDS * share, share):
                await report(writes=await write(messages[start : start + share]))
            for start in range(0, ROUNDS * QUERIES, QUERIES):
                times = [await milliseconds(read, query) for query in queries[start : start + QUERIES]]
                await report(p50=percentile(times, 50), p95=percentile(times, 95))
            await report(peak=peak_megabytes())


def compare(options, size):
    pythons = {"memory-plugin": sys.executable, "mem0": options.mem0_python}
    arguments = [
        "-m",
        __spec__.name,
        options.folder,
        "--model",
        options.model,
        "--sizes",
        str(size),
        "--side",
    ]
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        sides = {
            side: stack.enter_context(subprocess.Popen([python, *arguments, side], **pipes))
            for side, python in pythons.items()
            if python
        }
        rounds = {side: [next_figures(process)] for side, process in sides.items()}
        for _ in range(2 * ROUNDS + 1):
            for side, process in sides.items():
                print(file=process.stdin, flush=True)
                rounds[side].append(next_figures(process))
    rows = {
        side: [
            median(each[name] for each in own if name in each) for name in ("writes", "p50", "p95", "peak")
        ]
        for side, own in rounds.items()
    }
    if options.mem0_python:
        writes, p50, p95, peak = (mine / theirs for mine, theirs in zip(*rows.values(), strict=True))
        rows["ours against mem0"] = [
            *(f"{each:.1f} times" for each in (writes, 1 / p50, 1 / p95)),
            f"{peak:.0%}",
        ]
    heading = (
        f"{options.model}, {size:,} messages",
        "Indexed a second",
        "Read p50, ms",
        "Read p95, ms",
        "Peak MB",
    )
    print_table(heading, ([side, *figures] for side, figures in rows.items()))
    print()


def next_figures(process):
    for line in process.stdout:
        if line.startswith("figures "):
            return json.loads(line.removeprefix("figures "))
    sys.exit("One side ended early.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 3000])
    parser.add_argument("--model", choices=MODELS, default="default")
    parser.add_argument("--mem0-python", help="without it, mem0 is left out")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        asyncio.run(serve(options.side, options))
    else:
        for size in options.sizes:
            compare(options, size)


if __name__ == "__main__":
    main()
