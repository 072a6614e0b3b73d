"""How a reply went, credited to the items that it used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from memory_plugin.model.errors import InputError
from memory_plugin.model.items import SPOKEN, Item
from memory_plugin.model.privacy import Reader
from memory_plugin.model.settings import Settings
from memory_plugin.storage import audiences, chats, reading, votes
from memory_plugin.storage.audiences import Audience
from memory_plugin.storage.sql.session import Transaction

WENT_WELL, WENT_BADLY = 0.5, -0.3
RATINGS = {5: 2.0, 4: 1.0, 3: 0.0, 2: -0.5, 1: -1.5}
_PLEASED = frozenset("👍❤🔥🥰👏😁🎉🤩🙏👌😍💯🏆🤝🤗🫡😘🆒😎⚡✅⭐🙌😊💪")
_DISPLEASED = frozenset("👎💩🤮🤬😡🤡🖕🥱🤨💔❌😠🙄")
_SHORTCODES = {"+1": "👍", "thumbsup": "👍", "heart": "❤", "fire": "🔥", "-1": "👎", "thumbsdown": "👎"}
_SHORTCODE = re.compile(r":([\w+-]+):")


@dataclass(frozen=True)
class Voter:
    """One person in one chat. Each method is a write transaction, and returns how many items it moved."""

    settings: Settings
    reader: Reader

    def react(self, tx: Transaction, message_id: str, emojis: Sequence[str]) -> int:
        signs = _SHORTCODE.sub(lambda code: _SHORTCODES.get(code[1], ""), "".join(emojis))
        mood = bool(_PLEASED.intersection(signs)) - bool(_DISPLEASED.intersection(signs))
        audience = audiences.of(tx, self.reader)
        value = {1: WENT_WELL, 0: 0, -1: WENT_BADLY}[mood]
        return self._vote(tx, audience, _used_by(tx, audience, message_id), "reaction", value)

    def report(self, tx: Transaction, item_ids: Sequence[int], success: bool) -> int:
        audience = audiences.of(tx, self.reader)
        used = reading.by_ids(tx, audience.grants, item_ids)
        return self._vote(tx, audience, used, "outcome", WENT_WELL if success else WENT_BADLY)

    def rate(self, tx: Transaction, rating: int, message_id: str | None, item_id: int | None) -> int:
        if isinstance(rating, bool) or rating not in RATINGS:
            raise InputError("rating must be a whole number from 1 to 5")
        audience = audiences.of(tx, self.reader)
        if message_id is not None and item_id is None:
            rated = _used_by(tx, audience, message_id)
        elif message_id is not None or item_id is None:
            raise InputError("a rating needs either the message_id of a bot's reply or an item_id")
        elif not (rated := reading.by_ids(tx, audience.grants, [item_id])):
            raise InputError("there is no item with this item_id that this person may see in this chat")
        return self._vote(tx, audience, rated, "rating", RATINGS[rating])

    def _vote(self, tx: Transaction, audience: Audience, rated: list[Item], way: str, value: float) -> int:
        """A vote is a record of the person, so it needs the same leave as a message of theirs."""
        person = self.reader.person
        if not rated or person is None or chats.refusal_for(tx, self.settings, audience.here, person):
            return 0
        return votes.cast(tx, rated, person, way, value)


def judged_by_outcome(shown: Sequence[Item], recalled_ids: Sequence[int]) -> list[int]:
    """That a handler returned says too little about each of twenty messages, so only learnt items count."""
    return [item.id for item in shown if item.kind not in SPOKEN and item.id in recalled_ids]


def _used_by(tx: Transaction, audience: Audience, message_id: str) -> list[Item]:
    if audience.here is None:
        return []
    replies = reading.reply_of_bot(tx, audience.grants, audience.here.id, message_id)
    recalled = [each for reply in replies for each in reply.details.get("recalled", ())]
    return reading.by_ids(tx, audience.grants, recalled)
