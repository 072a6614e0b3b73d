"""The checks of `doctor`."""

from collections.abc import AsyncIterator
from enum import StrEnum
from typing import NamedTuple

from memory_plugin.cli.output import counted
from memory_plugin.cli.shell import Shell
from memory_plugin.history import backups
from memory_plugin.learning.schemas import Summary
from memory_plugin.memory import Memory
from memory_plugin.model.errors import MemoryPluginError
from memory_plugin.model.settings import Settings
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.storage.maintenance import checking
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql import state

_PROBE = '[1] "Ann": "The train leaves at nine."\n[2] "Bob": "Then let us meet at the station."'


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAILED = "failed"


class Finding(NamedTuple):
    check: str
    result: Verdict
    detail: str


async def examine(shell: Shell) -> AsyncIterator[Finding]:
    try:
        settings = shell.settings
        embeddings = Embeddings(settings.embedder)
    except MemoryPluginError as error:
        yield Finding("settings", Verdict.FAILED, str(error))
        return
    yield Finding("settings", Verdict.OK, f"agent {settings.agent_id}, consent {settings.consent}")

    memory, is_new = None, not shell.has_store
    try:
        memory = await shell.memory(create=True)
        made = Verdict.NOTE, f"There was none, so one was made {_whereabouts(settings)}."
        yield Finding("store", *(made if is_new else await _store(memory)))
    except MemoryPluginError as error:
        memory = None
        yield Finding("store", Verdict.FAILED, str(error))
    checks = {"embedder": _embedder(embeddings)}
    if memory:
        checks |= {"model": _model(memory), "backlog": _backlog(memory), "backups": _backups(memory)}
    for name, check in checks.items():
        try:
            yield Finding(name, *await check)
        except MemoryPluginError as error:
            yield Finding(name, Verdict.FAILED, str(error))


async def _store(memory: Memory) -> tuple[Verdict, str]:
    if not await memory.store.db.read(checking.is_intact):
        return Verdict.FAILED, "It is damaged. Put a backup in its place with `memory-plugin restore`."
    if damaged := list(memory.settings.data_dir.glob("*.damaged-*")):
        return Verdict.NOTE, f"Intact. Delete {damaged[0]} when you can: no erasure reaches it."
    return Verdict.OK, f"intact, {_whereabouts(memory.settings)}"


def _whereabouts(settings: Settings) -> str:
    if settings.database_url:
        return "in PostgreSQL"
    return f"in {settings.data_dir}, {'encrypted' if settings.encryption_key else 'not encrypted'}"


async def _embedder(embeddings: Embeddings) -> tuple[Verdict, str]:
    return Verdict.OK, f"{embeddings.name}, {(await embeddings.embed([_PROBE])).shape[1]} dimensions"


async def _model(memory: Memory) -> tuple[Verdict, str]:
    if not memory.settings.llm_model:
        return Verdict.NOTE, "None is set (MEMORY_LLM_MODEL). Recall works; nothing is learnt."
    await memory.learning.model.ask(Summary, _PROBE)
    return Verdict.OK, f"{memory.settings.llm_model} answers"


async def _backlog(memory: Memory) -> tuple[Verdict, str]:
    stats = await memory.stats()
    waiting = (
        f"{counted(stats.unembedded, 'item')} to embed, {counted(stats.pending, 'message')} to learn from, "
        f"{stats.held:,} held for `memory-plugin learn --history`"
    )
    if faults := [f"{name}: {job['last_error']}" for name, job in stats.jobs.items() if job["last_error"]]:
        return Verdict.NOTE, "\n".join([waiting, *faults])
    return Verdict.OK, waiting


async def _backups(memory: Memory) -> tuple[Verdict, str]:
    settings = memory.settings
    if settings.backup_url is None:
        return Verdict.NOTE, "None are scheduled (MEMORY_BACKUP_URL)."
    backups.refuse_postgres(settings, "pg_dump")
    if (last := await memory.store.db.read(state.get, backups.LAST_SCHEDULED)) is None:
        return Verdict.NOTE, "None was made yet. The running bot makes them, and logs why it cannot."
    is_overdue = memory.store.clock() - last > 2 * settings.backup_hours * 3600
    return (
        Verdict.NOTE if is_overdue else Verdict.OK,
        f"the last was made at {moment(last):%Y-%m-%d %H:%M} UTC",
    )
