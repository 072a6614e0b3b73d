"""`stats`, `chats`, `people` and `doctor`."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from memory_plugin.cli.shell import OneChat, Shell
from memory_plugin.model.errors import MemoryPluginError
from memory_plugin.model.overview import Finding, Verdict


async def stats(shell: Shell) -> None:
    """Show the agent's totals, backlog, model spend and faults."""
    found = await (await shell.admin(or_default=True)).memory.stats()
    shell.out.result(found)
    figures = asdict(found)
    del figures["jobs"], figures["by_kind"]
    rows = [(name.replace("_", " "), figure) for name, figure in figures.items() if figure is not None]
    kinds = [(f"  {kind}", count) for kind, count in found.by_kind.items() if count]
    shell.out.table(["", ""], [*rows, ("items", sum(found.by_kind.values())), *kinds])


async def chats(shell: Shell) -> None:
    """List the agent's chats."""
    found = await (await shell.admin(or_default=True)).chat_summaries()
    heading = ["Chat", "Title", "Messages", "Learnt", "Held", "Last (UTC)", "Paused"]
    shell.out.listing([summary._asdict() for summary in found], "There are no chats yet.", heading, found)


async def people(
    shell: Shell,
    search: Annotated[str, typer.Argument(help="A first or last name, a username or an id.")] = "",
    chat: OneChat = None,
) -> None:
    """List the people whom the agent has seen."""
    admin = await shell.admin(chat=chat, or_default=True)
    found = (await admin.people(search, chat=chat, limit=2**31)).entries
    heading = ["Person", "Name", "Username", "Last message (UTC)"]
    shell.out.listing([person._asdict() for person in found], "Nobody was found.", heading, found)


async def doctor(shell: Shell) -> None:
    """Check the settings, the store, the embedder, the model and the backlog. It makes one small model call."""
    from memory_plugin.admin import examine

    try:
        memory = shell.memory()
    except MemoryPluginError as error:
        findings = [Finding("settings", Verdict.FAILED, str(error))]
    else:
        findings = [
            Finding("settings", Verdict.OK, f"agent {memory.agent_id}, consent {memory.settings.consent}")
        ]
        findings += [finding async for finding in examine(memory)]
    shell.out.result([finding._asdict() for finding in findings])
    shell.out.table(["Check", "Result", "Detail"], findings)
    if any(finding.result is Verdict.FAILED for finding in findings):
        sys.exit(1)
