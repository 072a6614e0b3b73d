"""Long-term memory for chat bots."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memory_plugin.memory import Memory
    from memory_plugin.model.errors import (
        InputError,
        LimitError,
        MemoryPluginError,
        SettingsError,
        StoreError,
    )
    from memory_plugin.model.identity import PlatformIdentity
    from memory_plugin.model.items import Item, Kind, Receipt
    from memory_plugin.model.settings import Persona, Settings
    from memory_plugin.model.stats import Stats
    from memory_plugin.recall import Hit, MemoryContext, Quote

__all__ = [
    "Hit",
    "InputError",
    "Item",
    "Kind",
    "LimitError",
    "Memory",
    "MemoryContext",
    "MemoryPluginError",
    "Persona",
    "PlatformIdentity",
    "Quote",
    "Receipt",
    "Settings",
    "SettingsError",
    "Stats",
    "StoreError",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, lightest module first, so that the command line's help needs none of them."""
        if name in __all__:
            for module in (
                "model.errors",
                "model.identity",
                "model.items",
                "model.settings",
                "model.stats",
                "recall",
                "memory",
            ):
                if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
