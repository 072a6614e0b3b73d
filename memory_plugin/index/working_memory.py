"""The newest items of each active chat, in RAM under one cap, brought up to date at every read."""

import threading
from functools import cache
from typing import Any, NamedTuple

from cachetools import LRUCache
from sqlalchemy import Select, bindparam, select

from memory_plugin.index.binary_index import BinaryIndex
from memory_plugin.index.columns import ItemColumns
from memory_plugin.model.items import Chat
from memory_plugin.model.limits import WORKING_SIZE
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import reading
from memory_plugin.storage.reading import Shape
from memory_plugin.storage.rows import COLUMNS, WITH_CONTENTS
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import contents, items
from memory_plugin.storage.sql.session import Transaction

stored_vectors = contents.alias("vectors")
SELECT_WITH_VECTORS: Select[Any] = select(*COLUMNS, contents.c.terms, stored_vectors.c.data).select_from(
    WITH_CONTENTS.outerjoin(stored_vectors, stored_vectors.c.id == items.c.vector_id)
)
_SHRUNK = Prepared(select(*schema.chats.c["id", "shrunk"]).where(among(schema.chats.c.id, "ids")))


class _Held(NamedTuple):
    version: int
    shelf: ItemColumns
    sketch: BinaryIndex | None = None  # made at first need
    sketch_version: int = 0

    @property
    def weight(self) -> int:
        return self.shelf.weight + (self.sketch.weight if self.sketch else 0)


class WorkingMemory:
    """Shelves are kept by grant, so none holds an item that one of its readers may not see."""

    def __init__(self, cap_bytes: int) -> None:
        self._held = LRUCache[Grant, _Held](cap_bytes, getsizeof=lambda held: held.weight)
        self._lock = threading.Lock()

    def shelf(self, tx: Transaction, grant: Grant, chats: list[Chat]) -> ItemColumns:
        version, shrunk = max(chat.version for chat in chats), max(chat.shrunk for chat in chats)
        with self._lock:
            held = self._held.get(grant)
        if held is None or held.version < shrunk or held.shelf.first_expiry <= tx.now:
            shelf = _load(tx, grant)
        elif held.version < version:
            shelf = _refreshed(tx, grant, held)
        else:
            return held.shelf
        self._hold(grant, held._replace(version=version, shelf=shelf) if held else _Held(version, shelf))
        return shelf

    def sketch(self, tx: Transaction, grant: Grant, version: int, width: int) -> BinaryIndex:
        """Of all the grant's vectors, up to `version` of its chats at least. Ask for its shelf first."""
        with self._lock:
            held = self._held.get(grant)
        if held is None or held.sketch is None or len(held.sketch.centre) != width:
            sketch = BinaryIndex.load(tx, grant, width)
        elif held.sketch_version < version:
            sketch = held.sketch.refreshed(tx, grant, held.sketch_version)
        else:
            return held.sketch
        if held:
            self._hold(grant, held._replace(sketch=sketch, sketch_version=version))
        return sketch

    def has_sketch(self, grant: Grant) -> bool:
        with self._lock:
            held = self._held.get(grant)
        return held is not None and held.sketch is not None

    def drop_outdated(self, tx: Transaction) -> None:
        """Let go of every shelf that has lost an item, so that erased text does not wait in RAM for a read."""
        with self._lock:
            held = {grant: each.sketch_version or each.version for grant, each in self._held.items()}
        shrunk = dict(tx.rows(_SHRUNK, ids=listed({chat for grant in held for chat in grant.chats})))
        with self._lock:
            for grant, version in held.items():
                if any(shrunk.get(chat, version + 1) > version for chat in grant.chats):
                    self._held.pop(grant, None)

    def clear(self) -> None:
        with self._lock:
            self._held.clear()

    @property
    def bytes_held(self) -> int:
        return int(self._held.currsize)

    def _hold(self, grant: Grant, held: _Held) -> None:
        with self._lock:
            if held.weight <= self._held.maxsize:
                self._held[grant] = held


def _load(tx: Transaction, grant: Grant) -> ItemColumns:
    return ItemColumns.of(tx.rows(_newest(Shape.of(grant)), **reading.values(tx, grant)))


def _refreshed(tx: Transaction, grant: Grant, held: _Held) -> ItemColumns:
    oldest = held.shelf.number("at")[0] if len(held.shelf.rows) == WORKING_SIZE else -1e18
    changed = tx.rows(
        _changed(Shape.of(grant)), seen=held.version, oldest=float(oldest), **reading.values(tx, grant)
    )
    if len(changed) == WORKING_SIZE:
        return _load(tx, grant)
    return held.shelf.updated(changed, WORKING_SIZE) if changed else held.shelf


@cache
def _newest(shape: Shape) -> Prepared:
    query = SELECT_WITH_VECTORS.where(shape.condition(), *shape.index_hint())
    # `+ 0` keeps the planner from walking a whole chat by time, where few of its items are granted.
    at = items.c.at + 0 if shape.subject and not shape.quotes_shared else items.c.at
    return Prepared(query.order_by(at.desc(), items.c.id.desc()).limit(WORKING_SIZE))


@cache
def _changed(shape: Shape) -> Prepared:
    fresh = items.c.version > bindparam("seen"), items.c.at + 0 >= bindparam("oldest")
    return Prepared(SELECT_WITH_VECTORS.where(shape.condition(), *fresh).limit(WORKING_SIZE))
