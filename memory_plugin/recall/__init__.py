"""Finds what matters for a query, and writes it out for a prompt."""

from memory_plugin.recall.recaller import Recaller
from memory_plugin.recall.results import Expert, Formatted, Hit, MemoryContext, Quote

__all__ = ["Expert", "Formatted", "Hit", "MemoryContext", "Quote", "Recaller"]
