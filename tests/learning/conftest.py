import pytest

from tests.learning.model_server import ModelServer
from tests.learning.scene import Scene


@pytest.fixture
async def scene(settings):
    async with ModelServer() as server:
        yield (scene := Scene(server, settings))
        await scene.close()
