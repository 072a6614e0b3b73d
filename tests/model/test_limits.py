"""Input past a limit is refused, and a flood harms its own chat alone."""

import asyncio

import pytest

from memory_plugin.intake import recording
from memory_plugin.model.errors import LimitError
from memory_plugin.model.limits import MAX_TEXT
from tests.support.people import ann, ann_dm


async def test_a_message_or_query_past_the_limit_is_refused(memory):
    assert (await memory.record(ann, "a " * (MAX_TEXT // 2))).stored
    for call in (memory.record, memory.search, memory.context, memory.remember):
        with pytest.raises(LimitError, match="1,000,000"):
            await call(ann, "a" * (MAX_TEXT + 1))


async def test_a_flood_is_cut_off_and_another_chat_passes_it(memory, monkeypatch):
    monkeypatch.setattr(recording, "MAX_WAITING", 1000)
    flood = [asyncio.create_task(memory.record(ann, f"word{n}", spam_exempt=True)) for n in range(1001)]
    await asyncio.sleep(0)
    quiet = await memory.record(ann_dm, "Is anyone there?")
    *stored, refused = await asyncio.gather(*flood, return_exceptions=True)
    assert isinstance(refused, LimitError)
    assert sum(receipt.item_id < quiet.item_id for receipt in stored) < 200
