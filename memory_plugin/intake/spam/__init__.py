"""Telling floods from conversation, and blocking them."""
