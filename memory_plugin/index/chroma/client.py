"""Chroma: on a server, in a folder or in RAM. It holds ids and vectors, never text. Every method blocks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from memory_plugin.model.errors import SettingsError
from memory_plugin.providers.vectors import Vector

_SYNC_EVERY = 1000  # operations, after which Chroma writes its index out and trims its log
_INDEX = {
    "space": "cosine",  # with any other, Chroma writes uninitialised memory to its file of lengths
    "ef_construction": 64,
    "ef_search": 96,
    "num_threads": 1,
    "sync_threshold": _SYNC_EVERY,
}
_FIRST_SLOTS = 100  # of a new index; on disk they too hold uninitialised memory, and so perhaps text
_SLICE = 250  # vectors in a call, each of which costs as much as 40 of them
_SERVER_TIMEOUT = 10  # seconds
_MAX_IN_RAM = 100_000  # collections


class Chroma:
    def __init__(self, place: str | Path | None, prefix: str) -> None:
        self._system, self._api = _start(place)
        self._prefix = prefix
        self._collections: dict[int, Any] = {}
        self._used: set[int] = set()

    def chats(self) -> set[int]:
        """Those that have a collection."""
        return self.chats_of({collection.name for collection in self._api.list_collections()})

    def chats_of(self, names: set[str]) -> set[int]:
        return {int(name.removeprefix(self._prefix)) for name in names if name.startswith(self._prefix)}

    def has_all(self) -> bool:
        """Whether every collection that was used is still there."""
        return set(self._used) <= self.chats()

    def count(self, chat_id: int) -> int:
        return int(self._collection(chat_id).count())

    def add(self, chat_id: int, ids: Sequence[int], vectors: Vector) -> None:
        collection = self._collection(chat_id, create=True)
        is_new = not collection.count()
        for start in range(0, len(ids), _SLICE):
            collection.upsert(
                [str(each) for each in ids[start : start + _SLICE]], vectors[start : start + _SLICE]
            )
        if is_new:  # until it is first written out, Chroma makes an index's files anew at every start
            if spare := [str(-slot) for slot in range(len(ids), _FIRST_SLOTS)]:
                collection.upsert(spare, _noise((len(spare), vectors.shape[1])))
                collection.delete(spare)
            _write_out(collection)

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
                collection.update(held["ids"], _noise(held["embeddings"].shape))
                collection.delete(held["ids"])
        _write_out(collection)

    def drop(self, chat_ids: set[int]) -> None:
        for chat_id in chat_ids & self.chats():
            self._api.delete_collection(f"{self._prefix}{chat_id}")
            self._collections.pop(chat_id, None)
            self._used.discard(chat_id)

    def close(self) -> None:
        self._system.stop()

    def _collection(self, chat_id: int, *, create: bool = False) -> Any:
        from chromadb import Collection

        if (collection := self._collections.get(chat_id)) is None:
            name = f"{self._prefix}{chat_id}"
            model = (
                self._api.get_or_create_collection(name, configuration={"hnsw": dict(_INDEX)})
                if create
                else self._api.get_collection(name)
            )
            collection = self._collections[chat_id] = Collection(self._api, model, embedding_function=None)
            self._used.add(chat_id)
        return collection


def _start(place: str | Path | None) -> tuple[Any, Any]:
    """A system of our own. Chroma's clients share theirs, keep one that failed, and wait for a server for ever."""
    try:
        from chromadb.api import ServerAPI
        from chromadb.config import Settings, System
    except ValidationError as error:
        names = ", ".join(str(fault["loc"][0]).upper() for fault in error.errors())
        raise SettingsError(f"chromadb takes the variable {names} for its own; rename it") from None

    options: dict[str, Any] = {}
    if isinstance(place, str):
        options = {
            "chroma_api_impl": "chromadb.api.fastapi.FastAPI",
            "chroma_server_host": place,
            "chroma_server_http_port": 0,  # it must be set, though a whole address overrides it
        }
    elif place:
        options = {"is_persistent": True, "persist_directory": str(place)}
    # `model_construct` reads neither the environment nor `.env`.
    system = System(Settings.model_construct(anonymized_telemetry=False, **options))
    api = system.instance(ServerAPI)
    if isinstance(place, str):
        api._session.timeout = _SERVER_TIMEOUT
    elif place is None:
        api.hnsw_cache_size = _MAX_IN_RAM  # an index that left the cache could not be read back
    system.start()
    return system, api


def _noise(shape: tuple[int, ...]) -> Vector:
    """Random, as many equal vectors would trap the graph's searches."""
    return np.random.default_rng().standard_normal(shape, np.float32)


def _write_out(collection: Any) -> None:
    """Chroma has no call for this, but deletions of absent ids count towards the next time."""
    collection.delete([f"none-{number}" for number in range(_SYNC_EVERY)])
