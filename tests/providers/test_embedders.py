"""The models behind the setting `embedder`."""

import asyncio
import json
import os
import shutil
import sys
import threading
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from tokenizers import Tokenizer

from memory_plugin import Memory
from memory_plugin.model.settings import DEFAULT_EMBEDDER
from memory_plugin.providers import embedders, granite, model_files
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.providers.vectors import normalised
from memory_plugin.testing import FakeEmbedder
from tests.support.people import ann, bob, found

GRANITE = DEFAULT_EMBEDDER.removeprefix("granite:")
MINILM = "onnx:Xenova/all-MiniLM-L6-v2"
# Made by sentence-transformers in float32; the heavy test below makes them again.
with np.load(Path(__file__).with_name("granite_reference.npz")) as reference:
    TEXTS, REFERENCE = reference["texts"].tolist(), reference["vectors"].astype(np.float32)


def using(settings, embedder):
    return settings.model_copy(update={"embedder": embedder})


def test_granite_gives_the_vectors_of_sentence_transformers_alone_or_in_a_batch():
    embed = embedders.load(DEFAULT_EMBEDDER).embed
    together = normalised(embed(TEXTS * 2))[: len(TEXTS)]
    alone = normalised(np.concatenate([embed([text]) for text in TEXTS]))
    assert np.vecdot(together, REFERENCE).min() > 0.995
    assert np.vecdot(alone, REFERENCE).min() > 0.995


@pytest.mark.heavy
def test_the_reference_vectors_are_those_of_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(GRANITE, model_kwargs={"dtype": "float32"})
    assert np.vecdot(model.encode(TEXTS, normalize_embeddings=True), REFERENCE).min() > 0.999


def test_granite_is_given_the_tokens_of_its_own_tokenizer():
    files = model_files.fetch(GRANITE, granite.FILES, (), lambda: None)
    ours, theirs = granite.Granite(files, lambda _: None), Tokenizer.from_file(str(files["tokenizer.json"]))
    for text in [
        *TEXTS,
        "",
        "a bell \a and \0 and \x1f",
        "private use \U000f0000 \U0010ffff",
        "é\r\n\t  ©\xad",
    ]:
        assert ours.tokens(text) == theirs.encode(text).ids
    assert len(ours.tokens("word " * 2000)) == granite.MAX_TOKENS


@pytest.mark.parametrize("name", [DEFAULT_EMBEDDER, MINILM])
async def test_every_model_is_on_one_scale(name):
    await check_the_scale(name)


@pytest.mark.heavy
async def test_e5_is_on_that_scale_too():
    await check_the_scale("sentence-transformers:intfloat/e5-small-v2")


async def check_the_scale(name):
    maps, records, again, *unrelated = await Embeddings(name).embed(
        [
            "Ann collects old maps.",
            "Ann collects vinyl records.",
            "Ann is a collector of old maps.",
            "The printer is out of toner",
            "Shall we go swimming on Saturday?",
            "Inflation fell for the third month",
        ]
    )
    assert abs(np.mean(unrelated @ maps)) < 0.15
    assert 0.4 < maps @ records < 0.75
    assert maps @ again > 0.85


@pytest.mark.meaning
async def test_a_question_finds_a_message_in_another_language_or_late_in_a_long_one(memory):
    long = (
        "We spent the evening arguing about hotels. The train leaves at nine. " * 38
        + "Priya is allergic to peanuts."
    )
    for text in ("The invoice is overdue", "Мою собаку зовут Бисквит", "We fly to Oslo on Friday", long):
        await memory.record(ann, text)
    await memory.flush()
    assert (await found(memory, bob, "¿Cómo se llama su perro?"))[0] == "Мою собаку зовут Бисквит"
    assert (await found(memory, bob, "Does anyone have a nut allergy?"))[0] == long
    embeddings = memory.store.embeddings
    cosines = (await embeddings.embed_passages([long]))[0] @ await embeddings.query("Who cannot eat nuts?")
    assert cosines[-1] > cosines[:-1].max() + 0.2


