"""Connections, transactions, the schema, and how processes share them."""
