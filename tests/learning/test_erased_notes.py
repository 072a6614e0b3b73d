"""A note that was erased by itself is not learnt again from the messages that stay."""

from datetime import UTC, datetime

import pytest

from memory_plugin.history.backups import back_up
from memory_plugin.history.restoring import restore
from memory_plugin.model.items import Kind
from tests.learning.scene import ANN, BOB, member, numbered
from tests.support.stores import embedded_only

SAID, ERASED, OTHER = "I keep bees and grow figs", "Ann keeps bees", "Ann grows figs"


def notes_on_all_shown(call):
    """Like a model that finds in the earlier lines what the known notes lack."""
    last = call.lines[-1]
    found = [text for word, text in (("bees", ERASED), ("figs", OTHER)) if word in call.prompt]
    return {"notes": [last.note(text) for text in found]}


async def note(scene, text):
    return next(each for each in await scene.stored() if text in each.text)


@pytest.fixture
async def said(scene):
    scene.server.answers["notes"] = notes_on_all_shown
    message_id = await scene.say(ANN, SAID)
    await scene.memory.learn()
    return message_id


async def edit(scene, who, message_id, text):
    await scene.say(who, text, message_id=message_id, edited_at=datetime.fromtimestamp(scene.now, UTC))
    await scene.memory.learn()


async def test_not_after_an_edit(scene, said):
    await scene.memory.erase.item((await note(scene, ERASED)).id)
    assert await scene.current() == [OTHER]
    await edit(scene, ANN, said, f"{SAID}!")
    assert ERASED not in await scene.current()
    assert await scene.pending() == 0
    assert [hit.item.text for hit in await scene.memory.search(ANN, "bees")] == [f"{SAID}!"]


async def test_not_when_another_note_on_its_message_loses_a_source(scene, said):
    again = await scene.learn(ANN, "I do grow figs", OTHER)
    await scene.memory.erase.item((await note(scene, ERASED)).id)
    await scene.memory.erase.message(ANN, again)
    await scene.memory.learn()
    assert ERASED not in await scene.current()


@pytest.mark.parametrize("when", ["before", "during"])
async def test_not_from_the_lines_before_a_later_batch(scene, said, when):
    erased = await note(scene, ERASED)

    async def erase_first(call):
        await scene.memory.erase.item(erased.id)
        return notes_on_all_shown(call)

    if when == "before":
        await scene.memory.erase.item(erased.id)
    else:
        scene.server.script.append(erase_first)
    await scene.say(ANN, "I spent all day in the garden")
    await scene.memory.learn()
    assert await scene.current() == [OTHER]


async def test_not_in_a_summary_or_profile(scene, said):
    await scene.memory.erase.item((await note(scene, ERASED)).id)
    await scene.say(ANN, *numbered(50))
    scene.server.calls.clear()
    await scene.memory.learn()
    await scene.memory.learning.run_job("profiles")
    assert {"summary", "group_profile", "person_profile"} <= {call.task for call in scene.server.calls}
    assert not [call for call in scene.server.calls if "bees" in call.prompt]


async def test_not_a_cross_group_memory(scene):
    def pattern(call):
        found = [line.number for line in call.lines if "ski" in line.text]
        return {"patterns": [{"messages": found, "pattern": "Ann skis"}]}

    scene.server.answers["patterns"] = pattern
    for group in ("-1", "-2"):
        await scene.say(member("Ann", group), *numbered(16), "I ski a lot")
    await scene.memory.learning.run_job("cross-group")
    (found,) = await scene.stored(Kind.CROSS_GROUP_MEMORY)
    await scene.memory.erase.item(found.id)
    await scene.say(ANN, "I am back")
    await scene.memory.learning.run_job("cross-group")
    assert len(scene.server.calls_for("patterns")) == 2
    assert await scene.stored(Kind.CROSS_GROUP_MEMORY) == []


async def test_not_what_others_said_of_someone_who_was_forgotten(scene):
    await scene.learn(ANN, "I am new here", "Ann is new here")
    told = await scene.learn(BOB, "Ann keeps bees", ERASED)
    await scene.memory.forget(ANN)
    await edit(scene, BOB, told, "Ann keeps bees!")
    assert await scene.current() == []


async def test_not_after_an_export_and_import(scene, said, tmp_path):
    await scene.memory.erase.item((await note(scene, ERASED)).id)
    with (tmp_path / "export.json").open("wb") as file:
        await scene.memory.history.export(file)
    other = scene.memory.agent("other")
    await other.history.import_file(tmp_path / "export.json")
    await other.record(ANN, "I spent all day in the garden")
    await other.learn()
    assert "garden" in scene.server.calls[-1].prompt and "bees" not in scene.server.calls[-1].prompt


@embedded_only
async def test_not_after_restoring_a_backup_from_before_it_was_learnt(scene, settings, tmp_path):
    scene.server.answers["notes"] = notes_on_all_shown
    await scene.say(ANN, SAID)
    await back_up(scene.memory.store, backups := str(tmp_path / "backups"))
    await scene.memory.learn()
    await scene.memory.erase.item((await note(scene, ERASED)).id)
    await scene.memory.close()
    assert restore(settings, backups).edited_again == 0
    await scene.restart()
    await scene.memory.learn()
    assert ERASED not in await scene.current()


async def test_its_message_does_not_take_its_place_among_the_speakers_facts(scene):
    await scene.learn(ANN, "I am allergic to peanuts", "Ann is allergic to peanuts")
    await scene.memory.erase.item((await note(scene, "peanuts")).id)
    await scene.say(BOB, "I am allergic to peanuts")
    await scene.memory.flush()
    shown = [(await scene.memory.context(who, "zzz", recent_limit=0)).formatted for who in (ANN, BOB)]
    assert ["## About the Speaker" in each for each in shown] == [False, True]
