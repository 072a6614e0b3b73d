"""Makes an agent whose database is encrypted, and keeps it running."""

import asyncio
import hmac
import logging
import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xmtp import ClientOptions
from xmtp.errors import DatabaseOpenError
from xmtp_agent import Agent, create_signer, create_user
from xmtp_bindings.xmtpv3 import FfiError

from memory_plugin import MemoryPluginError, SettingsError

logger = logging.getLogger("xmtp_memory")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0  # seconds


async def create_agent(wallet_key: str, options: ClientOptions, folder: Path | str = "xmtp-data") -> Agent:
    """An agent on the network that `options` name, with its database in `folder` unless they name a path.

    Without a `db_encryption_key` the SDK would keep messages in plain text, so one is derived from the wallet's.
    """
    try:
        wallet = create_user(wallet_key.strip().lower())
    except ValueError:
        raise SettingsError(
            "The XMTP wallet key must be 64 hexadecimal digits, with or without 0x."
        ) from None
    database_key = hmac.digest(
        bytes.fromhex(wallet.private_key[2:]), b"memory-plugin xmtp database", "sha256"
    )
    options = replace(options, db_encryption_key=options.db_encryption_key or database_key)
    if options.db_path == "auto":
        folder = Path(folder).expanduser()  # noqa: ASYNC240 (no I/O)
        await asyncio.to_thread(folder.mkdir, mode=0o700, parents=True, exist_ok=True)
        options.db_path = str(folder / f"{options.env}-{wallet.address.lower()}.db3")
    try:
        return await Agent.create(create_signer(wallet), options)
    except (DatabaseOpenError, FfiError) as error:
        if isinstance(error, DatabaseOpenError) or str(error).startswith("[StorageError"):
            raise SettingsError(
                "The XMTP database cannot be opened: it was made with another db_encryption_key, or is damaged."
            ) from None
        raise MemoryPluginError(
            f"XMTP ({options.env}) cannot be reached or refused this client: {_code_of(error)}"
        ) from None


async def run_forever(agent: Agent) -> None:
    """Run until cancelled, or until `agent.stop()`. Left alone, an agent goes deaf when a stream ends."""
    stopped, pause = asyncio.Event(), _FIRST_PAUSE
    agent.on("stop", lambda _: stopped.set())
    try:
        while not stopped.is_set():
            began = time.monotonic()
            trouble = await _listen(agent)
            if time.monotonic() - began > _LONGEST_PAUSE:
                pause = _FIRST_PAUSE
            if trouble:
                logger.warning("The connection to XMTP is lost (%s); trying again in %g s.", trouble, pause)
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), pause if trouble else _LONGEST_PAUSE)
            pause = min(2 * pause, _LONGEST_PAUSE)
    finally:
        await (agent._stop_streams() if stopped.is_set() else agent.stop())


async def _listen(agent: Agent) -> str | None:
    """Returns what ended the connection, or None if the agent is being stopped."""
    try:
        await agent.start()
    except FfiError as error:
        return _code_of(error)
    streams = [stream for stream in (agent._message_stream, agent._conversation_stream) if stream]
    if agent._running:
        await asyncio.wait(streams, return_when=asyncio.FIRST_COMPLETED)
    if not agent._running:
        return None
    # Unlike `agent.stop()`, this lets a handler finish, and leaves memory open.
    if messages := agent._message_stream_handle:
        messages._end()
        await asyncio.wait(streams[:1])
    await agent._stop_streams()
    agent._running = False
    return "a stream ended"


def _code_of(error: Exception) -> str:
    """A native error starts with its code, such as [ApiError::Api]. The rest may hold anything."""
    code = re.match(r"\[([\w:]+)]", str(error))
    return code[1] if code else type(error).__name__
