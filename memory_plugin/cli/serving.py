"""`serve`, `inspect` and `mcp`, and `jobs run` and `status`."""

import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

import typer

from memory_plugin.cli.shell import OneChat, Shell, Speaker, Where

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


async def run(
    shell: Shell,
    job: Annotated[
        str | None,
        typer.Argument(
            help="consolidate, facts, profiles, cross-group, maintenance or cleanup. By default, all."
        ),
    ] = None,
    chat: OneChat = None,
) -> None:
    """Run jobs now."""
    from memory_plugin.admin import JOBS

    admin = await shell.admin(chat=chat)
    memory, key = admin.memory, await shell.chat_key(admin, chat)
    with shell.out.progress("Running"):
        results = {
            name: await memory.learning.run_job(name, key) for name in ([job.lower()] if job else JOBS)
        }
    shell.out.result(results)
    shell.out.table(["Job", "What it did"], ((name, _in_words(counts)) for name, counts in results.items()))
    if any("error" in counts for counts in results.values()):
        sys.exit(1)


async def status(shell: Shell) -> None:
    """Show each job's last run."""
    jobs = await (await shell.admin(or_default=True)).memory.learning.job_stats()
    shell.out.result(jobs)
    rows = (
        (
            name,
            job["runs"],
            job["last_run"] and datetime.fromtimestamp(job["last_run"], UTC),
            job["last_error"] or (_in_words(job["last_result"]) if job["runs"] else None),
        )
        for name, job in jobs.items()
    )
    shell.out.table(["Job", "Runs", "Last (UTC)", "Result"], rows)


def _in_words(counts: dict[str, object]) -> str:
    return (
        ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in counts.items() if count)
        or "nothing"
    )
