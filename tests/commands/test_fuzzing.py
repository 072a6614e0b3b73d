"""Whatever is typed or pressed, the answer is no fault, no leak and no loss for anyone else."""

import asyncio

from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from memory_plugin import Memory
from memory_plugin.commands import CommandNames, Incoming
from memory_plugin.commands.actions import Action, parse_command, parse_payload
from memory_plugin.commands.verbs import VERBS
from memory_plugin.testing.embedder import FakeEmbedder
from tests.commands.world import ANN, ANN_DM, BOB, BOB_DM, GROUP, Way, World, in_group

ELSEWHERE = in_group("1", "Ann", chat_id="-7")
SECRET = "zanzibar"

junk = st.text(max_size=30) | st.sampled_from(
    ["9" * 30, "²", "٣", "-1", "#", "{memory}", "%s", "\x00", "\ud83d"]
)
numbers = st.integers(0, 30).map(str)
arguments = numbers | junk | st.sampled_from(["", "on", "off", "all", "here", "owe"])
verbs = st.sampled_from(sorted(VERBS))
typed = st.builds("/memory {} {} {}".format, verbs | junk, arguments, st.just("") | junk)
payloads = st.builds(Action, verbs, arguments, st.sampled_from(["", GROUP, "-7", "1"]) | junk).map(
    lambda action: action.payload
)
steps = st.tuples(st.sampled_from([BOB, BOB_DM]), typed | payloads | payloads.map("/start {}".format))


@given(st.text() | st.text().map("/memory{}".format) | st.text().map("mem_{}".format))
@examples(max_examples=300)
def test_the_parsers_take_any_text(text):
    if parse_command(text, CommandNames(), "our_bot"):
        assert text.lstrip().startswith("/")
    if action := parse_payload(text):
        assert action.payload == text


def test_a_member_reaches_nothing_of_anyone_else(settings):
    with asyncio.Runner() as runner:
        memory = Memory(settings, embedder=FakeEmbedder(), background=False)
        runner.run(plant_secrets(memory))

        @given(st.lists(steps, min_size=10, max_size=10))
        @examples(max_examples=60)
        def check(script):
            runner.run(play(World(memory), script))

        try:
            check()
        finally:
            runner.run(memory.close())


async def plant_secrets(memory):
    await memory.record(ANN, "I planted tulips")
    await memory.set_sharing(ANN_DM, True)
    await memory.remember(ANN_DM, f"I audit {SECRET} contracts", category="expertise", shareable=True)
    for who in (ANN_DM, ELSEWHERE):
        await memory.record(who, f"I owe {SECRET} money")
        await memory.remember(who, f"I owe {SECRET} a favour")


async def play(world, script):
    for who, text in script:
        if text.startswith("/"):
            await world.commands.run(Incoming(who, text), Way(world, who))
        else:
            assert "went wrong" not in (await world.forge(who, text) or "")
    assert SECRET not in repr(world.sent)
    assert "went wrong" not in repr(world.sent)
    assert len(await world.finds(ANN_DM, SECRET)) >= 3
    assert await world.finds(ANN, "tulips")
