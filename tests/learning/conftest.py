import pytest

from memory_plugin.testing.model import ScriptedModel
from tests.learning.scene import Scene
from tests.support.model_server import ModelServer


@pytest.fixture
async def scene(settings, request):
    """With a model object, and a fake embedder unless the test is marked `meaning`."""
    yield (scene := Scene(ScriptedModel(), settings, meaning=request.node.get_closest_marker("meaning")))
    await scene.aclose()


@pytest.fixture
async def served(settings):
    """The same with a model behind litellm."""
    async with ModelServer() as server:
        yield (scene := Scene(server, settings))
        await scene.aclose()
