"""The work that goes over what is stored: summaries, profiles, patterns, topics and upkeep."""
