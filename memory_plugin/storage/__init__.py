"""The database, and all SQL. A query is a plain function of a transaction."""
