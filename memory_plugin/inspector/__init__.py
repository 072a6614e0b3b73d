"""A web inspector for the bot's owner, on loopback. It needs the extra [server]."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from memory_plugin import server
from memory_plugin.inspector.pages import create_app
from memory_plugin.inspector.sign_in import SignIn
from memory_plugin.memory import Memory

__all__ = ["serve"]


@asynccontextmanager
async def serve(memory: Memory, *, port: int = 0) -> AsyncIterator[str]:
    """Answer on the running event loop until the block ends. Gives the link that signs the owner in."""
    token = secrets.token_urlsafe()
    async with server.serve(SignIn(create_app(memory), token), port=port) as address:
        yield f"{address}/?token={token}"
