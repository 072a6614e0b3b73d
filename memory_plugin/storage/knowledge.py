"""The chunks of what the bot's owner stored. A chunk's slot is a hash of its source, then one of its text."""

from collections.abc import Mapping, Sequence
from hashlib import sha256

from memory_plugin.model import privacy
from memory_plugin.model.items import KNOWLEDGE, Item, Kind
from memory_plugin.model.privacy import Reader
from memory_plugin.storage import audiences, chats, erasing, lookup, reading, removal, writing
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content, NewItem


def slot(source: str | None, chunk: str) -> str:
    """A chunk that two sources share is kept for each, so that it outlives either."""
    return _slot_prefix(source) + sha256(chunk.encode()).hexdigest()[:32]


def add(
    tx: Transaction, agent: str, chunks: Mapping[str, Content], source: str | None, category: str | None
) -> list[Item]:
    """Store the chunks that are new, by slot, and drop those that the source no longer has."""
    home = chats.ensure_knowledge(tx, agent)
    held = lookup.by_slots(tx, home.id, chunks)
    if source:
        earlier = lookup.slots_under(tx, home.id, _slot_prefix(source))
        erasing.delete_learnt_from(tx, outdated := [earlier[slot] for slot in earlier.keys() - chunks.keys()])
        removal.hide(tx, outdated)
    new = {
        slot: NewItem(content, Kind.KNOWLEDGE, tx.now, {"slot": slot, "category": category})
        for slot, content in chunks.items()
        if slot not in held
    }
    held |= zip(new, writing.add(tx, home.id, list(new.values())), strict=True)
    return reading.by_ids(tx, privacy.owners_view([home]), [held[slot] for slot in chunks])


def readable(tx: Transaction, reader: Reader) -> list[Item]:
    return reading.find(tx, audiences.of(tx, reader).grants)


def named(tx: Transaction, agent: str, source_or_id: str) -> Sequence[int]:
    """The ids of a source's chunks, or else of the one chunk with that id."""
    if (home := chats.find(tx, agent, KNOWLEDGE)) is None:
        return []
    ids = list(lookup.slots_under(tx, home.id, _slot_prefix(source_or_id)).values())
    if not ids and source_or_id.isdecimal() and len(source_or_id) < 16:
        return [item.id for item in reading.by_ids(tx, privacy.owners_view([home]), [int(source_or_id)])]
    return ids


def remove(tx: Transaction, agent: str, source_or_id: str) -> int:
    return removal.erase(tx, one_of(items.c.id, named(tx, agent, source_or_id)))


def _slot_prefix(source: str | None) -> str:
    return sha256((source or "").encode(errors="replace")).hexdigest()[:16]
