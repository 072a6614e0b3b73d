import logging

import pytest

from tests.telegram.harness import Host


@pytest.fixture
async def host(settings):
    async with Host(settings) as running:
        yield running


@pytest.fixture(autouse=True)
def no_unexpected_faults(request, caplog):
    """Faults are logged rather than raised, so a test would otherwise pass over them."""
    yield
    if "faults_expected" not in request.fixturenames:
        assert [r.getMessage() for r in caplog.get_records("call") if r.levelno >= logging.ERROR] == []


@pytest.fixture
def faults_expected():
    pass
