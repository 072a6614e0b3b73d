"""The rows of the audience table that let something through."""

import pytest

from memory_plugin import Memory
from tests.support.people import ann, ann_dm, ann_elsewhere, bob, bob_dm, found, shown

SKILL = "I audit Solidity contracts"


async def test_a_dm_sees_its_owners_words_from_groups_and_nobody_elses(memory):
    await memory.record(bob, "the zebra is mine")
    await memory.record(ann, "my zebra is striped")
    await memory.record(ann, "a protected zebra", confined=True)
    await memory.record(ann, "an inline bot's zebra", secondhand=True)
    assert await found(memory, ann_dm, "zebra") == ["my zebra is striped"]
    assert await found(memory, ann_elsewhere, "zebra") == []


async def test_a_shareable_item_travels_while_sharing_is_on_and_so_does_a_reply_that_repeats_it(memory):
    assert (await memory.remember(ann_dm, SKILL, category="expertise", shareable=True)).shareable
    assert "Solidity" not in await shown(memory, ann, "audit")
    await memory.set_sharing(ann_dm, True)
    context = await memory.context(ann, "what do I audit?")
    assert SKILL in context.formatted
    await memory.record_reply(ann, "You said Solidity", context=context)
    assert "You said Solidity" in await shown(memory, ann, "solidity")
    assert "Solidity" not in await shown(memory, bob, "solidity") + await shown(memory, bob_dm, "solidity")
    await memory.set_sharing(ann_dm, False)
    assert "Solidity" not in await shown(memory, ann, "solidity")


@pytest.fixture
async def linked(settings):
    async with Memory(settings.model_copy(update={"linked_agents": (("default", "tutor"),)})) as memory:
        yield memory


async def test_linked_agents_share_what_they_learnt_about_a_person_under_the_same_rule(linked):
    tutor = linked.agent("tutor")
    await tutor.remember(ann_dm, "My zebra is called Zed")
    await tutor.record(ann_dm, "a raw zebra message")
    await tutor.record_reply(ann_dm, "a zebra reply")
    await tutor.remember(bob, "I ride a zebra")
    assert await found(linked, ann_dm, "zebra") == ["My zebra is called Zed"]
    assert await found(linked, bob, "zebra") == ["I ride a zebra"]
    assert await found(linked, ann, "zebra") == await found(linked.agent("third"), ann_dm, "zebra") == []
    await linked.forget(ann, everywhere=True)
    assert await found(tutor, ann_dm, "zebra") == []
