"""The program of embedded Chroma's process: it runs the methods of `Chroma` that its parent names."""

import os
import pickle
import signal
import sys
import threading
from queue import SimpleQueue
from typing import Any

from memory_plugin.index.chroma.client import Chroma
from memory_plugin.model.errors import StoreError, describe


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
