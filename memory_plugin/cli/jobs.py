"""`jobs run` and `status`."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from memory_plugin.cli.shell import OneChat, Shell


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
