"""Checks the store, the embedder, the model, the backlog and the backups."""

from collections.abc import AsyncIterator, Awaitable, Callable

from memory_plugin.history import backups
from memory_plugin.memory import Memory
from memory_plugin.model.errors import MemoryPluginError
from memory_plugin.model.overview import Finding, Verdict
from memory_plugin.model.settings import Settings
from memory_plugin.storage.maintenance import checking
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql import state


async def examine(memory: Memory) -> AsyncIterator[Finding]:
    """It makes one small call to the model, and a store where there is none."""
    yield (store := await _checked("store", _store, memory))
    yield await _checked("embedder", _embedder, memory)
    if store.result is not Verdict.FAILED:
        for name, check in (("model", _model), ("backlog", _backlog), ("backups", _backups)):
            yield await _checked(name, check, memory)


async def _checked(
    name: str, check: Callable[[Memory], Awaitable[tuple[Verdict, str]]], memory: Memory
) -> Finding:
    try:
        return Finding(name, *await check(memory))
    except MemoryPluginError as error:
        return Finding(name, Verdict.FAILED, str(error))


async def _store(memory: Memory) -> tuple[Verdict, str]:
    if not (memory.settings.database_url or memory.settings.data_dir.exists()):
        await memory.open()
        return Verdict.NOTE, f"There was none, so one was made {_whereabouts(memory.settings)}."
    if not await memory.store.db.read(checking.is_intact):
        return Verdict.FAILED, "It is damaged. Put a backup in its place with `memory-plugin restore`."
    if damaged := list(memory.settings.data_dir.glob("*.damaged-*")):
        return Verdict.NOTE, f"Intact. Delete {damaged[0]} when you can: no erasure reaches it."
    return Verdict.OK, f"intact, {_whereabouts(memory.settings)}"


def _whereabouts(settings: Settings) -> str:
    if settings.database_url:
        return "in PostgreSQL"
    return f"in {settings.data_dir}, {'encrypted' if settings.encryption_key else 'not encrypted'}"


async def _embedder(memory: Memory) -> tuple[Verdict, str]:
    embeddings = memory.store.embeddings
    return (
        Verdict.OK,
        f"{embeddings.name}, {(await embeddings.embed(['The train leaves at nine.'])).shape[1]} dimensions",
    )


async def _model(memory: Memory) -> tuple[Verdict, str]:
    if not memory.learning.has_model:
        return Verdict.NOTE, "None is set (MEMORY_LLM_MODEL). Recall works; nothing is learnt."
    await memory.learning.check_model()
    return Verdict.OK, f"{memory.learning.model_name} answers"


async def _backlog(memory: Memory) -> tuple[Verdict, str]:
    stats = await memory.stats()
    waiting = (
        f"{stats.unembedded:,} to embed, {stats.pending:,} to learn from, "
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
