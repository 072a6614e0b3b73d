"""Erasure on request and by the clock."""
