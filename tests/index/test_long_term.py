"""A chat that has outgrown working memory."""

import gc
import weakref

import numpy as np
import pytest

from memory_plugin import Memory, PlatformIdentity
from memory_plugin.index import indexer
from memory_plugin.index.working_memory import WORKING_SIZE
from memory_plugin.intake import indexing
from memory_plugin.providers import vectors
from memory_plugin.storage import chats
from tests.support.people import (
    PET,
    ago,
    ann,
    ann_dm,
    bob,
    bob_dm,
    files_holding,
    files_with_vector,
    fill,
    found,
    shown,
)


@pytest.fixture
async def outgrown(memory):
    await memory.record(ann, PET, message_id="pet", sent_at=ago(days=30))
    await fill(memory, bob, WORKING_SIZE + 50)
    return memory


async def test_old_messages_are_found_and_then_erased_from_chroma(outgrown, settings):
    memory = outgrown
    assert PET in await found(memory, bob, "biscuit")
    await memory.flush()
    assert (await memory.stats()).archived > 0
    assert PET in await found(memory, bob, "who owns a dog?")

    pool = await memory.store.retriever.retrieve(memory.reader(ann_dm), "")
    vector, chat_id = pool.vector(0), pool.item(0).chat_id
    assert (await memory.store.chroma.nearest(chat_id, vector, 1))[0][1] == pool.item(0).id
    async with Memory(settings, background=False) as other:
        assert PET in await found(other, bob, "who owns a dog?")
        assert "Biscuit" not in await shown(other, bob_dm, "who owns a dog called biscuit?")
        assert settings.chroma_url or files_with_vector(settings.data_dir, vector)
        assert settings.database_url or files_holding(memory, vectors.pack(vector)[:32])
        await other.forget(ann)

    assert not files_with_vector(settings.data_dir, vector)
    assert files_holding(memory, vectors.pack(vector)[:32]) == files_holding(memory, "Biscuit") == []
    assert (await memory.store.chroma.nearest(chat_id, vector, 1))[0][0] < 0.9
    assert "Biscuit" not in await shown(memory, bob, "who owns a dog called biscuit?")


async def test_own_old_words_are_found_from_the_dm_without_their_neighbours(memory):
    await memory.record(bob, "The vault code is 4471", sent_at=ago(days=30, seconds=5))
    await memory.record(ann, PET, sent_at=ago(days=30))
    await fill(memory, ann, WORKING_SIZE + 10)
    seen = await shown(memory, ann_dm, "greyhound vault code")
    assert PET in seen
    assert "4471" not in seen


async def test_a_late_joiner_hears_nothing_old_from_long_term_memory(outgrown):
    await outgrown.controls.set_history_open(ann, False)
    await outgrown.events.member_joined(PlatformIdentity.in_group("telegram", "3", "-100"), ago(days=1))
    assert "Biscuit" not in await shown(outgrown, bob, "greyhound")


async def test_an_old_fact_about_the_speaker_is_still_in_their_context(memory):
    await memory.remember(ann, "I am allergic to peanuts")
    await fill(memory, bob, WORKING_SIZE + 10)
    assert "peanuts" in (await memory.context(ann, "hello")).formatted


async def test_working_memory_follows_every_change_as_a_fresh_load_would(outgrown):
    memory = outgrown

    async def columns():
        pool = await memory.store.retriever.retrieve(memory.reader(bob), "")
        meanings = np.array([pool.vector(row) for row in range(len(pool))])
        return [each.tolist() for each in (pool.ids, pool.terms, pool.sizes, pool.authors, meanings)]

    async def check():
        followed = await columns()
        memory.store.working_memory.clear()
        assert followed == await columns()

    await memory.flush()
    for step, sent_at in enumerate([None, ago(seconds=0.5), ago(seconds=300), ago(days=40), None]):
        await columns()
        async with memory.store.indexer.busy:  # or its vector could come between the two reads
            await memory.record(
                ann, f"word{step} and more", message_id=f"m{step}", sent_at=sent_at, spam_exempt=True
            )
            await check()
        await memory.flush()
        await check()


