"""The text of a message's file, such as a transcript. It follows the sender's own words, and outlasts their edits."""

from collections.abc import Mapping
from typing import Any

from memory_plugin.intake.message import Message
from memory_plugin.model.items import Item, Learning, Status
from memory_plugin.model.limits import checked_text
from memory_plugin.storage import chats, erasing, lookup, writing
from memory_plugin.storage.maintenance.exporting import states_under
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content
from memory_plugin.store import Store

_MAX_TRIES = 3


class UnreadFiles:
    """The backlog of files to read: a row for each, with its message's id and how often it was tried.

    The handle that fetches a file lies in the message's details, and so is erased with it.
    """

    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent

    async def waiting(self, platform: str) -> list[int]:
        return sorted(map(int, await self._store.db.read(states_under, _key(self._agent, platform, ""))))

    async def take(self, platform: str, item_id: int) -> Item | None:
        """Count a try, and return the message. None if its file is no longer to be read."""

        def count_try(tx: Transaction) -> Item | None:
            key = _key(self._agent, platform, item_id)
            tries = state.get(tx, key, _MAX_TRIES)
            item = self._kept(tx, item_id) if tries < _MAX_TRIES else None
            state.put(tx, key, tries + 1 if item else None)
            return item

        return await self._store.db.write(count_try)

    async def finish(self, platform: str, taken: Item, file_text: str) -> None:
        """Add the text to the message, unless that was erased or given another file meanwhile."""

        def add_text(tx: Transaction) -> None:
            item = self._kept(tx, taken.id)
            if item and item.details["file_handle"] != taken.details["file_handle"]:
                return
            state.put(tx, _key(self._agent, platform, taken.id), None)
            if item and file_text:
                text, details = _joined(_split(item.text, item.details)[0], file_text, item.details)
                content = Content(text, name=item.name, username=item.username, details=details)
                erasing.delete_learnt_from(tx, [item.id])
                writing.rewrite(tx, item.id, content)
                if item.status is not Status.SPAM:
                    writing.set_learning(tx, [item.id], Learning.PENDING)

        file_text = checked_text(file_text).strip()
        await self._store.db.write(add_text)

    def _kept(self, tx: Transaction, item_id: int) -> Item | None:
        """The message, if it still has a file to fetch and its author is still remembered."""
        if (item := lookup.by_id(tx, item_id)) is None or "file_handle" not in item.details:
            return None
        chat = chats.by_id(tx, item.chat_id)
        return None if chats.refusal_for(tx, self._store.settings, chat, str(item.author)) else item


def queue(tx: Transaction, agent: str, platform: str, item_id: int) -> None:
    state.put(tx, _key(agent, platform, item_id), 0)


def after_edit(edit: Message, stored: str, details: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A stored message's text and details after an edit. What the bot's owner records for a file is its text."""
    own, of_file = _split(stored, details)
    stored_file = details.get("file_id")
    changed: dict[str, Any] = {"by_owner": edit.by_owner}
    if edit.by_owner and stored_file:
        of_file = _without(own, edit.text)
        own = "" if of_file == edit.text else own
    else:
        own = edit.text
        if edit.file_id != stored_file:
            is_transcript = details.get("by_owner") and not stored_file  # so the adapter had skipped it
            of_file = _without(own, stored) if is_transcript else ""
            changed |= {"file_id": edit.file_id, "file_handle": edit.file_handle}
    return _joined(own, of_file, details | changed)


def _key(agent: str, platform: str, item_id: int | str) -> str:
    return f"unread file {agent} {platform.lower()} {item_id}"


def _split(text: str, details: Mapping[str, Any]) -> tuple[str, str]:
    """The sender's own words, and the file's text."""
    own_length = len(text) - details.get("file_text_length", 0)
    return text[:own_length], text[own_length:].removeprefix("\n")


def _joined(own: str, of_file: str, details: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    text = "\n".join(filter(None, [own, of_file]))
    details = {**details, "file_text_length": len(text) - len(own)}
    return text, {name: value for name, value in details.items() if value}


def _without(caption: str, text: str) -> str:
    """The text less the caption, where it begins with that as a line of its own."""
    return "" if text == caption else text.removeprefix(f"{caption}\n")
