import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from memory_plugin import Memory, PlatformIdentity, Settings
from memory_plugin.language.terms import name_terms, terms_of
from memory_plugin.testing import FakeEmbedder


async def test_a_released_store_gets_todays_terms_and_erasure_takes_them_all(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released/0001-plain.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    ann = PlatformIdentity.in_group("telegram", "ann", "-100", "Ann")

    def indexed(item):
        with closing(sqlite3.connect(tmp_path / "data/memory.db")) as db:
            return {term for (term,) in db.execute("SELECT term FROM words WHERE item_id = ?", [item.id])}

    async with Memory(
        Settings(data_dir=tmp_path / "data"), embedder=FakeEmbedder(), background=False
    ) as memory:
        hers = await memory.messages(ann, author="Ann")
        assert hers
        for item in hers:
            assert indexed(item) == {*terms_of(item.text), *name_terms(item.name, item.username)}
        await memory.forget(ann)
        assert not any(map(indexed, hers))