async def test_texts_that_the_english_model_cannot_read_get_no_vector():
    embeddings = Embeddings(MINILM)
    matrix = await embeddings.embed(["วันนี้อากาศดี", "🍕🍕", "¿Qué tal?"])
    assert matrix.any(axis=1).tolist() == [False, False, True]
    assert await embeddings.query("รถไฟมาช้า") is None


async def test_pooling_and_prefixes_come_from_the_models_own_config(tmp_path):
    async def configured(name, pooling, prompts):
        folder = tmp_path / name
        for file, path in model_files.fetch(MINILM[5:], embedders._ONNX_FILES, (), lambda: None).items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / file)
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
        (folder / "config_sentence_transformers.json").write_text(json.dumps({"prompts": prompts}))
        return Embeddings(f"onnx:{folder}")

    first = await configured("first", {"pooling_mode_cls_token": True}, {})
    mean = await configured("mean", {"pooling_mode": "mean"}, {"query": "ask: ", "passage": "note: "})
    (by_first,), (by_mean,), (plain,) = (
        normalised(np.array(embedders.load(name).embed(["a red bicycle"])))
        for name in (first.name, mean.name, MINILM)
    )
    assert by_mean @ plain > 0.999 > 0.9 > by_first @ plain
    asked, stored = await mean.query("a red bicycle"), await mean.embed(["a red bicycle"])
    assert 0.5 < stored[0] @ asked < 0.99


async def test_words_work_while_the_model_downloads_and_a_failure_says_what_to_do(
    settings, monkeypatch, caplog
):
    has_failed = threading.Event()

    def download(*_):
        has_failed.wait()
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    async with Memory(using(settings, "granite:some/model")) as memory:
        await memory.record(ann, "The meetup is in Lisbon")
        try:
            async with asyncio.timeout(8):  # a model on disk is waited for longer than this
                assert await found(memory, bob, "lisbon") == ["The meetup is in Lisbon"]
        finally:
            has_failed.set()
        await memory.flush()
        stats = await memory.stats()
    assert stats.unembedded == 1
    assert "Downloading the embedding model some/model" in caplog.text
    assert "MEMORY_EMBEDDER=granite:FOLDER" in stats.embedder_fault
    assert stats.embedder_fault in caplog.text


async def test_a_mirror_is_asked_though_its_timeout_is_decades(tmp_path):
    asked = []

    async def nothing_there(request):
        asked.append(request.path)
        return web.Response(status=404)

    (app := web.Application()).router.add_route("*", "/{path:.*}", nothing_there)
    program = "from memory_plugin.providers import embedders; embedders.load('granite:some/model')"
    async with TestServer(app) as mirror:
        hub = {
            "HF_ENDPOINT": f"http://localhost:{mirror.port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": "1500000000",
        }
        child = await asyncio.create_subprocess_exec(sys.executable, "-c", program, env=os.environ | hub)
        await child.wait()
    assert "/some/model/resolve/main/config.json" in asked


async def test_a_hosted_model_gets_small_batches_and_a_refused_text_blocks_no_other(settings, monkeypatch):
    async def embeddings(request):
        texts = (await request.json())["input"]
        if len(texts) > 96 or any("forbidden" in text for text in texts):
            return web.json_response({"error": {"message": "refused"}}, status=400)
        rows = FakeEmbedder(dimensions=64).embed([text.replace("city", "lisbon") for text in texts]).tolist()
        data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
        return web.json_response(
            {"object": "list", "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}}
        )

    app = web.Application()
    app.router.add_post("/embeddings", embeddings)
    async with TestServer(app) as server:
        monkeypatch.setenv("OPENAI_API_BASE", str(server.make_url("")))
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        async with Memory(using(settings, "litellm:openai/scripted"), background=False) as memory:
            many_passages = " ".join(f"This is sentence number {number}." for number in range(200))
            for text in ("Lisbon", "A forbidden text", many_passages):
                await memory.record(ann, text)
            await memory.flush()
            assert (await memory.stats()).unembedded == 0
            assert (await found(memory, bob, "city"))[0] == "Lisbon"
            assert (await found(memory, bob, "forbidden"))[0] == "A forbidden text"
