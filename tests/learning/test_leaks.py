"""A model that copies all it is shown into all it writes must leak nothing, and keep nothing erased."""

import asyncio
import re
from collections import Counter
from contextlib import aclosing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from memory_plugin import Settings
from memory_plugin.learning.jobs import summaries
from memory_plugin.learning.jobs.steps import JOBS
from memory_plugin.model.items import Kind
from memory_plugin.storage import audiences, reading
from memory_plugin.testing.model import ScriptedModel
from tests.learning.scene import Scene, in_dm, member

NAMES = ("Ann", "Bob")
SPEAKERS = [who for name in NAMES for who in (in_dm(name), member(name, "-1"), member(name, "-2"))]
MARKER = re.compile(r"zq\d+x")
TYPES = ("expertise", "group", "interaction")


def copying_answers():
    def copy(call):
        return " ".join(dict.fromkeys(MARKER.findall(call.prompt)))

    def profile(call):
        labels = {"topics": [copy(call)], "traits": [copy(call)], "role": copy(call), "tone": copy(call)}
        return {"summary": call.prompt, **labels}

    return {
        "notes": lambda call: {
            "notes": [
                line.note(
                    f"{line.name} {copy(call)}",
                    type=TYPES[line.number % 3],
                    replaces=["K2"],
                    repeats=["K1"] * (line.number % 2),
                )
                for line in call.lines
            ]
        },
        "summary": lambda call: {"summary": call.prompt},
        "person_profile": profile,
        "group_profile": profile,
        "patterns": lambda call: {
            "patterns": [{"messages": [line.number for line in call.lines], "pattern": copy(call)}]
        },
        "changes": {"changes": [{"pair": number, "relation": "same"} for number in range(20)]},
    }


async def learn_everything(memory):
    await memory.learn()
    for job in JOBS:
        await memory.learning.run_job(job)


async def readable(memory, who):
    items = await memory.store.db.read(
        lambda tx: reading.find(tx, audiences.of(tx, memory.reader(who)).grants)
    )
    context = await memory.context(who, "what do you know about the work", budget=100_000)
    return items, set(MARKER.findall(f"{items} {context}"))


async def check(turns, forgotten):
    """Returns how many items of each kind were read."""
    said, kinds = {}, Counter()
    with TemporaryDirectory() as folder, patch.object(summaries, "micro_size", lambda place: 4):
        async with aclosing(Scene(ScriptedModel(**copying_answers()), Settings(data_dir=folder))) as scene:
            for turn in turns:
                for who in turn:
                    said[marker := f"zq{len(said)}x"] = who
                    message_id = await scene.say(who, f"I maintain {marker}")
                    context = await scene.memory.context(who, "maintain", budget=400)
                    blurted = " ".join(MARKER.findall(context.formatted))
                    await scene.memory.record_reply(who, f"{blurted}?", answers=message_id, context=context)
                await learn_everything(scene.memory)

            for who in SPEAKERS:
                items, seen = await readable(scene.memory, who)
                kinds.update(item.kind for item in items)
                for speaker in map(said.get, seen):
                    assert speaker.chat == who.chat or (not who.is_group and speaker.person == who.person)

            await scene.memory.forget(forgotten)
            await learn_everything(scene.memory)
            kept = {marker for marker, who in said.items() if who != forgotten}
            assert set().union(*[(await readable(scene.memory, who))[1] for who in SPEAKERS]) == kept
            await scene.aclose()
            on_disk = b"".join(file.read_bytes() for file in Path(folder).rglob("*") if file.is_file())
            assert set(MARKER.findall(on_disk.decode("latin-1"))) == kept
    return kinds


@settings(max_examples=4, derandomize=True, deadline=None, phases=[Phase.explicit, Phase.generate])
@given(
    st.lists(st.lists(st.sampled_from(SPEAKERS), min_size=4, max_size=15), min_size=1, max_size=3),
    st.sampled_from(SPEAKERS),
)
@example([[SPEAKERS[1]] * 3, [SPEAKERS[4], SPEAKERS[1]]], SPEAKERS[4])
def test_a_copying_model_leaks_nothing(turns, forgotten):
    asyncio.run(check(turns, forgotten))


async def test_the_copying_model_reaches_every_learnt_kind():
    kinds = await check([SPEAKERS * 3, SPEAKERS * 2], SPEAKERS[1])
    assert set(Kind) - set(kinds) <= {Kind.KNOWLEDGE, Kind.USER_MEMORY}
