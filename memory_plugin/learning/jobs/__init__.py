"""The work that goes over what is stored: summaries, profiles, patterns, topics and upkeep."""

from memory_plugin.learning.jobs.steps import JOBS

__all__ = ["JOBS"]
