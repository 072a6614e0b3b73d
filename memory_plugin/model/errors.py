"""Every error that the library raises on purpose. None of them holds message text or a secret."""

import traceback
from pathlib import Path


class MemoryPluginError(Exception):
    """The base of them all. Its message names the cause and, where there is one, the fix."""


class SettingsError(MemoryPluginError, ValueError):
    """A setting is wrong, or needs an extra that is not installed."""


class InputError(MemoryPluginError, ValueError):
    """An argument or a file cannot be used. Nothing was changed."""


class LimitError(InputError):
    """Input is past a stated limit of size or rate."""


class StoreError(MemoryPluginError):
    """The store cannot be used: it is locked, full, damaged, encrypted, too new or out of reach."""


class EmbedderError(MemoryPluginError):
    """The embedding model could not be loaded or run. Search by words goes on."""


def missing_extra(feature: str, extra: str) -> SettingsError:
    return SettingsError(f"{feature} needs the extra [{extra}]: pip install 'memory-plugin[{extra}]'")


def describe(error: BaseException) -> str:
    """A fault in words that are safe to log: other libraries put their input into their messages."""
    if isinstance(error, MemoryPluginError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}"
