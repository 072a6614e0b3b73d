"""Chroma: on a server or in a folder. It holds ids and vectors, never text. Every method blocks."""

from collections.abc import Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from memory_plugin.model.errors import SettingsError
from memory_plugin.providers import vectors
from memory_plugin.providers.vectors import Cosines, Vector

_SYNC_EVERY = 1000  # operations, after which Chroma writes its index out and trims its log
_INDEX = {
    "space": "cosine",  # with any other, Chroma writes uninitialised memory to its file of lengths
    # With Chroma's own values, the graph often has no path to a message on a subject of its own.
    "max_neighbors": 32,
    "ef_construction": 128,
    "ef_search": 400,
    "num_threads": 1,
    "sync_threshold": _SYNC_EVERY,
}
_FIRST_SLOTS = 100  # of a new index; on disk they too hold uninitialised memory, and so perhaps text
_SLICE = 250  # vectors in a call, each of which costs as much as 40 of them
_SERVER_TIMEOUT = 10  # seconds
_BYTES_A_COLLECTION, _BYTES_A_VECTOR = 3 << 20, 600  # measured, beside the floats


class Chroma:
    """A collection for each chat. An item's vector has its id, and those of its passages `id.number`."""

    is_open = True

    def __init__(self, place: str | Path, prefix: str) -> None:
        self._system, self._api = _start(place)
        self._prefix = prefix
        self._collections: dict[int, Any] = {}

    def chats(self) -> set[int]:
        """Those that have a collection."""
        names = (collection.name for collection in self._api.list_collections())
        return {int(name.removeprefix(self._prefix)) for name in names if name.startswith(self._prefix)}

    def is_intact(self) -> bool:
        """Whether every collection that was used is still there."""
        return set(self._collections) <= self.chats()

    def checksums(self) -> dict[str, int]:
        """A server's files are its own business."""
        return {}

    def count_items(self, chat_id: int) -> int:
        collection = self._collection(chat_id)
        return int(collection.count()) - len(collection.get(where={"item": {"$gt": 0}}, include=[])["ids"])

    def weight(self, chat_id: int) -> int:
        """About how many bytes of RAM the chat's collection takes."""
        collection = self._collection(chat_id)
        return weight_of(
            collection.count(), collection.metadata.get("width", 0) if collection.metadata else 0
        )

    def add(self, chat_id: int, blobs: Mapping[int, bytes]) -> None:
        wholes = {str(item_id): blob for item_id, blob in blobs.items()}
        passages = {
            f"{item_id}.{number}": passage
            for item_id, blob in blobs.items()
            for number, passage in enumerate(vectors.passages_of(blob))
        }
        width = vectors.width_of(blobs.values())
        collection = self._collection(chat_id, new_width=width)
        is_new = not collection.count()
        # Passages first: if this is cut short, the count of items shows it.
        for ids in batched(passages, _SLICE, strict=False):
            owners = [{"item": _item_of(each)} for each in ids]
            collection.upsert(list(ids), vectors.unpack([passages[each] for each in ids]), owners)
        for ids in batched(wholes, _SLICE, strict=False):
            collection.upsert(list(ids), vectors.unpack([wholes[each] for each in ids]))
        if is_new:  # until it is first written out, Chroma makes an index's files anew at every start
            if spare := [str(-slot) for slot in range(len(blobs), _FIRST_SLOTS)]:
                collection.upsert(spare, _noise((len(spare), width)))
                collection.delete(spare)
            _write_out(collection)

    def nearest(self, chat_id: int, vector: Vector, count: int) -> Cosines | None:
        from chromadb.errors import NotFoundError

        try:
            found = self._collection(chat_id).query(vector[None], n_results=2 * count, include=["distances"])
        except NotFoundError:  # not made yet, or made anew by another process
            if chat_id in self._collections:
                self._collections[chat_id] = None  # to be looked up again, and missed by `is_intact`
            return None
        farthest_first = zip(found["ids"][0][::-1], found["distances"][0][::-1], strict=True)
        return {_item_of(vector_id): 1 - distance for vector_id, distance in farthest_first}

    def remove(self, chat_id: int, item_ids: Sequence[int]) -> None:
        """A deleted vector's bytes stay in the index, so it is overwritten first."""
        collection = self._collection(chat_id)
        passages = collection.get(where={"item": {"$in": list(item_ids)}}, include=[])["ids"]
        for ids in batched([*passages, *map(str, item_ids)], _SLICE, strict=False):
            held = collection.get(list(ids), include=["embeddings"])
            if held["ids"]:
                collection.update(held["ids"], _noise(held["embeddings"].shape))
                collection.delete(held["ids"])
        _write_out(collection)

    def drop(self, chat_ids: set[int]) -> None:
        for chat_id in chat_ids & self.chats():
            self._api.delete_collection(f"{self._prefix}{chat_id}")
            self._collections.pop(chat_id, None)

    def close(self) -> None:
        self.is_open = False
        self._system.stop()

    def _collection(self, chat_id: int, *, new_width: int | None = None) -> Any:
        from chromadb import Collection

        if (collection := self._collections.get(chat_id)) is None:
            name = f"{self._prefix}{chat_id}"
            model = (
                self._api.get_or_create_collection(
                    name, configuration={"hnsw": dict(_INDEX)}, metadata={"width": new_width}
                )
                if new_width
                else self._api.get_collection(name)
            )
            collection = self._collections[chat_id] = Collection(self._api, model, embedding_function=None)
        return collection


def weight_of(count: int, width: int) -> int:
    return _BYTES_A_COLLECTION + count * (4 * width + _BYTES_A_VECTOR)


def _item_of(vector_id: str) -> int:
    return int(vector_id.partition(".")[0])


def _start(place: str | Path) -> tuple[Any, Any]:
    """A system of our own. Chroma's clients share theirs, keep one that failed, and wait for a server for ever."""
    try:
        from chromadb.api import ServerAPI
        from chromadb.config import Settings, System
    except ValidationError as error:
        names = ", ".join(str(fault["loc"][0]).upper() for fault in error.errors())
        raise SettingsError(f"chromadb takes the variable {names} for its own; rename it") from None

    options: dict[str, Any] = {"is_persistent": True, "persist_directory": str(place)}
    if isinstance(place, str):
        options = {
            "chroma_api_impl": "chromadb.api.fastapi.FastAPI",
            "chroma_server_host": place,
            "chroma_server_http_port": 0,  # it must be set, though a whole address overrides it
        }
    # `model_construct` reads neither the environment nor `.env`.
    system = System(Settings.model_construct(anonymized_telemetry=False, **options))
    api = system.instance(ServerAPI)
    if isinstance(place, str):
        api._session.timeout = _SERVER_TIMEOUT
    system.start()
    return system, api


def _noise(shape: tuple[int, ...]) -> Vector:
    """Random, as many equal vectors would trap the graph's searches."""
    return np.random.default_rng().standard_normal(shape, np.float32)


def _write_out(collection: Any) -> None:
    """Chroma has no call for this, but deletions of absent ids count towards the next time."""
    collection.delete([f"none-{number}" for number in range(_SYNC_EVERY)])
