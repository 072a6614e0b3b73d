"""Chroma, embedded or on a server. It holds ids and vectors, never text. Every method blocks."""

import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from memory_plugin.storage.vectors import Vector

CHROMA_FOLDER = "chroma"
_SYNC_EVERY = 1000  # operations, after which Chroma writes its index out and trims its log
_INDEX = {
    "space": "ip",
    "ef_construction": 64,
    "ef_search": 96,
    "num_threads": 1,
    "sync_threshold": _SYNC_EVERY,
}
_SLICE = 64  # a query waits for the write in progress


class Chroma:
    def __init__(self, folder: Path, url: str | None, prefix: str) -> None:
        import chromadb

        options = chromadb.Settings(anonymized_telemetry=False, _env_file=None)
        self._folder, self._prefix = None if url else folder, prefix
        self._collections: dict[int, Any] = {}
        if url:
            self._client: Any = chromadb.HttpClient(
                url, ssl=urlsplit(url).scheme == "https", settings=options
            )
        else:
            folder.mkdir(mode=0o700, exist_ok=True)
            self._client = chromadb.PersistentClient(str(folder), options)

    def chats(self) -> set[int]:
        """Those that have a collection."""
        names = (collection.name for collection in self._client.list_collections())
        return {int(name.removeprefix(self._prefix)) for name in names if name.startswith(self._prefix)}

    def count(self, chat_id: int) -> int:
        return int(self._collection(chat_id).count())

    def add(self, chat_id: int, ids: Sequence[int], vectors: Vector) -> None:
        collection = self._collection(chat_id, create=True)
        for start in range(0, len(ids), _SLICE):
            collection.upsert(
                [str(each) for each in ids[start : start + _SLICE]], vectors[start : start + _SLICE]
            )

    def nearest(self, chat_id: int, vector: Vector, count: int) -> list[tuple[float, int]] | None:
        from chromadb.errors import NotFoundError

        try:
            found = self._collection(chat_id).query(vector[None], n_results=count, include=["distances"])
        except NotFoundError:  # not made yet, or made anew by another process
            self._collections.pop(chat_id, None)
            return None
        return [
            (1 - far, int(each)) for far, each in zip(found["distances"][0], found["ids"][0], strict=True)
        ]

    def remove(self, chat_id: int, ids: Sequence[int]) -> None:
        """A deleted vector's bytes stay in the index, so it is overwritten first."""
        collection = self._collection(chat_id)
        for start in range(0, len(ids), _SLICE):
            held = collection.get([str(each) for each in ids[start : start + _SLICE]], include=["embeddings"])
            if held["ids"]:
                # Random, as many equal vectors would trap the graph's searches.
                noise = np.random.default_rng().normal(scale=1e-3, size=held["embeddings"].shape)
                collection.update(held["ids"], noise.astype(np.float32))
                collection.delete(held["ids"])
        # Chroma has no call to write its index out, but deletions of absent ids count towards the next time.
        collection.delete([f"none-{number}" for number in range(_SYNC_EVERY)])

    def drop(self, chat_id: int) -> None:
        self._collections.pop(chat_id, None)
        if chat_id in self.chats():
            self._client.delete_collection(f"{self._prefix}{chat_id}")

    def scrub(self) -> None:
        """Clear what embedded Chroma leaves behind: free pages of its log, and folders of dropped collections.

        No other call may be running: this opens Chroma's file with a second copy of SQLite.
        """
        if self._folder is None:
            return
        with closing(sqlite3.connect(self._folder / "chroma.sqlite3", isolation_level=None)) as database:
            in_use = {segment for (segment,) in database.execute("SELECT id FROM segments")}
            topics = "SELECT 'persistent://default/default/' || id FROM collections"
            database.execute(f"DELETE FROM embeddings_queue WHERE topic NOT IN ({topics})")
            database.execute("VACUUM")
        for path in self._folder.iterdir():
            if path.is_dir() and path.name not in in_use:
                shutil.rmtree(path)

    def close(self) -> None:
        self._client.close()

    def _collection(self, chat_id: int, *, create: bool = False) -> Any:
        if chat_id not in self._collections:
            name, client = f"{self._prefix}{chat_id}", self._client
            self._collections[chat_id] = (
                client.get_or_create_collection(name, configuration={"hnsw": _INDEX}, embedding_function=None)
                if create
                else client.get_collection(name, embedding_function=None)
            )
        return self._collections[chat_id]
