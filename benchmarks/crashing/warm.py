"""What the fork server loads once, so that starting a bot is cheap."""

from importlib import import_module

from memory_plugin.model.settings import DEFAULT_EMBEDDER
from memory_plugin.providers import embedders, lazy_litellm

for module in ("benchmarks.crashing.bot", "alembic.command", "openai.resources"):
    import_module(module)
lazy_litellm.load()
embedders.load(DEFAULT_EMBEDDER)
