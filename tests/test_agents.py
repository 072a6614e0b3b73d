import pytest

from memory_plugin import InputError, Persona
from memory_plugin.intake.knowledge import CHUNK
from tests.support.looking import fake_memory
from tests.support.people import ann, ann_dm, bob, files_holding, found, shown

HANDBOOK = "\n\n".join(
    f"## Rule {number}\n\n" + f"Clause{number} holds on every weekday. " * 15 for number in range(20)
)


async def test_agents_have_their_own_chats_stats_persona_and_reset(settings):
    personas = {"sales": Persona(role="You sell ropes")}
    async with fake_memory(settings.model_copy(update={"personas": personas})) as support:
        sales = support.agent("sales")
        await support.record(ann, "My harness is torn", message_id="1")
        await sales.record(ann, "I want a blue rope", message_id="1")
        assert sales.store.embeddings is support.store.embeddings
        assert (await sales.context(ann, "rope")).formatted.startswith(
            "## Your Persona\n- Role: You sell ropes"
        )
        assert "harness" not in await shown(sales, ann, "harness")
        assert "rope" not in await shown(support, ann, "blue")
        await sales.erase.agent()
        assert [(await agent.stats()).messages for agent in (support, sales)] == [1, 0]


async def test_linked_agents_share_what_they_learnt_under_the_audience_rule(settings):
    async with fake_memory(settings.model_copy(update={"linked_agents": (("default", "sales"),)})) as memory:
        await memory.record(ann_dm, "A raw message about peanuts")
        await memory.remember(ann_dm, "I am allergic to peanuts")
        assert await found(memory.agent("sales"), ann_dm, "peanuts") == ["I am allergic to peanuts"]
        assert not await found(memory.agent("sales"), ann, "peanuts")
        assert not await found(memory.agent("billing"), ann_dm, "peanuts")


async def test_knowledge_is_one_agents_or_everyones(memory):
    sales = memory.agent("sales")
    await sales.knowledge.add("The discount is twelve percent")
    await sales.knowledge.add("The office opens at nine", for_all_agents=True)
    assert "twelve" in await shown(sales, bob, "discount")
    assert [item.text for item in await memory.knowledge.items()] == ["The office opens at nine"]
    await sales.erase.agent()
    assert await found(memory, ann_dm, "office") == ["The office opens at nine"]
    assert not await found(sales, bob, "discount")


async def test_a_long_text_is_chunked_and_stored_once(memory):
    chunks = await memory.knowledge.add(HANDBOOK)
    assert len(chunks) == 20
    assert max(len(chunk.text) for chunk in chunks) <= CHUNK
    assert (
        await memory.knowledge.add(HANDBOOK.replace("\n", "\r\n")) == chunks == await memory.knowledge.items()
    )
    assert (await found(memory, ann, "Clause13"))[0].startswith("## Rule 13")


async def test_a_new_version_of_a_source_replaces_the_old(memory):
    old = await memory.knowledge.add(HANDBOOK, source="handbook")
    new = await memory.knowledge.add(HANDBOOK.replace("Clause13", "Article13"), source="handbook")
    assert len({item.id for item in new} - {item.id for item in old}) == 1
    assert "Clause13" not in await shown(memory, ann, "Clause13")
    assert await memory.agent("sales").knowledge.remove(str(new[0].id)) == 0
    assert await memory.knowledge.remove("handbook") == 20
    assert not files_holding(memory, "Clause")


async def test_empty_knowledge_is_refused(memory):
    with pytest.raises(InputError, match="empty"):
        await memory.knowledge.add(" \n")
