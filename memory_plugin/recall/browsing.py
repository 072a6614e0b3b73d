"""What a person may look up in a chat without a query. Every read goes through the audience rule."""

from collections.abc import Sequence

from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Item
from memory_plugin.model.privacy import Reader
from memory_plugin.storage import personal
from memory_plugin.store import Store


class Browser:
    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent

    async def message(self, who: PlatformIdentity, message_id: str) -> Item | None:
        """A message of this chat, for platforms whose replies name their parent without quoting it."""
        return await self._store.db.read(personal.message, self._reader(who), message_id)

    async def still_readable(self, who: PlatformIdentity, item_ids: Sequence[int]) -> list[Item] | None:
        """The items that a context showed; None if any has since been erased or hidden."""
        return await self._store.db.read(personal.still_readable, self._reader(who), item_ids)

    def _reader(self, who: PlatformIdentity) -> Reader:
        return self._store.reader(self._agent, who)
