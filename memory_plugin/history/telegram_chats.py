"""The chats of a Telegram Desktop export, and the ids under which a bot knows them."""

from dataclasses import dataclass, field
from typing import Any

from memory_plugin.history.json_file import Walker
from memory_plugin.model.identity import dm_key, group_key, person_key

PLATFORM = "telegram"

_CHANNEL_BASE = 10**12
_LARGEST_ID = 2**63
# While ids were written as numbers, their kind was added to them.
_USER_SHIFT, _CHAT_SHIFT = 2**32, 2**33
_SUPERGROUPS = ("private_supergroup", "public_supergroup")
_CHANNELS = ("private_channel", "public_channel")


@dataclass
class ExportedChat:
    prefix: str  # where its list of messages lies in the file
    skipped: int = 0  # how many messages of other chats come first under that prefix
    entries: int = 0
    name: str | None = None
    type: str | None = None
    exported_id: int | None = None
    authors: list[Any] = field(default_factory=list)  # the first two, as written

    @property
    def is_channel(self) -> bool:
        return self.type in _CHANNELS

    @property
    def is_dm(self) -> bool:
        return self.type == "bot_chat"

    @property
    def shares_message_ids(self) -> bool:
        """Elsewhere each account numbers the messages in its own way."""
        return self.type in _SUPERGROUPS or self.is_channel

    @property
    def bot_id(self) -> int | None:
        return self._own_id(_USER_SHIFT) if self.is_dm else None

    @property
    def chat_id(self) -> int | None:
        """The Bot API's id; None for a chat that no bot is in."""
        if self.is_dm:
            return next((user for user in map(author_id, self.authors) if user != self.bot_id), None)
        if (own := self._own_id(_CHAT_SHIFT)) is None:
            return None
        if self.shares_message_ids:
            return -(_CHANNEL_BASE + own)
        return -own if self.type == "private_group" else None

    @property
    def key(self) -> str | None:
        if (chat_id := self.chat_id) is None:
            return None
        return dm_key(person_key(PLATFORM, str(chat_id))) if self.is_dm else group_key(PLATFORM, str(chat_id))

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be imported, if so."""
        if self.key:
            return None
        if self.type == "personal_chat":
            return "a private chat between two people, which no bot is in"
        if self.is_dm:
            return "a chat with a bot in which the person wrote nothing"
        return (
            "not a group, a channel or a chat with a bot"
            if self.exported_id
            else "a chat whose id is no whole number"
        )

    def _own_id(self, shift: int) -> int | None:
        has_shifts = any(isinstance(author, int) for author in self.authors)
        if has_shifts and self.exported_id and self.exported_id > shift:
            return self.exported_id - shift
        return self.exported_id

    def read(self, key: str, walker: Walker) -> None:
        """Take in one field of the chat's object."""
        if key == "messages":
            for _ in walker.entries():
                self.entries += 1
                self._note_author(walker)
            return
        value = walker.take()
        if key == "id":
            self.exported_id = _positive(value)
        elif key == "name" and isinstance(value, str):
            self.name = value
        elif key == "type" and isinstance(value, str):
            self.type = value

    def _note_author(self, walker: Walker) -> None:
        if len(self.authors) == 2:
            walker.skip()
            return
        for key in walker.keys():  # noqa: SIM118
            value = walker.take()
            if key == "from_id" and author_id(value) and value not in self.authors:
                self.authors = [*self.authors, value][:2]


def listed_chats(section: str, walker: Walker) -> list[ExportedChat]:
    """Those of a full account's `chats` or `left_chats`."""
    chats: list[ExportedChat] = []
    for key in walker.keys():  # noqa: SIM118
        if key != "list":
            walker.skip()
            continue
        for _ in walker.entries():
            before = chats[-1].skipped + chats[-1].entries if chats else 0
            chats.append(chat := ExportedChat(f"{section}.list.item.messages.item", before))
            for field_name in walker.keys():  # noqa: SIM118
                chat.read(field_name, walker)
    return chats


def author_id(written: Any) -> int | None:
    """The Bot API's id of a `from_id`: negative where a chat or channel spoke in its own name."""
    if isinstance(written, str):
        for kind, sign, base in (("user", 1, 0), ("channel", -1, _CHANNEL_BASE), ("chat", -1, 0)):
            if written.startswith(kind) and (number := _positive(written.removeprefix(kind))):
                return sign * (base + number)
        return None
    if (number := _positive(written)) is None:
        return None
    return -(_CHANNEL_BASE + number - _CHAT_SHIFT) if number > _CHAT_SHIFT else number % _USER_SHIFT or None


def _positive(value: Any) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        value = int(value)
    return value if type(value) is int and 0 < value < _LARGEST_ID else None
