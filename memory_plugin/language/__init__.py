"""Search terms, names and dates, with no language setting.

`data/` has a file for each language. Every key is optional, and every file applies to every text.

- `stop_words` give no search term, so none may mean something in another language ("die", "war", "son").
- `irregular` pairs the forms that a stemmer cannot take back to their word with that word.
- `dates` adds to dateparser's words: see `dates.py`. `|` separates the spellings of one entry.
  Its `ordinary` words are dates elsewhere, but not in a text that has more words of this file.
- `examples` are sentences of each kind that `index/intents.py` learns to tell apart. A multilingual embedder
  carries them over to the languages that have no file.
"""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def languages() -> dict[str, dict[str, Any]]:
    """Each language's data, by its ISO code."""
    found = sorted((files(__name__) / "data").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in found}
