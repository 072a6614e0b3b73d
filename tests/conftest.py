import asyncio
import gc
import os
import shutil

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from memory_plugin import Memory, Settings
from memory_plugin.testing import FakeEmbedder
from tests.support.scenes import outgrow
from tests.support.stores import empty_store

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the imports made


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


@pytest.fixture(scope="session")
def migrated_folder(tmp_path_factory):
    async def build(folder):
        async with Memory(Settings(data_dir=folder, _env_file=None), background=False):
            return folder

    return asyncio.run(build(tmp_path_factory.mktemp("migrated") / "data"))


@pytest.fixture
async def memory(settings, migrated_folder, request):
    """With a fake embedder, unless the test is marked `meaning`."""
    embedder = None if request.node.get_closest_marker("meaning") else FakeEmbedder()
    if not (settings.database_url or settings.encryption_key or settings.data_dir.exists()):
        shutil.copytree(migrated_folder, settings.data_dir)  # faster than migrating a new store
    async with Memory(settings, embedder=embedder) as memory:
        yield memory


@pytest.fixture
def embedded(tmp_path):
    """Settings for SQLite and embedded Chroma, whatever servers there are."""
    return Settings(data_dir=tmp_path / "data")


@pytest.fixture(scope="session")
def outgrown_folder(tmp_path_factory):
    async def build(folder):
        async with Memory(Settings(data_dir=folder, _env_file=None)) as memory:
            await outgrow(memory)
        return folder

    return asyncio.run(build(tmp_path_factory.mktemp("outgrown")))


@pytest.fixture
def outgrown(embedded, outgrown_folder):
    """Settings of a closed, embedded store whose one chat has a Chroma collection."""
    shutil.copytree(outgrown_folder, embedded.data_dir)
    return embedded
