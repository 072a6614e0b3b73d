"""Where text and vectors lie, so that erasing them leaves no copy.

SQLite zeroes a row that it deletes, but not the stale copies that it left in a page's free space when it
moved that row about. Rows of this table never move: they are appended, and erased by writing as many
zeros over them in place. `compact` gives the space back.
"""

from array import array
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, func, insert, select, union_all, update

from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.engines import LONG_STATEMENT, silence_timeout
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import contents, items
from memory_plugin.storage.sql.session import Transaction

_APPEND = Prepared(insert(contents).inline())
_CHOSEN = among(contents.c.id, "ids")
_DELETE = Prepared(delete(contents).where(_CHOSEN))
_OVERWRITE = Prepared(
    update(contents)
    .where(_CHOSEN)
    .values({column: func.zeroblob(func.length(column)) for column in (contents.c.data, contents.c.terms)})
)
_IN_USE = union_all(select(items.c.content_id), select(items.c.vector_id).where(items.c.vector_id > 0))
COMPACTING = "compacting"


def pack_terms(terms: Iterable[int]) -> bytes:
    return array("i", terms).tobytes()


def unpack_terms(packed: bytes) -> Sequence[int]:
    return array("i", packed)


def append(tx: Transaction, rows: Iterable[tuple[bytes, bytes]]) -> list[int]:
    """Store pairs of data and packed terms, and return their ids."""
    values = [{"id": tx.new_id(), "data": data, "terms": terms} for data, terms in rows]
    tx.run_many(_APPEND, values)
    return list(range(tx.last_id - len(values) + 1, tx.last_id + 1))


def erase(tx: Transaction, ids: Iterable[int | None]) -> None:
    in_place = tx.connection.dialect.name == "sqlite"
    tx.run(_OVERWRITE if in_place else _DELETE, ids=listed(each for each in ids if each))


def is_wasteful(tx: Transaction) -> bool:
    rows, used = (
        tx.execute(select(func.count()).select_from(each)).scalar_one()
        for each in (contents, _IN_USE.subquery())
    )
    return bool(rows - used > max(used / 2, 10_000))


def drop_erased(tx: Transaction) -> None:
    """Delete the zeroed rows. That moves the others, so `compact` must follow, even after a crash."""
    tx.execute(delete(contents).where(contents.c.id.not_in(_IN_USE)))
    state.put(tx, COMPACTING, True)


def compact(connection: Connection) -> None:
    with silence_timeout.set(LONG_STATEMENT):
        connection.exec_driver_sql("VACUUM")
