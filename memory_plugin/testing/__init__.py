"""Fakes for tests of a bot: no download, no network, and the same result every time."""
