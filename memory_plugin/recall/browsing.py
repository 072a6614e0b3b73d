"""What a person may look up in a chat without a query. Every read of text goes through the audience rule."""

from collections.abc import Sequence
from datetime import datetime

from memory_plugin.model import privacy
from memory_plugin.model.browsing import ChatCounts, ChatState, Listing, Speaker
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import SPOKEN, Chat, Item, Kind
from memory_plugin.model.privacy import Reader
from memory_plugin.recall.lines import excerpt
from memory_plugin.storage import marks, personal
from memory_plugin.storage.maintenance import counting
from memory_plugin.storage.rows import moment
from memory_plugin.store import Store


class Browser:
    """The commands' and adapters' reads. None checks that `who` is a member or an admin."""

    excerpt = staticmethod(excerpt)

    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent, self._read = store, agent, store.db.read

    def now(self) -> datetime:
        return moment(self._store.clock())

    async def state(self, who: PlatformIdentity) -> ChatState:
        return await self._read(personal.state, self._store.settings, self._agent, who)

    async def shares(self, who: PlatformIdentity) -> bool:
        """For a person in their DM: whether their sharing switch is on."""
        return privacy.shares(self._reader(who), (await self.state(who)).chat)

    async def mark(self, who: PlatformIdentity, name: str, value: float | None, *, per_person: bool) -> bool:
        """Note that a notice was given, and return whether that is news. Of several processes one is told so."""
        return await self._store.db.write(marks.put_for, self._agent, who, name, value, per_person)

    # As this person, in this chat.

    async def message(self, who: PlatformIdentity, message_id: str) -> Item | None:
        """A message of this chat, for platforms whose replies name their parent without quoting it."""
        return await self._read(personal.message, self._reader(who), message_id)

    async def still_readable(self, who: PlatformIdentity, item_ids: Sequence[int]) -> list[Item] | None:
        """The items that a context showed; None if any has since been erased or hidden."""
        return await self._read(personal.still_readable, self._reader(who), item_ids)

    async def items(self, who: PlatformIdentity, item_ids: Sequence[int]) -> Listing:
        """Also what awaits the person's confirmation, and their own messages that are hidden as spam."""
        return await self._read(personal.by_ids, self._reader(who), item_ids)

    async def about(self, who: PlatformIdentity, limit: int) -> Listing:
        """What was learnt about the person. In their DM, some facts from groups show as the words they rest on."""
        return await self._read(personal.about, self._reader(who), limit)

    async def groups_with_facts(self, who: PlatformIdentity, limit: int) -> list[Chat]:
        """For a person in their DM: the groups where something was learnt from what they said of themselves."""
        return await self._read(personal.groups_with_facts, self._reader(who), limit)

    async def shareable(self, who: PlatformIdentity, limit: int) -> Listing:
        """For a person in their DM: what follows them into groups while they share."""
        return await self._read(personal.shareable, self._reader(who), limit)

    async def last_answer(self, who: PlatformIdentity) -> Item | None:
        return await self._read(personal.last_answer, self._reader(who))

    async def own_spam(self, who: PlatformIdentity, limit: int) -> list[Item]:
        """The person's newest messages that are hidden as spam, which no search finds."""
        return await self._read(personal.own_spam, self._reader(who), limit)

    async def count_messages(self, who: PlatformIdentity) -> int:
        return await self._read(personal.count_messages, self._reader(who))

    # From this chat alone, and so fit to be printed there.

    async def newest(self, who: PlatformIdentity, kinds: Sequence[Kind], limit: int) -> list[Item]:
        return await self._read(personal.newest, self._reader(who), kinds, limit)

    async def most_active(self, who: PlatformIdentity, limit: int) -> dict[str, int]:
        """Message counts by person, largest first."""
        return await self._read(personal.most_active, self._reader(who), limit)

    async def speakers(self, who: PlatformIdentity, people: Sequence[str]) -> list[Speaker]:
        return await self._read(personal.speakers, self._everyone(who), people)

    async def suspects(self, who: PlatformIdentity) -> list[Speaker]:
        """Those who have ever been counted for spam here, the latest first."""
        return await self._read(personal.suspects, self._everyone(who))

    # No text.

    async def parties(self, who: PlatformIdentity, message_id: str) -> set[str]:
        """Who wrote a stored message of this chat and, if it was the bot, whom it answered."""
        return await self._read(personal.parties, self._agent, who, message_id)

    async def holds_protected(self, chat: Chat) -> bool:
        """Whether any of its items may not be forwarded. A summary or an answer can repeat any of them."""
        return await self._read(personal.holds_confined, chat.id)

    async def counts(self, chat: Chat | None) -> ChatCounts:
        if chat is None:
            return ChatCounts(0, 0, 0, 0)
        counts = await self._read(counting.count, self._agent, chat.key)
        messages = sum(counts.by_kind[kind] for kind in SPOKEN)
        return ChatCounts(messages, sum(counts.by_kind.values()) - messages, counts.pending, counts.spam)

    def _reader(self, who: PlatformIdentity) -> Reader:
        return self._store.reader(self._agent, who)

    def _everyone(self, who: PlatformIdentity) -> Reader:
        """For names, which a group shows to newcomers too."""
        return Reader(self._agent, who.chat, None)
