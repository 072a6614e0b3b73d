"""Identity, items, the audience rule, settings and errors. It imports nothing else of ours."""
