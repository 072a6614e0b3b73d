"""Claims on work, kept in the database, so that no two tasks or processes do the same piece."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

from memory_plugin.model.errors import StoreError
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.database import Database

LEASE_SECONDS = 12.0  # short, so that a killed process holds nothing up; a live one keeps renewing
_POLL_SECONDS = 0.1


@asynccontextmanager
async def claim(db: Database, name: str, *, wait: bool) -> AsyncIterator[bool]:
    """Yields whether the work is ours. With `wait` it always is, in the end."""
    holder = uuid4().hex
    renewal = None
    try:
        while not (is_ours := await db.write(state.take_lease, name, holder, LEASE_SECONDS)) and wait:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        renewal = asyncio.create_task(_renew(db, name, holder)) if is_ours else None
        yield is_ours
    finally:
        if renewal:
            renewal.cancel()
        with suppress(StoreError):  # it runs out by itself
            await db.write(state.release_lease, name, holder)


async def _renew(db: Database, name: str, holder: str) -> None:
    while True:
        await asyncio.sleep(LEASE_SECONDS / 4)
        with suppress(StoreError):
            await db.write(state.take_lease, name, holder, LEASE_SECONDS)
