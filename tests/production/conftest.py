import asyncio
import shutil

import pytest

from memory_plugin import Memory, Settings
from tests.production.scenes import outgrow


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
