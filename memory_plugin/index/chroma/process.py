"""Embedded Chroma, in a child process that ends with its parent.

Chroma keeps Python's global lock while it writes, so in the bot's own process each batch would stop every
handler. A crash in its native code would take the bot along, too.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, cast

from memory_plugin.index.chroma.client import Chroma
from memory_plugin.model.errors import StoreError, describe


def connect(place: str | Path | None, prefix: str) -> Chroma:
    """To a server's address, a folder or, with None, RAM. This blocks."""
    return Chroma(place, prefix) if isinstance(place, str) else cast(Chroma, ChromaProcess(place, prefix))


class ChromaProcess:
    """Has the methods of `Chroma`. They run one at a time."""

    def __init__(self, folder: Path | None, prefix: str) -> None:
        self._one_at_a_time = threading.Lock()
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=Path(__file__).parent,  # away from the bot's `.env`, which chromadb would read
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,
        )
        try:
            self._ask("__init__", folder, prefix)
        except BaseException:
            self._end()
            raise

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._ask, method)

    def close(self) -> None:
        try:
            self._ask("close")
        finally:
            self._end()

    def _ask(self, method: str, *arguments: Any) -> Any:
        requests, answers = self._child.stdin, self._child.stdout
        assert requests and answers
        with self._one_at_a_time:
            try:
                pickle.dump((method, arguments), requests)
                requests.flush()
                answer = pickle.load(answers)
            except OSError, EOFError, pickle.UnpicklingError:
                raise StoreError("its process has ended") from None
        if isinstance(answer, StoreError):
            raise answer
        return answer

    def _end(self) -> None:
        self._child.kill()
        self._child.communicate()


def _serve() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager sends it to both; the parent closes
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever Chroma prints stays out of the answers
    requests, chroma = SimpleQueue[tuple[str, Any]](), Chroma.__new__(Chroma)
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    while True:
        method, arguments = requests.get()
        try:
            answer = getattr(chroma, method)(*arguments)
        except BaseException as error:  # a panic in Chroma's Rust is no `Exception`
            answer = StoreError(describe(error))
        pickle.dump(answer, answers)
        answers.flush()


def _listen(requests: SimpleQueue[tuple[str, Any]]) -> None:
    """Exits as soon as the parent is gone, even during a write: the next leader may want the folder."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
