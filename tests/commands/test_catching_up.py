from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from memory_plugin import Memory
from memory_plugin.testing.embedder import FakeEmbedder
from tests.commands.world import ADMIN, ANN, ANN_DM, BOB, GROUP, World

NOW = datetime(2025, 3, 12, 15, 30, tzinfo=UTC)  # a Wednesday


@pytest.fixture
async def memory(settings):
    async with Memory(settings, embedder=FakeEmbedder(), clock=NOW.timestamp) as memory:
        yield memory


@pytest.mark.parametrize("has_buttons", [True, False])
async def test_a_digest_tells_what_was_said_since_they_spoke_by_topic(memory, has_buttons):
    world = World(memory, has_buttons=has_buttons)
    said = [
        (BOB, None, "The old greenhouse was finally pulled down this morning"),
        (ANN, None, "I am off on holiday, see you all soon"),
        (BOB, "7", "The plant sale has moved to Saturday, behind the old library"),
        (ADMIN, "9", "Membership fees are due by the end of the month, twenty euros each"),
    ]
    for number, (who, topic, text) in enumerate(said):
        sent_at = NOW - timedelta(hours=9 - number)
        await memory.record(replace(who, thread_id=topic), text, message_id=str(number), sent_at=sent_at)
    await memory.flush()
    assert "privately" in (await world.say(ANN, "/memory digest")).text
    text = world.last(ANN_DM).text
    assert "greenhouse" not in text
    assert "plant sale" in text.split("Topic “7”:")[1].split("\n\n")[0]
    assert "fees" in text.split("Topic “9”:")[1].split("\n\n")[0]
    assert (f"https://chat.example/{GROUP}/2" in text) is has_buttons


@pytest.mark.parametrize(
    ("typed", "since"),
    [
        ("2h", "2025-03-12 14:30"),
        ("90 min", "2025-03-12 15:00"),
        ("3d", "2025-03-09 16:30"),
        ("3 days", "2025-03-09 16:30"),
        ("1w", "2025-03-05 16:30"),
        ("today", "2025-03-12 00:00"),
        ("Yesterday", "2025-03-11 00:00"),
        ("monday", "2025-03-10 00:00"),
        ("9:00", "2025-03-12 09:00"),
        ("2025-03-01", "2025-03-01 00:00"),
        ("вчера", "2025-03-11 00:00"),
        ("2 часа", "2025-03-12 14:30"),
        ("3 días", "2025-03-09 16:30"),
    ],
)
async def test_a_digest_starts_at_the_time_given_in_the_chats_zone(world, typed, since):
    await world.say(ADMIN, "/memory timezone Europe/Berlin")
    await world.say(ANN, f"/memory digest {typed}")
    assert f"since {since} Europe/Berlin" in world.last(ANN_DM).text


@pytest.mark.parametrize("typed", ["3", "tomorrow", "about taxes", "@bob", "9" * 30 + " days", "2h " * 100])
async def test_a_digest_refuses_what_is_no_past_time(world, typed):
    assert "Give a past time" in (await world.say(ANN, f"/memory digest {typed}")).text


async def test_who_names_people_with_their_evidence(world):
    await world.say(BOB, "I am an accountant and I file taxes for small firms", message_id="5")
    await world.memory.flush()
    await world.say(ANN, "/memory who taxes")
    text = world.last(ANN_DM).text
    assert "• Bob (@bob_u)\n    “I am an accountant" in text and f"/{GROUP}/5" in text
    assert "Nobody here" in (await world.say(ANN_DM, "/memory who taxes")).text
    assert "Name the subject" in (await world.say(ANN, "/memory who")).text
