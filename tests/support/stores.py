"""Empty stores for tests: embedded, or on the servers that `.ci/services` starts."""

import os
from contextlib import contextmanager
from uuid import uuid4

import psycopg
import pytest
from sqlalchemy import make_url

from memory_plugin import Settings

DATABASE_URL = os.environ.get("TEST_DATABASE_URL")
CHROMA_URL = os.environ.get("TEST_CHROMA_URL")

needs_servers = pytest.mark.skipif(not DATABASE_URL, reason="run it through .ci/services")
embedded_only = pytest.mark.skipif(bool(DATABASE_URL), reason="it concerns the embedded store's files")


@contextmanager
def empty_store(folder, **values):
    """Settings for a store of its own, on the servers if they are there."""
    if not DATABASE_URL:
        yield Settings(data_dir=folder, **values)
        return
    name = f"test_{uuid4().hex}"
    url = make_url(DATABASE_URL).set(database=name).render_as_string(hide_password=False)
    _run(f"CREATE DATABASE {name}")
    try:
        yield Settings(data_dir=folder, **{"database_url": url, "chroma_url": CHROMA_URL} | values)
    finally:
        _run(f"DROP DATABASE {name} WITH (FORCE)")


def _run(statement):
    with psycopg.connect(DATABASE_URL, autocommit=True) as connection:
        connection.execute(statement)
