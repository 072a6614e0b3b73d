"""What the language model has cost each agent, and the daily cap that all agents and processes share."""

import logging
from typing import Any

from memory_plugin.model.limits import DAY
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction

_NOTHING = {"calls": 0, "tokens": 0, "cost": 0.0, "faults": 0, "dropped": 0, "last_fault": None}

log = logging.getLogger(__name__)


def totals(tx: Transaction, agent: str) -> dict[str, Any]:
    return _NOTHING | dict(state.get(tx, f"model:{agent}", {}))


def calls_today(tx: Transaction) -> int:
    day, calls = state.get(tx, "model-day", (None, 0))
    return int(calls) if day == tx.now // DAY else 0


def take_call(tx: Transaction, agent: str, cap: int) -> bool:
    """Count a call before it is made, unless that would pass the cap of this day (UTC)."""
    if (calls := calls_today(tx) + 1) > cap:
        return False
    state.put(tx, "model-day", (tx.now // DAY, calls))
    add(tx, agent, calls=1)
    if calls == cap:
        log.warning("Today's %d model calls (llm_daily_calls) are spent. Learning goes on tomorrow.", cap)
    return True


def add(tx: Transaction, agent: str, /, **amounts: float) -> None:
    before = totals(tx, agent)
    state.put(
        tx, f"model:{agent}", before | {name: before[name] + amount for name, amount in amounts.items()}
    )


def add_fault(tx: Transaction, agent: str, cause: str) -> None:
    state.put(
        tx,
        f"model:{agent}",
        totals(tx, agent) | {"last_fault": f"{moment(tx.now):%Y-%m-%d %H:%M} UTC: {cause}"},
    )
    add(tx, agent, faults=1)
