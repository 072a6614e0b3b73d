import pytest

from bot_example import inspect_demo
from memory_plugin import inspector
from tests.support.looking import fake_memory


@pytest.fixture
async def demo(settings):
    async with fake_memory(settings, model=inspect_demo.scripted_model(), background=False) as memory:
        await inspect_demo.fill(memory)
        yield memory


@pytest.fixture
async def sign_in_link(demo):
    async with inspector.serve(demo) as link:
        yield link
