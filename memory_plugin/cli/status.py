"""`stats`, `chats` and `doctor`."""

import sys
from dataclasses import asdict

from memory_plugin.cli.shell import Shell


async def stats(shell: Shell) -> None:
    """Show the agent's totals, backlog, model spend and faults."""
    found = await (await shell.memory()).stats()
    shell.out.result(found)
    figures = asdict(found)
    figures |= {f"  {kind}": count for kind, count in figures.pop("by_kind").items() if count}
    del figures["jobs"]
    kinds = [name for name in figures if name.startswith(" ")]
    others = [name for name in figures if name not in kinds and figures[name] is not None]
    rows = [(name.replace("_", " "), figures[name]) for name in others]
    shell.out.table(
        ["", ""], [*rows, ("items", sum(found.by_kind.values())), *((each, figures[each]) for each in kinds)]
    )


async def chats(shell: Shell) -> None:
    """List the agent's chats."""
    from memory_plugin.storage import chats
    from memory_plugin.storage.maintenance import overview

    memory = await shell.memory()
    found = await memory.store.db.read(overview.chat_summaries, memory.agent_id)
    shell.out.result([summary._asdict() for summary in found], None if found else "There are no chats yet.")
    if found:
        shell.out.table(["Chat", "Title", "Messages", "Learnt", "Held", "Last (UTC)", "Paused"], found)
    if others := sorted(set(await memory.store.db.read(chats.agents)) - {memory.agent_id}):
        shell.out.note(f"Other agents, for --agent: {', '.join(others)}")


async def doctor(shell: Shell) -> None:
    """Check the settings, the store, the embedder, the model and the backlog. It makes one small model call."""
    from memory_plugin.cli.diagnosis import Verdict, examine

    findings = [finding async for finding in examine(shell)]
    shell.out.result([finding._asdict() for finding in findings])
    shell.out.table(["Check", "Result", "Detail"], findings)
    if any(finding.result is Verdict.FAILED for finding in findings):
        sys.exit(1)
