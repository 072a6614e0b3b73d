"""Small values by key, and leases: the way processes agree on who does a piece of work."""

from typing import Any

from sqlalchemy import Double, cast, delete, extract, func, insert, select

from memory_plugin.storage.sql.schema import state
from memory_plugin.storage.sql.session import Transaction


def get(tx: Transaction, key: str, default: Any = None) -> Any:
    value = tx.execute(select(state.c.value).where(state.c.key == key)).scalar()
    return default if value is None else value


def put(tx: Transaction, key: str, value: Any) -> None:
    """Keep any JSON value, but never text that a person wrote. None removes the key."""
    tx.execute(delete(state).where(state.c.key == key))
    if value is not None:
        tx.execute(insert(state).values(key=key, value=value))


def take_lease(tx: Transaction, name: str, holder: str, seconds: float) -> bool:
    """Take or renew a lease, unless someone else holds it."""
    current, until = get(tx, f"lease:{name}", (holder, 0))
    now = _shared_time(tx)
    # A lease that ends later than a new one would was taken before the clock jumped back.
    if current != holder and now < until <= now + 2 * seconds:
        return False
    put(tx, f"lease:{name}", (holder, now + seconds))
    return True


def release_lease(tx: Transaction, name: str, holder: str) -> None:
    if get(tx, f"lease:{name}", (None,))[0] == holder:
        put(tx, f"lease:{name}", None)


def _shared_time(tx: Transaction) -> float:
    """The clocks of several machines differ, so the server's counts."""
    if tx.connection.dialect.name == "sqlite":
        return tx.now
    return float(tx.execute(select(cast(extract("epoch", func.clock_timestamp()), Double))).scalar_one())
