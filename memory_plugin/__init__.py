"""Long-term memory for chat bots."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memory_plugin.admin import Admin
    from memory_plugin.history import ImportReport, Survey
    from memory_plugin.intake.events import ChatEvents
    from memory_plugin.intake.message import Message
    from memory_plugin.intake.spam.blocks import Block, SpamStatus
    from memory_plugin.learning.estimate import Estimate
    from memory_plugin.learning.extraction import Learnt
    from memory_plugin.memory import Memory
    from memory_plugin.model.details import Details
    from memory_plugin.model.digest import Digest, DigestPoint
    from memory_plugin.model.errors import (
        EmbedderError,
        InputError,
        LimitError,
        MemoryPluginError,
        SettingsError,
        StoreError,
    )
    from memory_plugin.model.identity import Place, PlatformIdentity
    from memory_plugin.model.items import Item, Kind, Receipt, Refusal, Status
    from memory_plugin.model.media import Media, MediaReader
    from memory_plugin.model.settings import Persona, Settings
    from memory_plugin.model.stats import Stats
    from memory_plugin.providers.answering import ask_model
    from memory_plugin.providers.embedders import Embedder
    from memory_plugin.providers.models import Completion, Model, ModelError
    from memory_plugin.recall import Expert, Hit, MemoryContext, Quote
    from memory_plugin.storage.chat_events import Stay
    from memory_plugin.tools import MemoryTools, ToolResult

__all__ = [
    "Admin",
    "Block",
    "ChatEvents",
    "Completion",
    "Details",
    "Digest",
    "DigestPoint",
    "Embedder",
    "EmbedderError",
    "Estimate",
    "Expert",
    "Hit",
    "ImportReport",
    "InputError",
    "Item",
    "Kind",
    "Learnt",
    "LimitError",
    "Media",
    "MediaReader",
    "Memory",
    "MemoryContext",
    "MemoryPluginError",
    "MemoryTools",
    "Message",
    "Model",
    "ModelError",
    "Persona",
    "Place",
    "PlatformIdentity",
    "Quote",
    "Receipt",
    "Refusal",
    "Settings",
    "SettingsError",
    "SpamStatus",
    "Stats",
    "Status",
    "Stay",
    "StoreError",
    "Survey",
    "ToolResult",
    "ask_model",
]
# Lightest first.
_MODULES = (
    "model.errors",
    "model.identity",
    "model.items",
    "model.details",
    "model.digest",
    "model.settings",
    "model.stats",
    "model.media",
    "intake.message",
    "intake.spam.blocks",
    "storage.chat_events",
    "providers.embedders",
    "providers.models",
    "intake.events",
    "providers.answering",
    "recall",
    "learning.extraction",
    "learning.estimate",
    "history",
    "tools",
    "memory",
    "admin",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that the command line's help needs none of them."""
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                globals()[name] = found
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
