"""The database, its indexes and the embedders."""
