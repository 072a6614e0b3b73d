"""The first pass over an export: what it is and what it holds. A broken file is refused before any change."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from memory_plugin.history import json_file
from memory_plugin.history.records import FORMAT, VERSION
from memory_plugin.history.telegram_chats import ExportedChat, listed_chats
from memory_plugin.model.errors import InputError


@dataclass
class Survey:
    path: Path
    chats: list[ExportedChat] = field(default_factory=list)  # of a Telegram export
    is_full_account: bool = False
    own_version: int | None = None  # of our own export's format

    def choose(self, wanted: list[str]) -> list[ExportedChat]:
        """The chats with those names, ids or keys. A file of a single chat needs no choice."""
        if not wanted and self.is_full_account:
            raise InputError(f"{self.path} holds a whole account. Choose the chats to import.")
        chosen = [self._named(each) for each in wanted] or self.chats
        for chat in chosen:
            if chat.obstacle:
                raise InputError(f"This chat cannot be imported: it is {chat.obstacle}.")
        return [chat for chat in self.chats if any(chat is each for each in chosen)]

    def entries_of(self, chosen: list[ExportedChat]) -> Iterator[Iterator[Any]]:
        """Each chosen chat's entries, to be used up in turn. The file is not read again for each."""
        for prefix, section in groupby(chosen, key=lambda chat: chat.prefix):
            entries, passed = json_file.values_at(self.path, prefix), 0
            for chat in section:
                yield islice(entries, chat.skipped - passed, chat.skipped - passed + chat.entries)
                passed = chat.skipped + chat.entries

    def _named(self, wanted: str) -> ExportedChat:
        by_id = [
            chat for chat in self.chats if wanted in map(str, (chat.key, chat.chat_id, chat.exported_id))
        ]
        found = by_id or [chat for chat in self.chats if wanted.casefold() == (chat.name or "").casefold()]
        if len(found) != 1:
            how_many = "several chats" if found else "no chat"
            raise InputError(f"{self.path} has {how_many} called {wanted}. Give a chat's id from its list.")
        return found[0]


def survey(path: Path) -> Survey:
    """`path` is the file, or the folder that Telegram Desktop wrote."""
    if path.is_dir():
        is_html = not (path / "result.json").exists() and (path / "messages.html").exists()
        path /= "messages.html" if is_html else "result.json"
    found, single = Survey(path), ExportedChat("messages.item")
    seen: dict[str, object] = {}
    with json_file.walk(path) as walker:
        for key in walker.keys():  # noqa: SIM118
            if key in seen:  # the second pass could not tell whose messages are whose
                raise InputError(f"{path} is not valid JSON: one of its fields stands twice.")
            seen[key] = None
            if key in ("chats", "left_chats"):
                found.chats += listed_chats(key, walker)
            elif key in ("format", "version"):
                seen[key] = walker.take()
            elif key == "records":
                for _ in walker.entries():
                    walker.skip()
            else:
                single.read(key, walker)

    if seen.get("format") == FORMAT and "records" in seen:
        if not isinstance(version := seen.get("version"), int) or not 1 <= version <= VERSION:
            raise InputError(f"{path} is from a newer version of memory-plugin. Upgrade it, and try again.")
        found.own_version = version
    elif any(chat.type for chat in found.chats):
        found.is_full_account = True
    elif single.type and "messages" in seen:
        found.chats = [single]
    else:
        raise InputError(
            f"{path} is JSON, but it holds no chats of a Telegram Desktop export, "
            "nor was it written by `memory-plugin export` of an agent or a chat."
        )
    return found
