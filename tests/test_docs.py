"""The manual's Python examples run, a page's blocks in order, and its links lead somewhere."""

import ast
import inspect
import re
from pathlib import Path

import pytest

from memory_plugin import Memory

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
_LOCAL_LINK = re.compile(r"\]\((?!https?:|#)([^)#]+)")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if _PYTHON.search(page.read_text())], ids=lambda page: page.name
)
async def test_the_examples_run(page):
    namespace = {"__name__": "example"}
    for block in _PYTHON.findall(page.read_text()):
        code = compile(block, page.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(running := eval(code, namespace)):
            await running
    for value in list(namespace.values()):
        if isinstance(value, Memory):
            await value.close()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    assert [link for link in _LOCAL_LINK.findall(page.read_text()) if not (page.parent / link).exists()] == []
