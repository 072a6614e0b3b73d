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


def stack_of(error: BaseException) -> str:
    """Where an unexpected fault and its causes arose, with no value or message in it. Ours explain themselves."""
    lines, seen = list[str](), set[int]()
    cause = None if isinstance(error, MemoryPluginError) else error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        lines.append(f"{'Caused by ' if lines else ''}{type(cause).__name__}, most recent call last:")
        lines += [
            f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}'
            for frame, line in traceback.walk_tb(cause.__traceback__)
        ]
        cause = cause.__cause__ or cause.__context__
    return "".join(f"\n{line}" for line in lines)
