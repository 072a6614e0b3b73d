"""A chat that has outgrown working memory."""

import gc
import weakref

import numpy as np
import pytest

from memory_plugin import Memory, PlatformIdentity
from memory_plugin.index.columns import ItemColumns
from memory_plugin.model.limits import WORKING_SIZE
from memory_plugin.model.privacy import Grant
from memory_plugin.providers import vectors
from memory_plugin.storage import chats, stored_vectors
from memory_plugin.storage.embedding_queue import Embedded, set_vectors
from memory_plugin.testing import FakeEmbedder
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
from tests.support.scenes import chroma_has_pet


@pytest.fixture
async def outgrown(memory):
    await memory.record(ann, PET, message_id="pet", sent_at=ago(days=30))
    await fill(memory, bob, WORKING_SIZE + 50)
    return memory


@pytest.mark.slow
async def test_old_messages_are_found_and_then_erased_from_chroma(outgrown, settings):
    memory = outgrown
    assert PET in await found(memory, bob, "biscuit")
    await memory.flush()
    assert (await memory.stats()).archived > 0
    assert PET in await found(memory, bob, "greyhound")

    candidates = await memory.store.retriever.retrieve(memory.reader(ann_dm), "")
    (vector,) = candidates.vectors(np.arange(1))
    assert await chroma_has_pet(memory)
    async with Memory(settings, embedder=FakeEmbedder(), background=False) as other:
        assert PET in await found(other, bob, "greyhound")
        assert "Biscuit" not in await shown(other, bob_dm, "who owns a dog called biscuit?")
        assert settings.chroma_url or files_with_vector(settings.data_dir, vector)
        assert settings.database_url or files_holding(memory, vectors.pack(vector)[:32])
        await other.forget(ann)

    assert not files_with_vector(settings.data_dir, vector)
    assert files_holding(memory, vectors.pack(vector)[:32]) == files_holding(memory, "Biscuit") == []
    assert not await chroma_has_pet(memory)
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
        candidates = await memory.store.retriever.retrieve(memory.reader(bob), "")
        meanings = candidates.vectors(np.arange(len(candidates)))
        return [
            each.tolist()
            for each in (candidates.ids, candidates.terms, candidates.sizes, candidates.authors, meanings)
        ]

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
    async with Memory(settings, embedder=FakeEmbedder(), background=False) as memory:
        await fill(memory, bob, 3)
        await memory.flush()
        chat_id = (await memory.store.retriever.retrieve(memory.reader(bob), "")).item(0).chat_id

        def embed_anew(tx, item_id, vector):
            set_vectors(tx, {item_id: Embedded(vector[None], 0)})
            chats.mark_changed(tx, {chat_id})

        for row in (2, 1, 0):  # newest first, as the indexer goes
            candidates = await memory.store.retriever.retrieve(memory.reader(bob), "")
            await memory.store.db.write(embed_anew, candidates.item(row).id, np.eye(3)[row])
        candidates = await memory.store.retriever.retrieve(memory.reader(bob), "")
        assert np.allclose(candidates.vectors(np.arange(3)), np.eye(3))


async def test_working_memory_stays_under_its_cap(settings):
    async with Memory(
        settings.model_copy(update={"working_memory_mb": 8}), embedder=FakeEmbedder(), background=False
    ) as memory:
        for group in range(12):
            who = PlatformIdentity.in_group("telegram", "1", f"-{group}")
            await fill(memory, who, 900)
            assert await found(memory, who, "coffee")
        assert 4 << 20 < memory.store.working_memory.bytes_held <= 8 << 20


async def test_a_context_that_is_kept_does_not_keep_its_candidates(memory, monkeypatch):
    gather, gathered = memory.store.retriever.retrieve, weakref.WeakSet()

    async def watched(*arguments, **options):
        gathered.add(candidates := await gather(*arguments, **options))
        return candidates

    monkeypatch.setattr(memory.store.retriever, "retrieve", watched)
    await memory.record(ann, PET)
    context = await memory.context(bob, "greyhound")
    gc.collect()
    assert context.hits[0].parts
    assert not gathered


async def test_filters_and_names_reach_past_working_memory(memory):
    maria = PlatformIdentity.in_group("telegram", "5", "-100", "Мария", username="masha")
    await memory.record(maria, "coffee is ready", sent_at=ago(days=30))
    await memory.record(ann, "coffee is gone", sent_at=ago(days=20))
    await memory.remember(ann, "I roast coffee")
    await fill(memory, bob, WORKING_SIZE + 600)
    for filters, text in (
        ({"author": "Мария"}, "coffee is ready"),
        ({"author": "@masha"}, "coffee is ready"),
        ({"since": ago(days=25), "until": ago(days=15)}, "coffee is gone"),
        ({"kinds": ["fact"]}, "I roast coffee"),
    ):
        assert [hit.text for hit in await memory.search(bob, "coffee", **filters)] == [text]
    assert len(await memory.search(bob, "coffee", author="Bob")) == 10
    assert [item.text for item in await memory.messages(bob, author="мария")] == ["coffee is ready"]
    assert (await found(memory, bob, "What did Maria say?"))[0] == "coffee is ready"


@pytest.mark.meaning
async def test_lasting_statements_far_back_are_in_every_context(memory):
    said = "Please never use emojis with me", "I have a severe egg allergy"
    for days, text in enumerate(said, 30):
        await memory.record(ann_dm, text, sent_at=ago(days=days))
    await memory.flush()
    async with memory.store.indexer.busy:  # the filler needs no vectors
        await fill(memory, ann_dm, WORKING_SIZE + 10)
        context = await memory.context(ann_dm, "How do magnets work?")
    assert all(text in context.formatted for text in said)


async def test_a_late_joiners_share_of_working_memory_is_what_a_load_would_give(memory):
    long_text = "Every sentence here has its own vector. " * 12
    for days, (who, text) in zip(
        (9, 8, 3, 2), [(ann, PET), (ann, long_text), (bob, "hi"), (bob, long_text)], strict=True
    ):
        await memory.record(who, f"{text} {days}", sent_at=ago(days=days))
    await memory.flush()
    grant = Grant((1,))
    rows = await memory.store.db.read(stored_vectors.newest, grant)
    since = ago(days=5).timestamp()
    cut = ItemColumns.of(rows).since(since)
    loaded = ItemColumns.of(await memory.store.db.read(stored_vectors.newest, grant._replace(since=since)))
    assert (cut.rows, cut.names, len(cut.rows)) == (loaded.rows, loaded.names, 2)
    assert (cut.terms.tolist(), cut.sizes.tolist()) == (loaded.terms.tolist(), loaded.sizes.tolist())
    assert [cut.vectors.blob(row) for row in (0, 1)] == [loaded.vectors.blob(row) for row in (0, 1)]
