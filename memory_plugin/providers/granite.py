"""The default embedding model, IBM's multilingual Granite, on ONNX Runtime. Everything here blocks."""

import json
import mmap
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from memory_plugin.model.errors import EmbedderError
from memory_plugin.providers.model_files import cache_folder
from memory_plugin.providers.vectors import Vector

FILES = "config.json", "tokenizer.json", "model.safetensors"
GRAPH, TOKENS = "graph.onnx", "tokens.json"
MAX_TOKENS = 512
HIDDEN = np.float32(-1e9)  # in an attention mask
TOKEN_TABLE = "embeddings.tok_embeddings.weight"

_CONVERTER = Path(__file__).with_name("granite_conversion.py")
_CONVERSION_TIMEOUT = 600  # seconds; it takes about three
# Short texts share a run, and so one pass over the weights. In a longer run, attention costs what that saves.
_TOKENS_A_RUN = 96


class Granite:
    def __init__(self, files: Mapping[str, Path], session_from: Callable[[Path], Any]) -> None:
        import tiktoken

        converted = _converted(files)
        tokens = json.loads((converted / TOKENS).read_bytes())
        ranks = {token.encode("latin-1"): rank for rank, token in enumerate(tokens.pop("vocabulary"))}
        # Some bytes, such as control characters, have no token. tiktoken needs one; `tokens` leaves it out.
        self._known = len(ranks)
        for byte in range(256):
            ranks.setdefault(bytes([byte]), len(ranks))
        # The same tokens as the `tokenizers` library gives, in a fifth of its memory and loading time.
        self._tokenizer = tiktoken.Encoding(
            "granite", pat_str=tokens["pattern"], mergeable_ranks=ranks, special_tokens={}
        )
        ranks.clear()  # tiktoken has its own copy
        self._first, self._last = tokens["first"], tokens["last"]
        self._weights = Weights(files["model.safetensors"])
        self._session = session_from(converted / GRAPH)

    def tokens(self, text: str) -> list[int]:
        known = [token for token in self._tokenizer.encode_ordinary(text) if token < self._known]
        return [self._first, *known[: MAX_TOKENS - 2], self._last]

    def embed(self, texts: Sequence[str]) -> Vector:
        runs: list[list[list[int]]] = []
        for tokens in map(self.tokens, texts):
            if not runs or sum(map(len, runs[-1])) + len(tokens) > _TOKENS_A_RUN:
                runs.append([])
            runs[-1].append(tokens)
        return np.concatenate([self._run(each) for each in runs])

    def _run(self, texts: list[list[int]]) -> Vector:
        """The texts go end to end. Positions need not restart, as the model only uses their differences."""
        text_of = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        feed = {
            "tokens": self._weights.rows(TOKEN_TABLE, list(chain(*texts)))[None],
            "mask": (text_of[:, None] != text_of)[None, None] * HIDDEN,
            "firsts": text_of.searchsorted(np.arange(len(texts))),
        }
        vectors: Vector = self._session.run(None, feed)[0][0]
        return vectors


class Weights:
    """A safetensors file in bfloat16. The large token table stays in the system's file cache, for all processes."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._start = 8 + int.from_bytes(self._map[:8], "little")
        self._tensors = json.loads(self._map[8 : self._start])

    def rows(self, name: str, rows: list[int] | slice = slice(None)) -> Vector:
        tensor = self._tensors[name]
        if tensor["dtype"] != "BF16":
            raise EmbedderError("its weights are not in bfloat16")
        whole = np.ndarray(tensor["shape"], np.uint16, self._map, self._start + tensor["data_offsets"][0])
        floats = np.left_shift(whole[rows], 16, dtype=np.uint32).view(np.float32)
        if sys.platform == "linux":  # or all 140 MB would come to count as ours
            self._map.madvise(mmap.MADV_DONTNEED)
        return floats


def _converted(files: Mapping[str, Path]) -> Path:
    """The folder with the graph and the tokens. A child makes it once, and takes its 400 MB with it."""
    weights = files["model.safetensors"].resolve()
    key = f"{weights} {weights.stat().st_size} {_CONVERTER.read_text('utf-8')}"
    folder = cache_folder() / f"granite-{sha256(key.encode()).hexdigest()[:16]}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            made = Path(scratch, "made")
            made.mkdir()
            done = subprocess.run(
                [sys.executable, "-P", _CONVERTER, *(files[name] for name in FILES), made],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                capture_output=True,
                timeout=_CONVERSION_TIMEOUT,
            )
            if done.returncode:
                reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise EmbedderError(f"it could not be converted: {reason or done.returncode}")
            with suppress(OSError):  # another process was first
                made.rename(folder)
    return folder
