"""What reads need of each active chat, in RAM under one cap, brought up to date at every read."""

import threading
from typing import Any, NamedTuple

from cachetools import LRUCache

from memory_plugin.index.binary_index import BinaryIndex
from memory_plugin.index.columns import ItemColumns
from memory_plugin.model.items import Chat
from memory_plugin.model.limits import WORKING_SIZE
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import stored_vectors
from memory_plugin.storage.sql.session import Transaction


class _Cached[T: (ItemColumns, BinaryIndex)](NamedTuple):
    value: T
    version: int  # of its chats


class WorkingMemory:
    """Entries are kept by grant, so none holds an item that one of its readers may not see."""

    def __init__(self, cap_bytes: int) -> None:
        self._cache = LRUCache[tuple[type, Grant], _Cached[Any]](cap_bytes, lambda each: each.value.weight)
        self._lock = threading.Lock()

    def columns(self, tx: Transaction, grant: Grant, chats: list[Chat]) -> ItemColumns:
        """The grant's newest items."""
        version, shrunk = max(chat.version for chat in chats), max(chat.shrunk for chat in chats)
        cached = self._get(ItemColumns, grant)
        if cached is None or cached.version < shrunk or cached.value.first_expiry <= tx.now:
            return self._put(grant, ItemColumns.of(stored_vectors.newest(tx, grant)), version)
        if cached.version >= version:
            return cached.value
        return self._put(grant, _refreshed(tx, grant, cached), version)

    def binary_index(self, tx: Transaction, grant: Grant, width: int) -> BinaryIndex:
        """Of all the grant's vectors."""
        version = max(
            (version for version, _ in stored_vectors.versions(tx, grant.chats).values()), default=0
        )
        cached = self._get(BinaryIndex, grant)
        if cached is None or len(cached.value.centre) != width:
            index, seen = BinaryIndex.empty(width), None
        elif cached.version < version:
            index, seen = cached
        else:
            return cached.value
        return self._put(grant, index.extended(stored_vectors.pages(tx, grant, seen)), version)

    def drop_outdated(self, tx: Transaction) -> None:
        """Let go of every entry that has lost an item, so that erased text does not wait in RAM for a read."""
        with self._lock:
            held = {key: each.version for key, each in self._cache.items()}
        versions = stored_vectors.versions(tx, {chat for _, grant in held for chat in grant.chats})
        with self._lock:
            for key, version in held.items():
                if any(chat not in versions or versions[chat][1] > version for chat in key[1].chats):
                    self._cache.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._cache.clear()

    @property
    def bytes_held(self) -> int:
        return int(self._cache.currsize)

    def _get[T: (ItemColumns, BinaryIndex)](self, kind: type[T], grant: Grant) -> _Cached[T] | None:
        with self._lock:
            return self._cache.get((kind, grant))

    def _put[T: (ItemColumns, BinaryIndex)](self, grant: Grant, value: T, version: int) -> T:
        if value.weight <= self._cache.maxsize:
            with self._lock:
                self._cache[type(value), grant] = _Cached(value, version)
        return value


def _refreshed(tx: Transaction, grant: Grant, cached: _Cached[ItemColumns]) -> ItemColumns:
    columns = cached.value
    oldest = float(columns.number("at")[0]) if len(columns.rows) == WORKING_SIZE else -1e18
    changed = stored_vectors.changed(tx, grant, cached.version, oldest)
    if len(changed) == WORKING_SIZE:
        return ItemColumns.of(stored_vectors.newest(tx, grant))
    return columns.updated(changed, WORKING_SIZE) if changed else columns
