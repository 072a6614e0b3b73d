import os

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from memory_plugin import Memory
from tests.stores import empty_store

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_outside_settings(tmp_path, monkeypatch):
    """Keep a developer's own `.env`, `memory.toml` and variables out of the tests."""
    monkeypatch.chdir(tmp_path)
    for name in os.environ.copy():
        if name.startswith("MEMORY_") or name == "BOT_TOKEN":
            monkeypatch.delenv(name)


@pytest.fixture
def settings(tmp_path):
    with empty_store(tmp_path / "data") as settings:
        yield settings


@pytest.fixture
async def memory(settings):
    async with Memory(settings) as memory:
        yield memory
