"""Embedded Chroma, in a child process that ends with its parent.

Chroma keeps Python's global lock while it writes, so in the bot's own process each batch would stop every
handler. A crash in its native code would take the bot along, too.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from memory_plugin.index.chroma.folder import Checksums, ChromaFolder
from memory_plugin.model.errors import StoreError

_LESS_MEMORY = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}  # it runs one call at a time
_START_TIMEOUT = 60  # seconds
_CALL_TIMEOUT = 15  # writes come in batches that take a second or two


class ChromaProcess:
    """Has the methods of `Chroma`, and looks after its files. They block, and run one at a time."""

    def __init__(self, folder: ChromaFolder, prefix: str, expected: Checksums) -> None:
        self._folder, self._one_at_a_time = folder, threading.RLock()
        damaged = folder.verify(expected)
        self._pipe = ThreadPoolExecutor(1, "memory-chroma-pipe")  # a pipe has no timeout, but a thread has
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=Path(__file__).parent,  # away from the bot's `.env`, which chromadb would read
            env=os.environ | _LESS_MEMORY | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,
        )
        try:
            self._ask("__init__", folder.path.absolute(), prefix, timeout=_START_TIMEOUT)
            self._ask("drop", {int(name.rpartition("-")[2]) for name in damaged})
            folder.checksums()
        except BaseException:
            self.close()
            raise

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._ask, method)

    @property
    def is_open(self) -> bool:
        return self._child.poll() is None

    def is_intact(self) -> bool:
        return not self._folder.was_changed()

    def checksums(self) -> Checksums:
        return self._folder.checksums()

    def add(self, chat_id: int, blobs: Mapping[int, bytes]) -> None:
        self._write("add", chat_id, blobs)

    def remove(self, chat_id: int, item_ids: Sequence[int]) -> None:
        self._write("remove", chat_id, item_ids)

    def drop(self, chat_ids: set[int]) -> None:
        self._write("drop", chat_ids)

    def close(self) -> None:
        """All that it has acknowledged is on disk, so it is simply killed, which a frozen process obeys too."""
        self._child.kill()
        self._pipe.shutdown()
        with suppress(OSError), self._child:  # closes the pipes and waits
            pass
        self._child.wait()

    def _write(self, method: str, *arguments: Any) -> None:
        with self._one_at_a_time:
            if self._folder.was_changed():  # or the damage would get into the checksums
                raise StoreError("something else has changed its files")
            self._ask(method, *arguments)
            if method != "add":
                self._folder.scrub()

    def _ask(self, method: str, *arguments: Any, timeout: float | None = None) -> Any:
        with self._one_at_a_time:
            try:
                answer = self._pipe.submit(self._exchange, method, arguments).result(timeout or _CALL_TIMEOUT)
            except TimeoutError:
                self._child.kill()
                raise StoreError("its process did not answer in time") from None
            except OSError, EOFError, RuntimeError, pickle.UnpicklingError:
                raise StoreError("its process has ended") from None
        if isinstance(answer, StoreError):
            raise answer
        return answer

    def _exchange(self, method: str, arguments: Sequence[Any]) -> Any:
        requests, answers = self._child.stdin, self._child.stdout
        assert requests and answers
        pickle.dump((method, arguments), requests)
        requests.flush()
        return pickle.load(answers)
