"""Long-term memory for aiogram bots: `setup_memory(dp)`."""

from aiogram_memory.audience import identify
from aiogram_memory.setup import setup_memory
from memory_plugin.commands import CommandNames
from memory_plugin.model.unrecorded import off_the_record

__all__ = ["CommandNames", "identify", "off_the_record", "setup_memory"]
