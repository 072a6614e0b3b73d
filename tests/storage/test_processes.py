"""Several processes on one store, embedded or on servers."""

import asyncio

import pytest

from memory_plugin import Memory
from memory_plugin.model.errors import StoreError
from memory_plugin.model.items import Refusal
from memory_plugin.storage.sql.session import own_session
from tests.support.people import PET, ann, ann_dm, bob, found, shown
from tests.support.scenes import eventually, run_script


async def test_processes_that_start_together_make_one_store_and_store_a_message_once(settings):
    script = """
        async with Memory(background=False) as memory:
            for number in range(50):
                await memory.record(ann, f"word{number}", message_id=str(number), spam_exempt=True)
    """
    await asyncio.gather(*(run_script(settings, script) for _ in range(3)))
    async with Memory(settings) as memory:
        assert (await memory.stats()).messages == 50


async def test_a_change_in_one_process_holds_for_the_next_read_in_another(memory):
    skill = "I audit Solidity contracts"
    await memory.record(bob, PET)
    await memory.remember(ann_dm, skill, category="expertise", shareable=True)
    await memory.set_sharing(ann_dm, True)
    seen = await shown(memory, ann, "solidity greyhound")
    assert PET in seen
    assert skill in seen
    await run_script(
        memory.settings,
        """
        async with Memory(background=False) as memory:
            await memory.forget(bob)
            await memory.set_sharing(ann_dm, False)
            await memory.controls.set_consent(bob, False)
        """,
    )
    assert await found(memory, ann, "solidity greyhound") == []
    assert (await memory.record(bob, "I keep bees")).refusal == Refusal.OPTED_OUT


async def test_one_process_leads_and_the_other_takes_over(settings):
    async with Memory(settings) as second:
        await second.close()
        async with Memory(settings) as first:
            assert await first.store.leadership.take()
            assert not await second.store.leadership.take()
        await eventually(second.store.leadership.take)


async def test_a_script_that_led_makes_way_for_a_bot(embedded):
    async with Memory(embedded, background=False) as script:
        await script.flush()
        assert script.store.leadership.held
        async with Memory(embedded) as bot:
            await eventually(bot.store.leadership.take)
            assert not await script.store.leadership.take()


async def test_another_programs_database_is_refused(memory):
    def disguise(tx):
        tx.connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'a1b2c3d4'")
        tx.connection.exec_driver_sql("ALTER TABLE ticks RENAME TO orders")

    await memory.close()
    with own_session(memory.settings) as session, session.transaction(writing=True) as tx:
        disguise(tx)
    with pytest.raises(StoreError, match="another program's tables"):
        await memory.open()
