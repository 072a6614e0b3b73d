import pytest

from tests.commands.world import World


@pytest.fixture
def world(memory):
    return World(memory)


@pytest.fixture(autouse=True)
def no_swallowed_faults(caplog, request):
    """Commands log a fault and go on, which must not let a test pass."""
    yield
    if "faults" not in request.fixturenames:
        assert [
            record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"
        ] == []


@pytest.fixture
def faults(caplog):
    """For tests that expect faults to be logged."""
    return caplog
