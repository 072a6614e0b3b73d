import pytest

from bot_example import xmtp_demo, xmtp_tour
from memory_plugin import SettingsError


@pytest.fixture(autouse=True)
def no_real_network(monkeypatch):
    for name in xmtp_demo.Environment.model_fields:
        monkeypatch.delenv(f"XMTP_{name.upper()}", raising=False)


async def test_the_tour_plays_without_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(xmtp_tour, "_TIMER_SECONDS", 0.5)
    await xmtp_demo.main()

    answers = [line for line in capsys.readouterr().out.splitlines() if line.startswith("[Hiking Club] Bot:")]
    assert "old mill" in answers[0] and "old mill" in answers[-1]
    assert sum("March" in line for line in answers) == 1
    assert not any("telescope" in line for line in answers)


def test_a_wallet_key_alone_joins_no_network(monkeypatch):
    monkeypatch.setenv("XMTP_WALLET_KEY", "11" * 32)
    with pytest.raises(SettingsError, match="set XMTP_ENV"):
        xmtp_demo.Environment().options()
