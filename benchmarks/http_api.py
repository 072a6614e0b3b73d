"""Each read as a direct call, over loopback HTTP and over MCP, in chats of 500 and 100,000 messages.

    python -m benchmarks.http_api DATA_FOLDER [--keep FOLDER]

`memory-plugin serve` and `mcp` run beside this process, which plays the bot and holds the store's lock, so large
chats are scanned and Chroma is not used. The clients are the standard library's, on one connection, and the MCP SDK's.
"""

import argparse
import asyncio
import json
import os
import secrets
import statistics
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

from benchmarks import data
from benchmarks.owner_store import SMALL, built, speaker
from benchmarks.timing import milliseconds, print_table
from memory_plugin import Memory

LARGE = 100_000
ROUNDS, WARM_UP = 35, 5
COMMAND = ("-m", "memory_plugin.cli")


@contextmanager
def http_server(folder):
    """Gives a function that posts a body to a route."""
    token = secrets.token_hex()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    command = [sys.executable, *COMMAND, "serve", "--port", "0", "--data-dir", folder]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"MEMORY_API_TOKEN": token}
    ) as process:
        try:
            port = int(process.stdout.readline().split(b":")[2].split(b",")[0])

            def post(connection, route, body):
                connection.request(
                    "POST", f"/v1/memory/{route}", json.dumps(body, default=str).encode(), headers
                )
                assert json.loads(connection.getresponse().read())["success"]

            yield lambda: closing(HTTPConnection("127.0.0.1", port)), post
        finally:
            process.terminate()


async def median(call, queries):
    """Each round has a query of its own, so no cache of vectors helps."""
    times = [await milliseconds(call, next(queries)) for _ in range(ROUNDS)]
    return statistics.median(times[WARM_UP:])


async def compare(memory, connect, post, messages, size):
    who = speaker(size, messages[0].author)
    named = {"platform": who.platform, "telegramId": who.user_id, "chatId": who.chat_id}
    newest = (await memory.messages(who, author=messages[1].author, limit=1))[0].at
    period = {"since": newest - timedelta(minutes=size // 2), "until": newest}
    # The route, its field for the query, its other fields, the direct call, and the tool.
    reads = {
        "context": ("context", "query", {}, memory.context, None),
        "search": ("search", "query", {}, memory.search, "search_memory"),
        "search, by time": ("search", "query", period, memory.search, "search_memory"),
        "search, by author": (
            "search",
            "query",
            {"author": f"@{messages[1].author}"},
            memory.search,
            "search_memory",
        ),
        "messages, 50 by time": ("messages", None, period | {"limit": 50}, memory.messages, "read_messages"),
        "facts": ("facts", None, {}, memory.facts, None),
        "who knows": ("who", "topic", {}, memory.who_knows, None),
        "digest of 300, no model": (
            "digest",
            None,
            {"since": (await memory.messages(who, limit=300))[0].at},
            memory.digest,
            None,
        ),
    }
    arguments = [
        *COMMAND,
        "mcp",
        "--person",
        who.person,
        "--chat",
        who.chat,
        "--data-dir",
        str(memory.settings.data_dir),
    ]
    async with Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    ) as mcp:

        async def direct(call, field, fields, query):
            await call(who, *([query] if field else []), **fields)

        async def over_http(connection, route, field, fields, query):
            post(
                connection, route, {"platform_identity": named, **fields, **({field: query} if field else {})}
            )

        async def over_mcp(tool, field, fields, query):
            given = {name: str(value) for name, value in fields.items()} | ({field: query} if field else {})
            assert not (await mcp.call_tool(tool, given)).is_error

        texts = [each.text for each in messages[-(1 + (size == LARGE)) * 5000 :] if len(each.text) > 20]
        for_direct, for_http, for_mcp = iter(texts), iter(texts), iter(texts)
        for name, (route, field, fields, call, tool) in reads.items():
            row = [f"{size:,}", name, await median(partial(direct, call, field, fields), for_direct)]
            with connect() as connection:
                row.append(await median(partial(over_http, connection, route, field, fields), for_http))
            if tool is None:
                for _ in range(ROUNDS):
                    next(for_mcp)
            yield *row, await median(partial(over_mcp, tool, field, fields), for_mcp) if tool else "-"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keep", type=Path, help="build the store here, or use the one that is there")
    arguments = parser.parse_args()
    messages = data.load_messages(arguments.folder / "ubuntu-irc", LARGE)
    with TemporaryDirectory() as scratch:
        settings = await built(arguments.keep or Path(scratch) / "store", messages, large=LARGE)
        async with Memory(settings, background=False) as memory:
            await memory.store.leadership.take()
            with http_server(settings.data_dir) as (connect, post):
                rows = [
                    row
                    for size in (SMALL, LARGE)
                    async for row in compare(memory, connect, post, messages, size)
                ]
    print_table(["Messages", "Read", "Direct, ms", "HTTP, ms", "MCP, ms"], rows)


if __name__ == "__main__":
    asyncio.run(main())
