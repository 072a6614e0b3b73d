"""Long-term memory for chat bots."""
