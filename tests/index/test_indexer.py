"""How items get their vectors, from an embedder of one's own."""

import tarfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from memory_plugin import Memory, PlatformIdentity, Settings, SettingsError
from memory_plugin.model.errors import EmbedderError
from memory_plugin.providers.vectors import Packed, pack
from memory_plugin.storage import embedding_queue
from memory_plugin.testing import FakeEmbedder
from tests.support.people import PET, ago, ann, bob, files_holding, fill, found
from tests.support.scenes import pet_vector, run_script


class Watched(FakeEmbedder):
    def __init__(self, name="watched"):
        super().__init__(name)
        self.texts, self.is_down = [], False

    def embed(self, texts):
        if self.is_down:
            raise ConnectionError
        self.texts += texts
        return super().embed(texts).tolist()


async def test_an_answered_message_is_embedded_once(settings):
    async with Memory(settings, embedder=(embedder := Watched()), background=False) as memory:
        await memory.record(ann, PET, message_id="1")
        await memory.context(ann, PET, message_id="1")
        await memory.flush()
        assert embedder.texts.count(PET) == 1
        assert files_holding(memory, pack(await pet_vector(memory))[:32]) or settings.database_url


async def test_a_live_message_is_embedded_before_a_backlog_of_history(settings):
    async with Memory(settings, embedder=(embedder := Watched()), background=False) as memory:
        await fill(memory, bob, 150)
        await memory.record(ann, PET)
        await memory.record(ann, "An old message that arrives late", sent_at=ago(days=300))
        await memory.store.indexer.embed_batch()
    assert PET in embedder.texts
    assert "An old message that arrives late" not in embedder.texts


async def test_an_embedder_that_is_down_loses_no_vector(settings):
    async with Memory(settings, embedder=(embedder := Watched()), background=False) as memory:
        await memory.flush()
        await memory.record(ann, PET)
        embedder.is_down = True
        with pytest.raises(EmbedderError):
            await memory.store.indexer.embed_batch()
        assert await found(memory, bob, "greyhound") == [PET]
        embedder.is_down = False
        await memory.flush()
    assert PET in embedder.texts


async def test_an_embedder_that_breaks_the_protocol_is_told_how(settings):
    with pytest.raises(SettingsError, match="needs a `name`"):
        Memory(settings, embedder=object())
    embedder = FakeEmbedder()
    embedder.embed = lambda texts: [[1.0, 2.0]]
    async with Memory(settings, embedder=embedder) as memory:
        await memory.flush()
        assert "one vector of finite numbers for each text" in (await memory.stats()).embedder_fault


async def test_two_models_vectors_never_meet(settings):
    async with Memory(settings, embedder=FakeEmbedder("old"), background=False) as old:
        await old.record(ann, PET)
        await old.flush()
        old_vector = await pet_vector(old)
    async with old, Memory(settings, embedder=FakeEmbedder("new"), background=False) as new:
        assert not await new.store.db.read(embedding_queue.is_comparable, new.store.embeddings.version)
        assert await found(new, bob, "greyhound") == [PET]
        await new.flush()
        assert await new.store.db.read(embedding_queue.is_comparable, new.store.embeddings.version)
        assert not await old.store.db.read(embedding_queue.is_comparable, old.store.embeddings.version)
        assert await found(old, bob, "greyhound") == [PET]
    assert files_holding(new, pack(old_vector)[:32]) == []


@pytest.mark.parametrize(("name", "key"), [("plain", None), ("encrypted", "the released key")])
async def test_a_released_store_moves_to_a_new_embedder_while_recall_goes_on(tmp_path, name, key):
    with tarfile.open(Path(__file__).parents[1] / f"released/0001-{name}.tar.xz") as tar:
        tar.extractall(tmp_path)
    settings = Settings(data_dir=tmp_path / "data", encryption_key=key)
    clock = datetime(2026, 3, 1, 0, 10, tzinfo=UTC).timestamp
    reader = PlatformIdentity.in_group("telegram", "bob", "-100")
    async with Memory(settings, embedder=FakeEmbedder(), background=False, clock=clock) as memory:
        before, times = await memory.stats(), []
        while True:
            assert "The rope is in locker 47" in await found(memory, reader, "locker")
            if not (batch := await memory.store.indexer.embed_batch()):
                break
            times += [item.at for item in batch]
        await memory.flush()
        after = await memory.stats()
    assert len(times) >= before.messages > 1000
    assert times == sorted(times, reverse=True)
    assert (after.messages, after.unembedded, after.archived > 0) == (before.messages, 0, key is None)


async def test_embedding_goes_on_in_a_second_event_loop_and_after_a_fork(embedded):
    await run_script(
        embedded,
        """
        import signal
        from memory_plugin.testing import FakeEmbedder
        memory = Memory(embedder=FakeEmbedder())

        async def use(text):
            await memory.record(ann, text)
            await asyncio.gather(memory.flush(), memory.flush())
            assert (await memory.stats()).unembedded == 0
            assert await memory.store.embeddings.query(text) is not None

        def in_turn():
            asyncio.run(use("first loop"))
            asyncio.run(use("second loop"))
            asyncio.run(memory.close())
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
            else:
                signal.alarm(30)
                asyncio.run(use("forked"))
                os._exit(0)

        await asyncio.to_thread(in_turn)
        """,
    )


def test_a_long_text_is_as_near_as_its_best_passage_however_the_rows_are_cut():
    axes = np.eye(4, dtype=np.float32)
    blobs = [pack(axes[:3]), pack(axes[3]), None, pack(axes[[0, 3, 2]])]
    packed = Packed.of(blobs[:2]).spliced(slice(0, 2), Packed.of(blobs[2:], 4))
    assert packed.cosines(axes[2]).tolist() == [1, 0, 0, 1]
    assert [packed.best_passage(row, axes[3]) for row in (1, 3)] == [0, 0]
    assert packed.best_passage(3, axes[2]) == 1
    later = packed.spliced(slice(1, 4), Packed.of(blobs[:1]))
    assert [later.blob(row) for row in (0, 2, 3)] == [blobs[1], blobs[3], blobs[0]]
