"""How a reply went, credited to the items that it used."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from memory_plugin.model.errors import InputError
from memory_plugin.model.items import SPOKEN, Item
from memory_plugin.model.limits import checked_id
from memory_plugin.model.privacy import Reader
from memory_plugin.recall.results import MemoryContext
from memory_plugin.storage import audiences, chats, reading, votes
from memory_plugin.storage.audiences import Audience
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

WENT_WELL, WENT_BADLY = 0.5, -0.3
RATINGS = {5: 2.0, 4: 1.0, 3: 0.0, 2: -0.5, 1: -1.5}
_PLEASED = frozenset("👍❤🔥🥰👏😁🎉🤩🙏👌😍💯🏆🤝🤗🫡😘🆒😎⚡✅⭐🙌😊💪")
_DISPLEASED = frozenset("👎💩🤮🤬😡🤡🖕🥱🤨💔❌😠🙄")
_SHORTCODES = {"+1": "👍", "thumbsup": "👍", "heart": "❤", "fire": "🔥", "-1": "👎", "thumbsdown": "👎"}
_SHORTCODE = re.compile(r":([\w+-]+):")


class Feedback:
    """Each method returns how many items it moved."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def react(self, reader: Reader, message_id: str, emojis: Sequence[str]) -> int:
        signs = _SHORTCODE.sub(lambda code: _SHORTCODES.get(code[1], ""), "".join(emojis))
        mood = bool(_PLEASED.intersection(signs)) - bool(_DISPLEASED.intersection(signs))
        used = partial(_used_by, checked_id(message_id, "message_id"))
        return await self._vote(reader, used, "reaction", {1: WENT_WELL, 0: 0, -1: WENT_BADLY}[mood])

    async def report(self, reader: Reader, context: MemoryContext, *, success: bool) -> int:
        """That a handler returned says too little about each of twenty messages, so only learnt items count."""
        ids = [
            item.id for item in context.items if item.kind not in SPOKEN and item.id in context.recalled_ids
        ]
        if not ids:
            return 0
        return await self._vote(
            reader, partial(_visible, ids), "outcome", WENT_WELL if success else WENT_BADLY
        )

    async def rate(self, reader: Reader, rating: int, message_id: str | None, item_id: int | None) -> int:
        if isinstance(rating, bool) or rating not in RATINGS:
            raise InputError("rating must be a whole number from 1 to 5")
        if message_id is not None and item_id is None:
            rated = partial(_used_by, checked_id(message_id, "message_id"))
        elif message_id is None and item_id is not None:
            rated = partial(_required, item_id)
        else:
            raise InputError("a rating needs either the message_id of a bot's reply or an item_id")
        return await self._vote(reader, rated, "rating", RATINGS[rating])

    async def _vote(
        self, reader: Reader, find: Callable[[Transaction, Audience], list[Item]], way: str, value: float
    ) -> int:
        def write(tx: Transaction) -> int:
            audience, person = audiences.of(tx, reader), reader.person
            rated = find(tx, audience)
            # A vote is a record of the person, so it needs the same consent as a message of theirs.
            if (
                not rated
                or person is None
                or chats.refusal_for(tx, self._store.settings, audience.here, person)
            ):
                return 0
            return votes.cast(tx, rated, person, way, value)

        return await self._store.db.write(write)


def _visible(item_ids: Sequence[int], tx: Transaction, audience: Audience) -> list[Item]:
    return reading.by_ids(tx, audience.grants, item_ids)


def _required(item_id: int, tx: Transaction, audience: Audience) -> list[Item]:
    if found := _visible([item_id], tx, audience):
        return found
    raise InputError("there is no item with this item_id that this person may see in this chat")


def _used_by(message_id: str, tx: Transaction, audience: Audience) -> list[Item]:
    if audience.here is None:
        return []
    replies = reading.reply_of_bot(tx, audience.grants, audience.here.id, message_id)
    recalled = [each for reply in replies for each in reply.details.get("recalled", ())]
    return reading.by_ids(tx, audience.grants, recalled)
