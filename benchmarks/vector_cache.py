"""Keeps the embedder's vectors on disk, so that a second run over the same texts takes seconds."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from memory_plugin.providers import embedders


@contextmanager
def cached_vectors(path: Path | None) -> Iterator[None]:
    """For every embedder that is loaded meanwhile. With no path, nothing is cached."""
    load = embedders.load

    def load_cached(name, *arguments):
        backend = load(name, *arguments)

        def embed(texts):
            with closing(sqlite3.connect(path, timeout=60)) as db, db:
                db.execute("PRAGMA synchronous = OFF")
                db.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (model, text, vector, PRIMARY KEY (model, text))"
                )
                find = "SELECT vector FROM vectors WHERE model = ? AND text = ?"
                found = {text: row[0] for text in texts for row in db.execute(find, (name, text))}
                if missing := [text for text in texts if text not in found]:
                    found |= zip(
                        missing, map(bytes, np.array(backend.embed(missing), np.float32)), strict=True
                    )
                    rows = [(name, text, found[text]) for text in missing]
                    db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
            return np.array([np.frombuffer(found[text], np.float32) for text in texts])

        return replace(backend, embed=embed)

    with patch.object(embedders, "load", load_cached if path else load):
        yield
