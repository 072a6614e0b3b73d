"""What every `VectorIndex` promises, and which of them answers."""

import asyncio
from itertools import cycle, islice

import pytest

from memory_plugin import Memory
from memory_plugin.index.vector_index import Scan, VectorSearch
from memory_plugin.model.privacy import Grant
from memory_plugin.storage import reading
from memory_plugin.storage.reading import Filter
from memory_plugin.testing import FakeEmbedder
from tests.support.people import PET, ago, ann, ann_dm, bob, files_with_vector, fill

GROUP = Grant((1,))
LONG = "We talked about the trip for most of the evening. " * 20 + "Priya is allergic to peanuts."


@pytest.fixture
async def large(settings):
    async with Memory(settings, embedder=FakeEmbedder(), background=False) as memory:
        await memory.record(ann, PET, message_id="pet", sent_at=ago(days=30))
        await memory.record(ann, LONG, message_id="long", sent_at=ago(days=20))
        await memory.record(ann_dm, f"{PET} in private")
        await fill(memory, bob, 1010)
        await memory.flush()
        yield memory


async def nearest(memory, index, query, count=1, grant=GROUP, **where):
    ids = await index.nearest(grant, await memory.store.embeddings.query(query), count, Filter(**where))
    if ids is None:
        return None
    ids = sorted(ids, key=ids.get, reverse=True)[:count] if isinstance(ids, dict) else ids
    found = await memory.store.db.read(reading.by_ids, [grant], ids)
    assert len(found) == len(ids)  # none is erased, listed twice or from another chat
    return [item.text for item in found]


@pytest.mark.parametrize("name", ["chroma", "scan"])
async def test_an_index_finds_the_nearest_and_follows_every_change(large, name):
    store = large.store
    index = store.chroma if name == "chroma" else Scan(store.db, store.working_memory)
    best = await nearest(large, index, f"{PET} in private", 5)
    assert (best[0], len(best)) == (PET, 5)
    assert await nearest(large, index, "allergic to peanuts") == [LONG]
    assert (await nearest(large, index, "the trip for most of the evening", 5)).count(LONG) <= 1

    await large.record(ann, "The spare key is under the flowerpot", sent_at=ago(days=25))
    await large.record(
        ann, "I sold my tandem", message_id="pet", sent_at=ago(days=30), edited_at=ago(seconds=1)
    )
    await large.flush()
    assert await nearest(large, index, "spare key") == ["The spare key is under the flowerpot"]
    assert await nearest(large, index, "sold tandem") == ["I sold my tandem"]

    passage = await store.embeddings.query("Priya is allergic to peanuts.")
    await large.erase.message(ann, "long")
    assert LONG not in await nearest(large, index, "allergic to peanuts", 10)
    assert files_with_vector(large.settings.data_dir, passage) == []


async def test_the_scan_serves_what_chroma_cannot(large):
    chroma, either = large.store.chroma, large.store.vectors
    day = ago(days=25).timestamp()
    for narrowed, expected in [
        ({"authors": (ann.person,), "since": day}, [LONG]),
        ({"until": day}, [PET]),
        ({"kinds": ("fact",)}, []),
        ({"thread_id": "7"}, []),
        ({"grant": GROUP._replace(sole_author=ann.person)}, [PET, LONG]),
        ({"grant": GROUP._replace(since=day), "authors": (ann.person,)}, [LONG]),
    ]:
        assert await nearest(large, chroma, PET, 5, **narrowed) is None
        assert await nearest(large, either, PET, 5, **narrowed) == expected


async def test_a_whole_chat_is_chromas_to_answer_unless_it_is_behind(large, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(Scan, "nearest")
        assert await nearest(large, large.store.vectors, PET) == [PET]
    await large.record(ann, "The spare key is under the flowerpot", sent_at=ago(days=25))
    await large.store.indexer.embed_batch()
    assert await nearest(large, large.store.chroma, "spare key") is None
    assert "flowerpot" in (await nearest(large, large.store.vectors, "spare key"))[0]


async def test_the_scan_backs_up_an_index_that_finds_nothing_near(memory):
    class Missing:
        async def nearest(self, *_):
            return {0: 0.3}

    await memory.record(ann, PET)
    await memory.flush()
    search = VectorSearch(Missing(), Scan(memory.store.db, memory.store.working_memory))
    vector = await memory.store.embeddings.query(PET)
    assert await search.nearest(GROUP, vector, 2) == [
        *await memory.store.vectors.nearest(GROUP, vector, 1),
        0,
    ]


async def test_lone_messages_are_found_among_many_repeats(settings):
    facts = [f"gadget{number} widget{number}" for number in range(40)]
    async with Memory(settings, embedder=FakeEmbedder(), background=False) as memory:
        for fact in facts:
            await memory.record(ann, fact, sent_at=ago(days=30), spam_exempt=True)
        repeats = islice(cycle(["ok", "thanks", "good morning"]), 2000)
        await asyncio.gather(*(memory.record(bob, text, spam_exempt=True) for text in repeats))
        await memory.flush()
        assert [(await nearest(memory, memory.store.vectors, fact))[0] for fact in facts] == facts


async def test_the_scan_looks_past_what_another_process_has_erased(settings):
    async with (
        Memory(settings, embedder=FakeEmbedder(), background=False) as memory,
        Memory(settings, embedder=FakeEmbedder(), background=False) as other,
    ):
        await memory.record(ann, PET)
        await asyncio.gather(*(memory.record(bob, f"greyhound {n}", spam_exempt=True) for n in range(300)))
        await memory.flush()
        assert await nearest(memory, memory.store.vectors, "greyhound") != [PET]
        await other.forget(bob)
        assert await nearest(memory, memory.store.vectors, "greyhound") == [PET]
