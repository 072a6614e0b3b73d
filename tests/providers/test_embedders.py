import asyncio

import pytest
from aiohttp import web

from memory_plugin import Memory
from memory_plugin.intake import indexing
from memory_plugin.providers import embedders
from tests.support.people import ago, ann, bob, found


def using(settings, embedder):
    return settings.model_copy(update={"embedder": embedder})


async def test_a_failed_download_says_what_to_do_and_words_still_work(settings, monkeypatch, caplog):
    def offline(repository, file):
        raise ConnectionError

    monkeypatch.setattr(embedders, "_fetch", offline)
    async with Memory(using(settings, "onnx:some/model")) as memory:
        await memory.record(ann, "The meetup is in Lisbon")
        await memory.flush()
        assert await found(memory, bob, "lisbon") == ["The meetup is in Lisbon"]
        stats = await memory.stats()
    assert stats.unembedded == 1
    assert "MEMORY_EMBEDDER=onnx:FOLDER" in stats.embedder_fault
    assert stats.embedder_fault in caplog.text


async def test_texts_that_the_english_model_cannot_read_are_not_alike(memory):
    await memory.record(ann, "วันนี้อากาศดี")
    await memory.record(ann, "🍕🍕")
    await memory.flush()
    assert await found(memory, bob, "รถไฟมาช้า") == await found(memory, bob, "🚀") == []


async def test_a_litellm_model_embeds_and_replaces_the_old_vectors(settings, monkeypatch):
    async def embeddings(request):
        texts = (await request.json())["input"]
        rows = [
            [1.0, 0, 0, 0] if "lisbon" in text.lower() or "city" in text else [0, *text.encode()[:3]]
            for text in texts
        ]
        data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
        return web.json_response(
            {"object": "list", "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}}
        )

    app = web.Application()
    app.router.add_post("/embeddings", embeddings)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    monkeypatch.setenv("OPENAI_API_BASE", f"http://127.0.0.1:{runner.addresses[0][1]}")
    monkeypatch.setenv("OPENAI_API_KEY", "test")

    async with Memory(settings) as memory:
        await memory.record(ann, "The meetup is in Lisbon")
        await memory.flush()
    async with Memory(using(settings, "litellm:openai/scripted")) as memory:
        await memory.flush()
        assert await found(memory, bob, "which city?") == ["The meetup is in Lisbon"]
        assert len((await memory.store.retriever.retrieve(memory.reader(bob), "")).vector(0)) == 4
    await runner.cleanup()


@pytest.mark.heavy
async def test_with_a_multilingual_model_a_spanish_question_finds_an_english_message(settings):
    model = "sentence-transformers:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    async with Memory(using(settings, model)) as memory:
        for text in ("The invoice is overdue", "My dog is called Biscuit", "We fly to Oslo on Friday"):
            await memory.record(ann, text)
        await memory.flush()
        assert (await found(memory, bob, "¿Cómo se llama su perro?"))[0] == "My dog is called Biscuit"


@pytest.mark.parametrize(("age", "batch"), [({"minutes": 1}, 200), ({"days": 1}, 128)])
async def test_a_backlog_of_live_talk_is_hurried_and_gets_the_same_vectors(settings, age, batch):
    texts = [f"note {number}" for number in range(200)]
    async with Memory(settings, background=False) as memory:
        await asyncio.gather(
            *(memory.record(ann, text, sent_at=ago(**age), spam_exempt=True) for text in texts)
        )
        assert await indexing.index_batch(memory.store) == batch
        embed = memory.store.embeddings.embed
        assert (await embed(texts[:9], hurry=True) == await embed(texts[:9])).all()
