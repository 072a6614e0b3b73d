"""Finds the candidates for a read: working memory, words and vectors."""
