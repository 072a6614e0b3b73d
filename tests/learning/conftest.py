import pytest

from tests.learning.scene import Scene
from tests.support.model_server import ModelServer


@pytest.fixture
async def scene(settings):
    async with ModelServer() as server:
        yield (scene := Scene(server, settings))
        await scene.close()
