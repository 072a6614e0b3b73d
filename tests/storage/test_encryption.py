"""With a key, no file tells what was said."""

import signal
import sys

import pytest
from pydantic import SecretStr

from memory_plugin import Memory
from memory_plugin.model.errors import InputError, SettingsError, StoreError
from memory_plugin.storage.maintenance.encryption import encrypt
from tests.support.looking import fake_memory
from tests.support.people import PET, ann, bob, files_holding, found
from tests.support.scenes import chroma_has_pet, contents_of, recalls_pet, run_script
from tests.support.stores import embedded_only

pytestmark = embedded_only

KEY, OTHER_KEY = 'it\'s a "key"; ключ', "another key"


def keyed(settings, key):
    return settings.model_copy(update={"encryption_key": key and SecretStr(key)})


async def has_pet(settings):
    async with fake_memory(settings, background=False) as memory:
        return PET in await found(memory, bob, "biscuit")


async def test_a_new_store_is_encrypted_and_a_wrong_or_missing_key_changes_nothing(embedded):
    async with fake_memory(keyed(embedded, KEY)) as memory:
        await memory.record(ann, PET)
        await memory.flush()
        for trace in ("Biscuit", "telegram:1", "SQLite format"):
            assert files_holding(memory, trace) == []
    before = contents_of(embedded.data_dir)
    for key, cause in ((OTHER_KEY, "encryption_key is wrong"), (None, "encryption_key is not set")):
        with pytest.raises(StoreError, match=cause) as refusal:
            await Memory(keyed(embedded, key)).open()
        assert OTHER_KEY not in str(refusal.value)
    with pytest.raises(StoreError, match="encryption_key is wrong"):
        encrypt(keyed(embedded, OTHER_KEY), "a third")
    assert contents_of(embedded.data_dir) == before
    assert await has_pet(keyed(embedded, KEY))


@pytest.mark.slow
@pytest.mark.parametrize(("key", "wrong"), [(KEY, OTHER_KEY), (KEY, None), (None, KEY)])
async def test_a_wrong_key_after_a_kill_loses_nothing_from_the_log(embedded, key, wrong):
    script = f"await Memory().record(ann, {PET!r}); os.kill(os.getpid(), 9)"
    await run_script(keyed(embedded, key), script, status=-signal.SIGKILL)
    with pytest.raises(StoreError, match="encrypt"):
        await Memory(keyed(embedded, wrong)).open()
    assert await has_pet(keyed(embedded, key))


async def test_an_existing_store_is_encrypted_and_its_vectors_leave_the_disk(outgrown):
    settings = keyed(outgrown, KEY)
    with (outgrown.data_dir / "memory.db").open("rb") as plain:
        assert encrypt(settings)
        assert not plain.read().strip(b"\0")
    assert not encrypt(settings)
    for _start in range(2):
        async with Memory(settings) as memory:
            assert await recalls_pet(memory)
            await memory.flush()
            assert await chroma_has_pet(memory) is None
            assert files_holding(memory, "Biscuit") == []
            assert not (outgrown.data_dir / "chroma").exists()
    async with Memory(settings) as memory:
        await memory.flush()
        await memory.forget(ann)
        assert not await recalls_pet(memory)


async def test_the_key_is_changed(outgrown):
    encrypt(outgrown, KEY)
    assert encrypt(keyed(outgrown, KEY), OTHER_KEY)
    assert await has_pet(keyed(outgrown, OTHER_KEY))
    with pytest.raises(StoreError, match="wrong"):
        await has_pet(keyed(outgrown, KEY))


@pytest.mark.slow
@pytest.mark.parametrize(("call", "count"), [("replace", 1), ("replace", 2), ("unlink", 1)])
async def test_a_kill_while_encrypting_leaves_a_whole_store(outgrown, call, count):
    script = f"""
        from memory_plugin.storage.maintenance.encryption import encrypt
        calls, real = [], os.{call}
        def dying(path, *more, **options):
            calls.extend([path] if "memory.db" in str(path) else [])
            return os.kill(os.getpid(), 9) if len(calls) == {count} else real(path, *more, **options)
        os.{call} = dying
        encrypt(Settings(), {KEY!r})
    """
    await run_script(outgrown, script, status=-signal.SIGKILL)
    was_replaced = (call, count) != ("replace", 1)
    assert await has_pet(keyed(outgrown, KEY if was_replaced else None))
    assert encrypt(outgrown, KEY) != was_replaced
    assert list(contents_of(outgrown.data_dir)) == ["memory.db"]
    assert b"Biscuit" not in contents_of(outgrown.data_dir)["memory.db"]


async def test_a_store_in_use_is_not_encrypted(outgrown):
    async with Memory(outgrown, background=False):
        with pytest.raises(StoreError, match="Stop the bot"):
            encrypt(outgrown, KEY)
    assert await has_pet(outgrown)


async def test_what_is_missing_is_named(embedded, monkeypatch):
    with pytest.raises(SettingsError, match="MEMORY_ENCRYPTION_KEY"):
        encrypt(embedded)
    with pytest.raises(InputError, match="no store"):
        encrypt(embedded, KEY)
    monkeypatch.setitem(sys.modules, "sqlcipher3", None)
    with pytest.raises(SettingsError, match=r"\[encryption\]"):
        await Memory(keyed(embedded, KEY)).open()
    assert not contents_of(embedded.data_dir)
