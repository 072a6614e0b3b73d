"""History in and out: Telegram Desktop's JSON exports, and our own."""

import asyncio
from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path
from typing import IO

from memory_plugin.history import exports
from memory_plugin.history.own_import import OwnImport
from memory_plugin.history.report import ImportReport, OnProgress
from memory_plugin.history.survey import Survey, survey
from memory_plugin.history.telegram_import import ChatImport
from memory_plugin.model.errors import InputError
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.store import Store

__all__ = ["History", "ImportReport", "Survey"]


class History:
    """For the bot's owner. Nothing here checks who is asking."""

    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent

    async def survey(self, path: Path | str) -> Survey:
        """What an export holds. Raises `InputError` for a file that cannot be imported."""
        return await asyncio.to_thread(survey, Path(path))

    async def import_file(
        self,
        source: Path | str | Survey,
        *,
        chats: Sequence[str] = (),
        timezone: tzinfo | None = None,
        on_progress: OnProgress = lambda _: None,
    ) -> ImportReport:
        """Store what is new in an export, so that a second call resumes the first.

        The messages can be found by their words when this returns. No model sees them before
        `learning.release_held`. `timezone` is the exporter's, for old files that give local times only.
        """
        found = source if isinstance(source, Survey) else await self.survey(source)
        if found.own_version:
            if chats:
                raise InputError("A memory-plugin export is imported whole. Export the one chat by itself.")
            return await OwnImport(self._store, self._agent, found.path, found.own_version).run(on_progress)
        chosen = found.choose(list(chats))
        imports = [ChatImport(self._store, self._agent, chat, timezone) for chat in chosen]
        for each in imports:
            await each.check()
        report = ImportReport(total=sum(chat.entries for chat in chosen))
        for each, entries in zip(imports, found.entries_of(chosen), strict=True):
            await each.run(entries, report, on_progress)
        return report

    async def export(self, file: IO[bytes], chat: str | None = None) -> int:
        """Write the agent's memory, or one chat's, as of one moment. Returns the number of items."""
        return await self._store.db.read(exports.write_all, file, self._agent, chat)

    async def export_person(self, identity: PlatformIdentity) -> bytes:
        """This person's data as far as they may read it in this chat, as JSON: the export to hand to them."""
        return await self._store.db.read(exports.readable_about, self._store.reader(self._agent, identity))

    async def export_about(self, person: str) -> bytes:
        """All that any of the agent's chats holds of a person, as readable JSON."""
        return await self._store.db.read(exports.everything_about, self._agent, person)
