"""What the fork server loads once, so that starting a bot is cheap."""

from importlib import import_module

from memory_plugin.providers import lazy_litellm

for module in ("benchmarks.crashing.upgrades", "alembic.command", "openai.resources"):
    import_module(module)
lazy_litellm.load()
