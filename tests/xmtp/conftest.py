import pytest

from tests.xmtp.harness import Bot
from xmtp_memory.testing import LoopbackXmtp


@pytest.fixture
async def network():
    async with LoopbackXmtp(timeout=30) as network:
        yield network


@pytest.fixture
def bot(network, memory):
    return Bot(network, memory)


@pytest.fixture
async def ann(bot):
    """Someone to talk to the running bot."""
    async with bot.running():
        yield await bot.network.person("Ann")


@pytest.fixture
async def scene(network, ann):
    """Ann, Bob, and the group that Ann founded with him and the bot."""
    bob = await network.person("Bob")
    return ann, bob, await network.group("Club", ann, bob)
