"""No leak and no survivor, whoever says what where."""

import asyncio
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings

from memory_plugin import Memory, PlatformIdentity
from memory_plugin.model import privacy
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import removal
from memory_plugin.storage.removal import Reach
from memory_plugin.testing import FakeEmbedder
from tests.support.model_server import ModelServer, echoing_answers, note
from tests.support.people import files_holding
from tests.support.reads import everything_read
from tests.support.stores import empty_store
from tests.support.world import Seat, World, seats, stories

WITHOUT_A_MODEL = stories(
    "say", "say", "remember", "reply", "paraphrase", "toggle_sharing", "join_late", "hide_history"
)
WITH_A_MODEL = stories("say", "say", "say", "say", "reply", "paraphrase", "join_late", "learn")


def parroting_answers():
    """A model that copies its whole prompt into everything that it writes."""

    def said(call):
        return " ".join(word for word in call.prompt.split() if "zq" in word)

    def parrot(answer):
        return lambda call: answer(call) | {"summary": said(call) or "nothing"}

    answers = echoing_answers()
    return answers | {
        **{task: parrot(answers[task]) for task in ("summary", "person_profile", "group_profile")},
        "notes": lambda call: {
            "notes": [note(line, f"{line.name}: {line.text} {said(call)}") for line in call.lines]
        },
        "patterns": lambda call: {
            "patterns": [
                {"messages": [line.number for line in call.lines], "pattern": f"collects stamps {said(call)}"}
            ]
        },
    }


@asynccontextmanager
async def world_after(story):
    async with ModelServer() as server:
        server.answers = parroting_answers()
        model = server.settings if any(action == "learn" for action, _ in story) else {}
        with tempfile.TemporaryDirectory() as folder, empty_store(Path(folder), **model) as chosen:
            now = [time.time()]
            async with Memory(
                chosen, background=False, clock=lambda: now[0], embedder=FakeEmbedder()
            ) as memory:
                world = World(memory, now)
                await world.play(story)
                await memory.flush()
                yield world


async def check_audiences(story):
    async with world_after(story) as world:
        for seat in world.readers():
            leaked = {marker for marker in await world.markers_read(seat) if not world.may_know(seat, marker)}
            assert not leaked, f"leak to {seat}: {leaked}"
        stranger = PlatformIdentity.unknown("telegram", "1")
        assert "zq" not in await everything_read(world.memory, stranger, "stamps Python")
        for marker, said in world.said.items():  # or hiding everything would pass
            if world.may_know(said.seat, marker):
                assert marker in await world.markers_found(said.seat, marker)


@settings(max_examples=15)
@given(WITHOUT_A_MODEL)
def test_nobody_reads_what_the_audience_table_denies_them(story):
    asyncio.run(check_audiences(story))


@settings(max_examples=8)
@given(WITH_A_MODEL, seats)
def test_nothing_leaks_through_a_model_that_copies_its_prompt(story, seat):
    asyncio.run(check_audiences([*story, ("learn", seat._replace(agent="default"))]))


LOOSENINGS = {
    "own words become whole groups": lambda grant: grant._replace(sole_author=None),
    "late joiners hear everything": lambda grant: grant._replace(since=None),
    "a shared DM opens whole": lambda grant: Grant(grant.chats) if grant.shareable else grant,
}


@pytest.mark.parametrize("loosen", LOOSENINGS.values(), ids=LOOSENINGS)
def test_the_property_fails_when_the_rule_is_loosened(monkeypatch, loosen):
    strict = privacy.grants
    monkeypatch.setattr(privacy, "grants", lambda *facts: [loosen(grant) for grant in strict(*facts)])

    @settings(max_examples=60, phases=[Phase.generate])
    @given(WITHOUT_A_MODEL)
    def loosened(story):
        asyncio.run(check_audiences(story))

    with pytest.raises(AssertionError, match="leak to"):
        loosened()


async def check_erasure(story, leaver, everywhere):
    async with world_after([("say", leaver), *story]) as world:
        memory = world.memory.agent(leaver.agent)
        await memory.forget(leaver.identity, everywhere=everywhere)
        erased = {
            marker
            for marker, said in world.said.items()
            if said.seat.person == leaver.person and (everywhere or said.seat.chat == leaver.chat)
        }
        assert not (await memory.record(leaver.identity, world.said["zq1x"].text, message_id="1")).stored
        assert [marker for marker in erased if files_holding(memory, marker)] == []
        retold = [marker for marker, behind in world.paraphrases.items() if behind & erased]
        left = repr(
            [
                await world.memory.agent(seat.agent).history.export_about(seat.identity.person)
                for seat in world.seated
            ]
        )
        assert [marker for marker in retold if marker in left or files_holding(memory, marker)] == []
        for seat in world.readers():
            assert not erased & await world.markers_read(seat)
        for marker, said in world.said.items():
            if marker not in erased and world.may_know(said.seat, marker):
                assert marker in await world.markers_found(said.seat, marker)


def test_the_property_fails_when_only_words_tie_a_reply_to_its_sources(monkeypatch):
    erase = removal.erase
    monkeypatch.setattr(
        removal, "erase", lambda tx, *chosen, reach=None: erase(tx, *chosen, reach=Reach.RESEMBLING)
    )
    ann, bob = (Seat("default", "telegram", "-1", user) for user in "12")
    with pytest.raises(AssertionError, match="pq2y"):
        asyncio.run(check_erasure([("paraphrase", bob)], ann, everywhere=True))


@pytest.mark.parametrize("everywhere", [False, True])
@settings(max_examples=8)
@given(WITHOUT_A_MODEL | WITH_A_MODEL, seats)
def test_what_is_forgotten_is_in_no_read_and_no_file_and_the_rest_stays(everywhere, story, leaver):
    asyncio.run(check_erasure(story, leaver, everywhere))
