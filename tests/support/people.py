"""A small cast, and ways to look at what memory shows and what its files hold."""

from datetime import UTC, datetime, timedelta

import numpy as np

from memory_plugin import MemoryContext, PlatformIdentity
from memory_plugin.intake import admission
from memory_plugin.intake.message import Message
from memory_plugin.model.faults import log_and_continue
from memory_plugin.storage import chats, writing

PET = "My greyhound is called Biscuit"
ann = PlatformIdentity.in_group("telegram", "1", "-100", "Ann")
bob = PlatformIdentity.in_group("telegram", "2", "-100", "Bob")
ann_elsewhere = PlatformIdentity.in_group("telegram", "1", "-200", "Ann")
ann_dm = PlatformIdentity.in_dm("telegram", "1", "Ann")
bob_dm = PlatformIdentity.in_dm("telegram", "2", "Bob")


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


async def found(memory, who, query, limit=10):
    return [hit.text for hit in await memory.search(who, query, limit=limit)]


async def context_or_empty(memory, who, query):
    """As a handler gets it."""
    context = await log_and_continue("Recall", memory.context(who, query), timeout=15)
    return MemoryContext.after_fault(who, query) if context is None else context


async def shown(memory, who, query):
    """Everything that a search and a context show."""
    context = await memory.context(who, query, budget=100_000, recent_limit=200, memory_limit=200)
    return "\n".join([context.formatted, *await found(memory, who, query, 200)])


def files_holding(memory, needle):
    needle = needle.encode() if isinstance(needle, str) else needle
    files = (path for path in memory.settings.data_dir.rglob("*") if path.is_file())
    # Closing a file drops this process's locks on it, and the shared-memory index holds no rows.
    return [path.name for path in files if not path.name.endswith("-shm") and needle in path.read_bytes()]


def files_with_vector(folder, vector):
    """Those that hold it, give or take rounding, as floats at any offset."""

    def holds(data):
        for offset in range(4):
            floats = np.frombuffer(data[offset:][: (len(data) - offset) // 4 * 4], np.float32)
            starts = np.arange(max(len(floats) - 16, 0))
            for index in range(16):
                with np.errstate(all="ignore"):
                    starts = starts[np.abs(floats[starts + index] - vector[index]) < 0.002]
            if len(starts):
                return True
        return False

    return [path.name for path in folder.glob("chroma/**/*") if path.is_file() and holds(path.read_bytes())]


async def fill(memory, who, count):
    """Enough small talk to push earlier messages out of working memory."""
    things = ["lunch", "weather", "football", "traffic", "coffee", "music", "weekend"]

    def add(tx):
        chat = chats.ensure(tx, memory.agent_id, who)
        chats.ensure_member(tx, chat.id, who.person)
        said = (Message(identity=who, text=f"{things[n % 7]} {n}", spam_exempt=True) for n in range(count))
        writing.add(
            tx,
            chat.id,
            [admission.new_item(chat, each, None, tx.now + n / 1e6) for n, each in enumerate(said)],
        )

    await memory.store.db.write(add)
