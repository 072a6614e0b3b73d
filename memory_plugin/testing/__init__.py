"""Fakes for tests of a bot: no download, no network, and the same result every time."""

from memory_plugin.testing.embedder import FakeEmbedder
from memory_plugin.testing.model import Call, Line, ScriptedModel

__all__ = ["Call", "FakeEmbedder", "Line", "ScriptedModel"]
