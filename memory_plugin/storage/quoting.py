"""Reads, under the audience rule, for a reply that is being written."""

from collections.abc import Sequence

from memory_plugin.model.items import Item
from memory_plugin.model.privacy import Reader
from memory_plugin.storage import audiences, reading
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction


def message(tx: Transaction, reader: Reader, message_id: str) -> Item | None:
    """A message of the reader's chat, for platforms whose replies name their parent without quoting it."""
    audience = audiences.of(tx, reader)
    if audience.here is None:
        return None
    here = [grant for grant in audience.grants if grant.chats == (audience.here.id,)]
    return next(iter(reading.find(tx, here, items.c.key == message_id)), None)


def still_readable(tx: Transaction, reader: Reader, item_ids: Sequence[int]) -> list[Item] | None:
    """The items that a context showed; None if any has since been erased or hidden."""
    granted = reading.by_ids(tx, audiences.of(tx, reader).grants, item_ids)
    return granted if len(granted) == len(item_ids) else None
