"""A PostgreSQL server that keeps its connections and answers nothing."""

import asyncio

import pytest
from pydantic import SecretStr
from sqlalchemy import make_url

from memory_plugin import Memory, StoreError
from memory_plugin.testing import FakeEmbedder
from tests.support.people import ann, found
from tests.support.stores import needs_servers


@needs_servers
@pytest.mark.slow
async def test_a_frozen_server_hangs_neither_an_erasure_nor_closing(settings):
    url, thawed = make_url(settings.database_url.get_secret_value()), asyncio.Event()

    async def pass_on(source, target):
        while data := await source.read(65536):
            await thawed.wait()
            target.write(data)
        target.close()

    async def relay(from_bot, to_bot):
        from_server, to_server = await asyncio.open_connection(url.host, url.port)
        await asyncio.gather(
            pass_on(from_bot, to_server), pass_on(from_server, to_bot), return_exceptions=True
        )

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        address = url.set(port=proxy.sockets[0].getsockname()[1]).render_as_string(hide_password=False)
        memory = Memory(
            settings.model_copy(update={"database_url": SecretStr(address)}), embedder=FakeEmbedder()
        )
        thawed.set()
        await memory.record(ann, "zebra")
        thawed.clear()
        async with asyncio.timeout(90):
            with pytest.raises(StoreError, match="cannot be reached"):
                await memory.forget(ann)
            await memory.close()
        thawed.set()
        async with memory:
            assert await found(memory, ann, "zebra") == ["zebra"]
        proxy.close_clients()