async def test_working_memory_follows_a_change_to_vectors_of_another_width(settings):
    async with Memory(settings, background=False) as memory:
        await fill(memory, bob, 3)
        await memory.flush()
        chat_id = (await memory.store.retriever.retrieve(memory.reader(bob), "")).item(0).chat_id

        def embed_anew(tx, item_id, vector):
            indexer.set_vectors(tx, [item_id], vector[None])
            chats.mark_changed(tx, {chat_id})

        for row in (2, 1, 0):  # newest first, as the indexer goes
            pool = await memory.store.retriever.retrieve(memory.reader(bob), "")
            await memory.store.db.write(embed_anew, pool.item(row).id, np.eye(3)[row])
        pool = await memory.store.retriever.retrieve(memory.reader(bob), "")
        assert np.allclose([pool.vector(row) for row in range(3)], np.eye(3))


async def test_working_memory_stays_under_its_cap(settings):
    async with Memory(settings.model_copy(update={"working_memory_mb": 8}), background=False) as memory:
        for group in range(12):
            who = PlatformIdentity.in_group("telegram", "1", f"-{group}")
            await fill(memory, who, 900)
            assert await found(memory, who, "coffee")
        assert 4 << 20 < memory.store.working_memory.bytes_held <= 8 << 20


async def test_a_message_that_chromas_graph_misses_is_found_by_meaning_all_the_same(outgrown, monkeypatch):
    async def far_and_wrong(chat_id, vector, count):
        return [(0.1, 1)]

    await outgrown.flush()
    monkeypatch.setattr(outgrown.store.chroma, "nearest", far_and_wrong)
    assert PET in await found(outgrown, bob, "who owns a dog?")
    await outgrown.record(ann, "I hid the spare key under the flowerpot", sent_at=ago(days=20))
    await outgrown.flush()
    assert "flowerpot" in (await found(outgrown, bob, "how can I unlock the door?"))[0]


async def test_chroma_answers_until_a_sketch_is_made(outgrown, monkeypatch):
    nearest, asked = outgrown.store.chroma.nearest, []

    async def watched(*arguments):
        asked.append(await nearest(*arguments))
        return asked[-1]

    await outgrown.flush()
    monkeypatch.setattr(outgrown.store.chroma, "nearest", watched)
    await found(outgrown, bob, "Bob: coffee 4")
    await found(outgrown, bob, "quantum chromodynamics")  # nothing is near, so Chroma may have missed it
    assert len(asked) == 2 and all(asked)
    assert PET in await found(outgrown, bob, "who owns a dog?")
    assert len(asked) == 2


async def test_a_sketch_looks_past_what_another_process_has_erased(settings):
    carl = PlatformIdentity.in_group("telegram", "3", bob.chat_id, "Carl")
    async with Memory(settings, background=False) as memory, Memory(settings, background=False) as other:
        await memory.record(ann, PET, sent_at=ago(days=30))
        for number in range(200):
            await memory.record(carl, f"Who owns a dog? {number}", sent_at=ago(days=20), spam_exempt=True)
        await fill(memory, bob, WORKING_SIZE + 50)
        await indexing.catch_up(memory.store)
        await found(memory, bob, "who owns a dog?")
        await other.forget(carl)
        assert PET in await found(memory, bob, "who owns a dog?")


async def test_a_context_that_is_kept_does_not_keep_its_pool(memory, monkeypatch):
    gather, pools = memory.store.retriever.retrieve, weakref.WeakSet()

    async def watched(*arguments, **options):
        pools.add(pool := await gather(*arguments, **options))
        return pool

    monkeypatch.setattr(memory.store.retriever, "retrieve", watched)
    await memory.record(ann, PET)
    context = await memory.context(bob, "greyhound")
    gc.collect()
    assert context.hits[0].parts
    assert not pools


async def test_a_sketch_begun_before_most_vectors_came_finds_them_all_the_same(settings):
    async with Memory(settings, background=False) as memory:
        await memory.record(ann, PET, sent_at=ago(days=30))
        await memory.flush()
        await fill(memory, bob, WORKING_SIZE + 50)
        assert PET in await found(memory, bob, "who owns a dog?")
        await indexing.catch_up(memory.store)
        assert PET in await found(memory, bob, "who owns a dog?")
