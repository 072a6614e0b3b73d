import pytest

from tests.learning.model_server import ModelServer
from tests.learning.scene import Scene


@pytest.fixture
async def scene(tmp_path):
    async with ModelServer() as server:
        yield (scene := Scene(server, tmp_path))
        await scene.close()
