"""Turns the voice notes, photos and documents of stored messages into text, in the background."""

import asyncio
from collections.abc import Awaitable, Callable

from memory_plugin.memory import Memory
from memory_plugin.model.errors import InputError
from memory_plugin.model.faults import TaskRunner
from memory_plugin.model.media import Media, MediaReader
from memory_plugin.model.metrics import report_fault

type Download = Callable[[str], Awaitable[Media]]  # takes a `Message.file_handle`

_TIMEOUT = 300  # seconds
_AT_ONCE = 2
_MAX_STARTED = 1000  # any more wait in the store, for the next `start_waiting`


class FileReader:
    """One bot account's. With no `read`, files go to the configured model."""

    def __init__(self, memory: Memory, platform: str, tasks: TaskRunner, read: MediaReader | None) -> None:
        self._memory, self._platform, self._tasks = memory, platform, tasks
        self._read = read or self._describe
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._started: set[int] = set()

    def start(self, item_id: int, download: Download) -> None:
        if item_id not in self._started and len(self._started) < _MAX_STARTED:
            self._started.add(item_id)
            task = self._tasks.start("Reading a file", self._read_file(item_id, download))
            task.add_done_callback(lambda _: self._started.discard(item_id))

    async def start_waiting(self, download: Download) -> None:
        """For the files that a restart or a fault left unread."""
        for item_id in await self._memory.unread_files.waiting(self._platform):
            self.start(item_id, download)

    async def _read_file(self, item_id: int, download: Download) -> None:
        files = self._memory.unread_files
        async with self._slots:
            while item := await files.take(self._platform, item_id):  # again if an edit swapped the file
                try:
                    async with asyncio.timeout(_TIMEOUT):
                        text = await self._read(await download(item.details["file_handle"]))
                except InputError as error:  # another try would fail too
                    report_fault("Reading a file", error)
                    text = None
                await files.finish(self._platform, item, text or "")

    async def _describe(self, media: Media) -> str:
        return await self._memory.learning.describe_media(media.data, media.mime_type, media.filename)
