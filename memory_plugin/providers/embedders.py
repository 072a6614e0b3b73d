"""The embedding models. Everything here blocks, and imports its library only when it is chosen."""

import ctypes
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from memory_plugin.model.errors import EmbedderError, describe, missing_extra
from memory_plugin.providers import granite, lazy_litellm, model_files
from memory_plugin.providers.vectors import Vector

_CORES = min(os.process_cpu_count() or 1, 4)
_ENGLISH_VOCABULARY = 60_000  # multilingual models know twice as many tokens, or more
_ONNX_FILES = "tokenizer.json", "onnx/model_quantized.onnx"
_POOLING, _PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
_HOSTED_TIMEOUT = 20  # seconds

type OnDownload = Callable[[], object]


class Embedder(Protocol):
    """An embedding model of your own, for `Memory(settings, embedder=...)`."""

    @property
    def name(self) -> str:
        """Stored with the vectors. When it changes, they are all made again."""

    def embed(self, texts: Sequence[str]) -> ArrayLike:
        """A vector for each of at most 96 texts. It is called in threads, so it may block."""


@dataclass(frozen=True)
class Backend:
    """A loaded model, and how to use it."""

    embed: Callable[[Sequence[str]], ArrayLike]
    threads: int = 1  # how many calls at once make it faster
    latin_only: bool = False  # it gives unrelated texts in other scripts almost the same vector
    query_prefix: str = ""
    document_prefix: str = ""


def check_installed(name: str) -> None:
    if name.startswith("sentence-transformers:") and find_spec("sentence_transformers") is None:
        raise missing_extra(f"The setting embedder = {name}", "sentence-transformers")


def load(name: str, on_download: OnDownload = lambda: None) -> Backend:
    """One copy of a model for the whole process. `name` is a value of the setting `embedder`."""
    model_files.configure_hub()
    kind, _, source = name.partition(":")
    if name not in _loaded:
        try:
            _loaded[name] = _LOADERS[kind](source, on_download)
        except Exception as error:
            raise EmbedderError(
                f"The embedding model {source} could not be loaded ({describe(error)}), so memory searches by "
                "words alone and will try again. Check its name and that huggingface.co can be reached, or "
                f"download it elsewhere and set MEMORY_EMBEDDER={kind}:FOLDER."
            ) from None
        release_freed_memory()
    return _loaded[name]


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed, such as a model's buffers, until it is asked. Others need no asking."""
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def _granite(source: str, on_download: OnDownload) -> Backend:
    files = model_files.fetch(source, granite.FILES, (), on_download)
    return Backend(granite.Granite(files, _onnx_session).embed, _CORES)


def _onnx(source: str, on_download: OnDownload) -> Backend:
    """A model in the layout of Xenova's repositories. Without a pooling config, its tokens are averaged."""
    from tokenizers import Tokenizer

    files = model_files.fetch(source, _ONNX_FILES, (_POOLING, _PROMPTS), on_download)
    configs = {name: json.loads(files[name].read_bytes()) for name in files.keys() - _ONNX_FILES}
    pooled = _pooled_tokens(configs.get(_POOLING, {}))
    tokenizer = Tokenizer.from_file(str(files["tokenizer.json"]))
    tokenizer.no_padding()
    tokenizer.enable_truncation(granite.MAX_TOKENS)
    session = _onnx_session(files["onnx/model_quantized.onnx"])
    inputs = [each.name for each in session.get_inputs()]

    def embed_one(text: str) -> Vector:
        # A batch is hardly faster, and its 8-bit scales would make a text's vector depend on the others.
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: Vector = session.run(None, {name: feed[name] for name in inputs})[0][0, pooled].sum(axis=0)
        return vector

    return Backend(
        lambda texts: [embed_one(text) for text in texts],
        _CORES,
        tokenizer.get_vocab_size() < _ENGLISH_VOCABULARY,
        *_prefixes(configs.get(_PROMPTS, {}).get("prompts") or {}),
    )


def _sentence_transformers(source: str, _: OnDownload) -> Backend:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(source)
    return Backend(
        lambda texts: model.encode(list(texts), prompt="", show_progress_bar=False),
        1,  # torch has threads of its own
        len(model.tokenizer) < _ENGLISH_VOCABULARY,
        *_prefixes(model.prompts),
    )


def _litellm(source: str, _: OnDownload) -> Backend:
    """Its key and address come from litellm's own variables, such as OPENAI_API_KEY and OPENAI_API_BASE."""
    litellm = lazy_litellm.load()

    def embed(texts: Sequence[str]) -> list[list[float]]:
        reply = litellm.embedding(model=source, input=list(texts), timeout=_HOSTED_TIMEOUT)
        return [row["embedding"] for row in sorted(reply.data, key=lambda row: row["index"])]

    return Backend(embed)


def _onnx_session(path: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # texts run side by side instead, and a query never queues
    options.enable_mem_pattern = False  # it would keep a plan, and a buffer, for each length of text
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _pooled_tokens(config: Mapping[str, Any]) -> slice:
    """sentence-transformers writes either `pooling_mode` or a flag for each mode."""
    flagged = (key.removeprefix("pooling_mode_") for key, value in config.items() if value is True)
    modes = {config.get("pooling_mode"), *flagged}
    if modes & {"cls", "cls_token"}:
        return slice(1)
    if modes & {"max", "max_tokens", "weightedmean", "weightedmean_tokens"}:
        raise EmbedderError("its pooling needs the sentence-transformers back end")
    return slice(-1, None) if "lasttoken" in modes else slice(None)


def _prefixes(prompts: Mapping[str, str | None]) -> tuple[str, str]:
    """For a query and for a document, under the names that sentence-transformers looks for."""
    document = prompts.get("document") or prompts.get("passage") or prompts.get("corpus")
    return prompts.get("query") or "", document or ""


_LOADERS = {
    "granite": _granite,
    "onnx": _onnx,
    "sentence-transformers": _sentence_transformers,
    "litellm": _litellm,
}
_loaded: dict[str, Backend] = {}
