"""The embedding models. Everything here blocks, and imports its library only when it is chosen."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Protocol

import numpy as np

from memory_plugin.model.errors import EmbedderError, describe, missing_extra
from memory_plugin.providers import lazy_litellm
from memory_plugin.providers.vectors import Vector, normalised

_MAX_TOKENS = 256
_POOLED_AT_ONCE = 8
_ENGLISH_VOCABULARY = 60_000  # multilingual models know twice as many tokens, or more


class Embedder(Protocol):
    latin_only: bool  # it gives unrelated texts in other scripts almost the same vector
    threads: int  # how many calls at once make it faster

    def embed(self, texts: Sequence[str]) -> Vector:
        """A unit row for each text."""


class OnnxEmbedder:
    """A mean-pooled model in the layout of Xenova's repositories, from the hub or a folder."""

    threads = min(os.cpu_count() or 1, 4)

    def __init__(self, repository: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # texts run side by side instead, and a query never queues
        self._session = onnxruntime.InferenceSession(
            _fetch(repository, "onnx/model_quantized.onnx"), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(_fetch(repository, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self.latin_only = self._tokenizer.get_vocab_size() < _ENGLISH_VOCABULARY

    def embed(self, texts: Sequence[str]) -> Vector:
        starts = range(0, len(texts), _POOLED_AT_ONCE)
        return normalised(np.concatenate([self._pooled(texts[at : at + _POOLED_AT_ONCE]) for at in starts]))

    def _pooled(self, texts: Sequence[str]) -> Vector:
        """One sum for several texts, as each sum gives up the GIL and must wait to get it back."""
        by_token = [self._by_token(text) for text in texts]
        starts = list(accumulate(map(len, by_token[:-1]), initial=0))
        return np.add.reduceat(np.concatenate(by_token), starts)

    def _by_token(self, text: str) -> Vector:
        # A batch is hardly faster, and its int8 scales would make a text's vector depend on its company.
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states: Vector = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return states


class SentenceTransformersEmbedder:
    threads = 1  # torch has its own

    def __init__(self, name: str) -> None:
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(name)
        self.latin_only = len(self._model.tokenizer) < _ENGLISH_VOCABULARY

    def embed(self, texts: Sequence[str]) -> Vector:
        return normalised(np.array(self._model.encode(list(texts), show_progress_bar=False), np.float32))


class LiteLLMEmbedder:
    """Its key and address come from litellm's own variables, such as OPENAI_API_KEY and OPENAI_API_BASE."""

    latin_only = False
    threads = 1

    def __init__(self, name: str) -> None:
        self._litellm, self._name = lazy_litellm.load(), name

    def embed(self, texts: Sequence[str]) -> Vector:
        reply = self._litellm.embedding(model=self._name, input=list(texts), timeout=20)
        rows = sorted(reply.data, key=lambda row: row["index"])
        return normalised(np.array([row["embedding"] for row in rows], np.float32))


_BACK_ENDS: dict[str, Callable[[str], Embedder]] = {
    "onnx": OnnxEmbedder,
    "sentence-transformers": SentenceTransformersEmbedder,
    "litellm": LiteLLMEmbedder,
}


def check_installed(name: str) -> None:
    if name.startswith("sentence-transformers:") and find_spec("sentence_transformers") is None:
        raise missing_extra(f"The setting embedder = {name}", "sentence-transformers")


@cache
def load(name: str) -> Embedder:
    """One copy of a model for the whole process."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    back_end, _, model = name.partition(":")
    try:
        return _BACK_ENDS[back_end](model)
    except Exception as error:
        raise EmbedderError(
            f"The embedding model {model} could not be loaded ({describe(error)}), so memory searches by words "
            "alone and will try again. Check its name and that huggingface.co can be reached, or download it "
            f"elsewhere and set MEMORY_EMBEDDER={back_end}:FOLDER."
        ) from None


def _fetch(repository: str, file: str) -> str:
    if (local := Path(repository, file)).is_file():
        return str(local)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, file)  # a bot that has its model asks the hub nothing
    return cached if isinstance(cached, str) else hf_hub_download(repository, file)
