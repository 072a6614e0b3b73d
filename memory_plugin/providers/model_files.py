"""A model's files, from a folder or the Hugging Face hub, and the cache of what is computed from them."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from logging import getLogger
from pathlib import Path

from memory_plugin.model.limits import DAY


def configure_hub() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants

    # Mirrors' guides tell people to set decades, which overflows the wait for a connection.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, DAY)


def fetch(
    source: str, needed: Sequence[str], optional: Sequence[str], on_download: Callable[[], object]
) -> dict[str, Path]:
    """The paths of the files that exist. Once the needed ones are here, the hub is never asked again."""
    names = [*optional, *needed]
    if Path(source).is_dir():
        return {name: path for name in names if (path := Path(source, name)).is_file() or name in needed}
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    found = {name: at for name in names if isinstance(at := try_to_load_from_cache(source, name), str)}
    if not found.keys() >= set(needed):
        on_download()
        getLogger("memory_plugin").warning(
            "Downloading the embedding model %s, once. Until it is here, memory searches by words.", source
        )
        for name in optional:
            with suppress(EntryNotFoundError):
                found[name] = hf_hub_download(source, name)
        found |= {name: hf_hub_download(source, name) for name in needed}
    return {name: Path(path) for name, path in found.items()}


@cache
def cache_folder() -> Path:
    """Beside the hub's downloads. Where that cannot be written, as in some containers, a temporary one."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    folder = Path(HF_ASSETS_CACHE, "memory-plugin")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else Path(_temporary_folder().name)


@cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """Cached, so that it lasts until the process ends."""
    return tempfile.TemporaryDirectory(prefix="memory-plugin-")
