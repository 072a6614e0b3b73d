"""Turns the message log into facts, memories, profiles and summaries."""
