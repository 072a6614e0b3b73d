"""What the tests of faults share."""

import asyncio
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from memory_plugin.model.privacy import Grant
from memory_plugin.providers.vectors import unpack
from memory_plugin.storage import reading, stored_vectors
from memory_plugin.storage.reading import Filter
from tests.support.people import PET, ago, ann, bob, fill, found

_PRELUDE = """
import asyncio, os, sys
from memory_plugin import *
from memory_plugin.model.errors import *
from tests.support.people import *
"""


async def outgrow(memory):
    """Leaves PET beyond working memory, among 300 vectors in Chroma."""
    await memory.record(ann, PET, message_id="pet", sent_at=ago(days=30))
    await fill(memory, bob, 1050)
    await memory.flush()


async def pet_vector(memory):
    return (await memory.store.embeddings.embed([PET]))[0]


async def stored_pet_vector(memory):
    """It differs a little from `pet_vector`, as the texts of one batch share their rounding."""
    pet = await memory.browse.message(ann, "pet")
    return unpack([(await memory.store.db.read(stored_vectors.by_ids, Grant((1,)), [pet.id]))[pet.id]])[0]


async def chroma_has_pet(memory):
    """None while Chroma does not answer."""
    whole_chat, vector = Grant((1,)), await pet_vector(memory)
    if (nearest := await memory.store.chroma.nearest(whole_chat, vector, 1, Filter())) is None:
        return None
    found = await memory.store.db.read(reading.by_ids, [whole_chat], [max(nearest, key=nearest.get)])
    assert found, "Chroma still lists an erased item"
    return [item.text for item in found] == [PET]


async def recalls_pet(memory):
    """By meaning alone: the query has no word of the message."""
    return PET in await found(memory, bob, "who owns a dog?")


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.glob("memory.db*")}


async def eventually(check, timeout=30):
    async with asyncio.timeout(timeout):
        while not await check():
            await asyncio.sleep(0.05)


def start_script(settings, source, **variables):
    """Python in a process of its own, where `Settings()` are `settings`."""
    variables |= {"MEMORY_DATA_DIR": str(settings.data_dir), "PYTHONPATH": str(Path(__file__).parents[2])}
    for name in ("database_url", "encryption_key"):
        if secret := getattr(settings, name):
            variables[f"MEMORY_{name.upper()}"] = secret.get_secret_value()
    variables["MEMORY_CHROMA_URL"] = settings.chroma_url or ""
    script = f"{_PRELUDE}\nasync def main():\n{textwrap.indent(textwrap.dedent(source), '    ')}\nasyncio.run(main())"
    return subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | variables, stdout=subprocess.PIPE, text=True
    )


async def run_script(settings, source, *, status=0, **variables):
    with start_script(settings, source, **variables) as process:
        output, _ = await asyncio.to_thread(process.communicate)
    assert process.returncode == status
    return output
