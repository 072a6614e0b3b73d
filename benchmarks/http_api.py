"""A context over loopback HTTP, against the direct call on the same store.

    python -m benchmarks.http_api DATA_FOLDER

The server is `memory-plugin serve`, and the client the standard library's, on one kept connection. Calls alternate.
"""

import argparse
import asyncio
import json
import os
import secrets
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import data
from benchmarks.timing import milliseconds, percentile, print_table
from memory_plugin import Memory, Settings

SIZES = (20, 900)  # within working memory: of two processes, only one could use embedded Chroma
QUERIES, WARM_UP = 400, 30


@contextmanager
def server(folder):
    """Gives a function that posts a body to the context route."""
    token = secrets.token_hex()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    command = [sys.executable, "-m", "memory_plugin.cli", "serve", "--port", "0", "--data-dir", folder]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"MEMORY_API_TOKEN": token}
    ) as process:
        try:
            port = int(process.stdout.readline().split(b":")[2].split(b",")[0])
            with closing(HTTPConnection("127.0.0.1", port)) as connection:

                async def post(body):
                    connection.request("POST", "/v1/memory/context", json.dumps(body).encode(), headers)
                    return json.loads(connection.getresponse().read())["formatted_context"]

                yield post
        finally:
            process.terminate()


async def compare(messages, size):
    who = data.identity(messages[0].chat)
    named = {"platform": who.platform, "telegramId": who.user_id, "chatId": who.chat_id}
    direct, remote = [], []
    with TemporaryDirectory() as folder:
        async with Memory(Settings(data_dir=folder), background=False) as memory:
            await data.record(memory, messages[:size])
            with server(folder) as post:
                for asked in messages[-QUERIES - WARM_UP :]:
                    body = {"platform_identity": named, "speaker": who.name, "query": asked.text}
                    direct.append(await milliseconds(memory.context, who, asked.text))
                    remote.append(await milliseconds(post, body))
                assert await post(body) == (await memory.context(who, asked.text)).formatted
    medians = [percentile(times[WARM_UP:], 50) for times in (direct, remote)]
    return size, *medians, medians[1] / medians[0], percentile(remote[WARM_UP:], 95)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    messages = data.load_messages(parser.parse_args().folder / "ubuntu-irc", max(SIZES) + QUERIES + WARM_UP)
    rows = (asyncio.run(compare(messages, size)) for size in SIZES)
    print_table(["Messages", "Direct p50, ms", "HTTP p50, ms", "Ratio", "HTTP p95, ms"], rows)


if __name__ == "__main__":
    main()
