import pytest

from tests.xmtp.harness import Bot
from xmtp_memory.testing import LoopbackXmtp


@pytest.fixture
async def network():
    async with LoopbackXmtp(patience=30) as network:
        yield network


@pytest.fixture
def bot(network, memory):
    return Bot(network, memory)


@pytest.fixture
async def scene(bot):
    """The bot running, with Ann (the founder) and Bob in a group."""
    async with bot.running():
        ann, bob = await bot.network.person("Ann"), await bot.network.person("Bob")
        yield ann, bob, await bot.network.group("Club", ann, bob)
