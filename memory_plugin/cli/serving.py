"""`serve`, `inspect` and `mcp`."""

from contextlib import suppress
from typing import Annotated

import typer

from memory_plugin.cli.shell import Shell, Speaker, Where

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")]


async def serve(
    shell: Shell,
    port: Port = 8000,
    host: Annotated[str, typer.Option(help="Beyond loopback, put a TLS proxy in front.")] = "127.0.0.1",
    requests_per_minute: Annotated[int | None, typer.Option(min=1, help="For each token; 60,000.")] = None,
    writes_per_day: Annotated[int | None, typer.Option(min=0, help="For each token; a million.")] = None,
) -> None:
    """Serve the HTTP API, and do the background work. It needs MEMORY_API_TOKEN."""
    from memory_plugin import server

    limits = {"requests_per_minute": requests_per_minute, "writes_per_day": writes_per_day}
    memory = shell.memory(background=True)
    app = server.create_app(memory, **{name: most for name, most in limits.items() if most is not None})
    await memory.open()
    async with server.serve(app, port=port, host=host) as address:
        await _until_stopped(shell, address, f"Serving on {address}, with docs at /docs. Ctrl-C stops it.")


async def inspect(shell: Shell, port: Port = 8001) -> None:
    """See what the bot knows, and why it said something, in a browser on this machine."""
    from memory_plugin import inspector

    admin = await shell.store()
    async with inspector.serve(admin.memory, port=port) as link:
        await _until_stopped(
            shell, link, f"This link signs you in, until Ctrl-C stops the inspector:\n{link}"
        )


async def mcp(shell: Shell, person: Speaker, chat: Where = None) -> None:
    """Give an MCP client the memory of one person in one chat, on standard input and output."""
    from memory_plugin import mcp_server

    await mcp_server.serve(*await shell.speaker(person, chat))


async def _until_stopped(shell: Shell, address: str, in_words: str) -> None:
    import asyncio
    import signal

    stopped = asyncio.Event()
    with suppress(NotImplementedError):  # Windows has only Ctrl-C, which cancels this task
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
    shell.out.result({"address": address}, in_words)
    await stopped.wait()
