"""Waiting for vectors, with a progress bar."""

from typing import TYPE_CHECKING

from memory_plugin.cli.shell import Shell

if TYPE_CHECKING:
    from memory_plugin.memory import Memory


async def embed_backlog(shell: Shell, memory: Memory) -> None:
    """Make the missing vectors, unless a running bot does. Either way an interruption loses nothing."""
    from memory_plugin.index import indexer
    from memory_plugin.intake import indexing

    store, done = memory.store, 0
    if not (total := (await store.db.read(indexer.backlog))["embedding"]):
        return
    with shell.out.progress("Making vectors") as show:
        while leads := await store.leadership.take():
            if not (count := await indexing.index_batch(store)):
                break
            show(done := done + count, total)
    if not leads:
        shell.out.note("The running bot makes the vectors. Until then these texts are found by their words.")
    elif store.embeddings.fault:
        shell.out.note(
            "With no embedder, these texts are found by their words alone. See `memory-plugin doctor`."
        )
    else:
        with shell.out.progress("Indexing in Chroma"):
            await store.chroma.catch_up()
