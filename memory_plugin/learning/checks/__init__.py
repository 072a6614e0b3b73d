"""The local checks on what a model writes. None of them trusts it."""
