"""One connection and its transactions. All of this blocks, and runs on the connection's own thread."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, CursorResult, Engine, Executable, bindparam, select, update
from sqlalchemy.exc import DBAPIError

from memory_plugin.model.settings import Settings
from memory_plugin.storage.sql import engines
from memory_plugin.storage.sql.prepared import Prepared
from memory_plugin.storage.sql.schema import ticks

LOCK_TIMEOUT = 20  # seconds to wait for a lock, or for a server that restarts
_BEGIN_TIMEOUT = 5  # a server that is alive answers BEGIN at once
_RECONNECT_PAUSE = 0.1
_ADVANCE = Prepared(update(ticks).values(tick=ticks.c.tick + 1).returning(ticks.c.tick, ticks.c.last_id))
_LAST_TICK = select(ticks.c.tick).with_for_update()
_KEEP_LAST_ID = Prepared(update(ticks).values(last_id=bindparam("taken")))


class Transaction:
    """A consistent view of the store and, when writing, the sole right to change it."""

    def __init__(self, connection: Connection, cursor: Any, now: float) -> None:
        self.connection = connection
        self.now = now
        self.tick = 0  # a write's number, above that of every write before it
        self.last_id = 0
        self._cursor = cursor

    def execute(self, statement: Executable, parameters: Any = None) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, parameters)

    def rows(self, query: Prepared, /, **values: Any) -> list[Any]:
        rows: list[Any] = self._cursor.execute(*query.bind(self.connection.dialect, values)).fetchall()
        return rows

    def pages(self, query: Prepared, size: int, /, **values: Any) -> Iterator[list[Any]]:
        """Rows a page at a time. Run no other prepared statement until the last."""
        self.run(query, **values)
        while page := self._cursor.fetchmany(size):
            yield page

    def run(self, statement: Prepared, /, **values: Any) -> None:
        self._cursor.execute(*statement.bind(self.connection.dialect, values))

    def run_many(self, statement: Prepared, rows: Sequence[Mapping[str, Any]]) -> None:
        if bound := [statement.bind(self.connection.dialect, row) for row in rows]:
            self._cursor.executemany(bound[0][0], [parameters for _, parameters in bound])

    def new_id(self) -> int:
        self.last_id += 1
        return self.last_id


class Session:
    """Connects when first needed, and again after the server has gone away."""

    def __init__(self, engine: Engine, settings: Settings, clock: Callable[[], float]) -> None:
        self._engine, self._settings, self._clock = engine, settings, clock
        self._driver_error: type[Exception] = engine.dialect.loaded_dbapi.Error
        self._begin_read, self._begin_write = engines.BEGIN_STATEMENTS[engine.name]
        self._connection: Connection | None = None
        self._cursor: Any = None
        self._has_connected = False
        self.deadline = math.inf

    def read[T](self, work: Callable[[Transaction], T]) -> T:
        with self._faults_explained(), self.transaction(writing=False) as tx:
            return work(tx)

    def write[T](self, work: Callable[[Transaction], T]) -> T:
        """`work` runs a second time if PostgreSQL went away and surely did not commit the first."""
        with self._faults_explained():
            tx, is_in_doubt = None, False
            try:
                with self.transaction(writing=True) as tx:
                    result, is_in_doubt = _write(tx, work), True
                return result
            except (self._driver_error, DBAPIError) as error:
                if tx is None or not engines.is_cut_off(getattr(error, "orig", error)):
                    raise
                self.close()
                with self.transaction(writing=True) as again:
                    if is_in_doubt and again.execute(_LAST_TICK).scalar_one() >= tx.tick:
                        raise
                    return _write(again, work)

    def bare[T](self, work: Callable[[Connection], T]) -> T:
        """For what cannot run inside a transaction, such as a checkpoint."""
        with self._faults_explained():
            return self._with_retries(lambda: work(self._connection or self._connect()), writing=True)

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[Transaction]:
        begin = self._begin_write if writing else self._begin_read
        connection = self._with_retries(lambda: self._begin(begin), writing=writing)
        try:
            yield Transaction(connection, self._cursor, self._clock())
            self._cursor.execute("COMMIT")
        except BaseException:
            with suppress(self._driver_error):  # a full disk or a lost server has rolled back already
                self._cursor.execute("ROLLBACK")
            raise

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.invalidate()
            connection.close()

    def _connect(self) -> Connection:
        self._connection = self._engine.connect()
        self._cursor = self._connection.connection.cursor()
        self._has_connected = True
        return self._connection

    def _begin(self, statement: str) -> Connection:
        connection = self._connection or self._connect()
        with engines.silence_timeout.set(_BEGIN_TIMEOUT):
            self._cursor.execute(statement)
        return connection

    def _with_retries[T](self, attempt: Callable[[], T], *, writing: bool) -> T:
        """A write waits for a server that has gone away; a read, which a reply waits for, does not."""
        began, may_be_stale = time.monotonic(), self._connection is not None
        while True:
            try:
                return attempt()
            except (self._driver_error, DBAPIError) as error:
                has_time = time.monotonic() < min(began + LOCK_TIMEOUT, self.deadline)
                if engines.is_busy(getattr(error, "orig", error)):
                    if not has_time:
                        raise
                elif may_be_stale:
                    may_be_stale = False
                    self.close()
                elif writing and has_time and self._awaits_server():
                    time.sleep(_RECONNECT_PAUSE)
                else:
                    raise

    def _awaits_server(self) -> bool:
        return self._engine.name == "postgresql" and self._has_connected and self._connection is None

    @contextmanager
    def _faults_explained(self) -> Iterator[None]:
        try:
            yield
        except (self._driver_error, DBAPIError) as error:
            self.close()
            raise engines.explain(getattr(error, "orig", error), self._settings) from None


def own_session(settings: Settings) -> closing[Session]:
    """For a command that works on a store from one thread."""
    return closing(Session(engines.open_engine(settings), settings, time.time))


def last_id(tx: Transaction) -> int:
    """For a read; a write has `tx.last_id`."""
    return int(tx.execute(select(ticks.c.last_id)).scalar_one())


def _write[T](tx: Transaction, work: Callable[[Transaction], T]) -> T:
    ((tx.tick, tx.last_id),) = tx.rows(_ADVANCE)
    taken = tx.last_id
    result = work(tx)
    if tx.last_id != taken:
        tx.run(_KEEP_LAST_ID, taken=tx.last_id)
    return result
