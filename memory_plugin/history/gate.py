"""What an import may not bring in: the words of those who opted out, and all that was erased."""

import math
from collections.abc import Iterable

from memory_plugin.model.identity import Place
from memory_plugin.model.items import Chat, Refusal
from memory_plugin.model.settings import Settings
from memory_plugin.storage import chats
from memory_plugin.storage.chats import Member
from memory_plugin.storage.erasing import everywhere_key
from memory_plugin.storage.maintenance import importing
from memory_plugin.storage.sql.session import Transaction


class Gate:
    """One chat's consents and erasures, as of one transaction."""

    def __init__(self, tx: Transaction, settings: Settings, chat: Chat, people: Iterable[str]) -> None:
        self._settings, self.chat = settings, chat
        keys = {everywhere_key(chat.agent, person): person for person in people}
        self.everywhere = {keys[key]: until for key, until in importing.states(tx, keys).items()}
        self.members = importing.members_among(tx, chat.id, keys.values())

    def refusal(self, person: str, at: float) -> Refusal | None:
        member = self.members.get(person) or Member()
        if at <= max(self.chat.erased_until, member.erased_until, self.everywhere.get(person, 0)):
            return Refusal.ERASED
        return chats.refusal(self._settings, self.chat, member)

    def let_in(self, tx: Transaction, person: str, said_at: float | None) -> None:
        """Membership is how their own words reach their DM, and how an erasure finds this chat."""
        if person not in self.members:
            self.members[person] = chats.ensure_member(tx, self.chat.id, person)
        # Where a group hides its past from newcomers, a message proves that its author was there.
        member = self.members[person]
        if said_at and self.chat.place == Place.GROUP and said_at < (member.seen_at or math.inf):
            chats.change_member(tx, self.chat.id, person, seen_at=said_at)
            self.members[person] = member._replace(seen_at=said_at)
