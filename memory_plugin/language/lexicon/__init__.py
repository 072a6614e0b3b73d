"""Word classes in English, Spanish and Russian, read from the TOML files beside this one.

An entry matches its word with any ending of its language. One that ends in `*` matches every word that starts with
it, one that ends in `@` needs an ending that starts with a vowel, and one with a capital matches only as written.
"""

import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Literal

WordClass = Literal[
    "sensitive", "personal", "work_verbs", "skill_verbs", "roles", "subjects", "fillers",
    "of", "links", "joins", "breaks", "company", "possessives",
    "chatter", "first_person", "other_people", "references", "negations",
    "light", "liking", "working", "dwelling",
]  # fmt: skip

_WORD = re.compile(r"\w+(?:['’]\w+)?")
_UNINFLECTED = (
    "of",
    "links",
    "joins",
    "breaks",
    "company",
    "possessives",
    "first_person",
    "other_people",
    "negations",
)
_SHORTEST_INFLECTED = 3


def fold(text: str) -> str:
    """Lower case without accents, so that spellings of one word compare equal."""
    letters = unicodedata.normalize("NFKD", text.replace("’", "'").casefold())
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))


@lru_cache(maxsize=4096)
def belongs(word: str, word_class: WordClass) -> bool:
    forms, prefixes = _entries(word_class)
    folded = fold(word)
    return word in forms or folded in forms or folded.startswith(prefixes)


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def mentions(text: str, word_class: WordClass) -> bool:
    return any(belongs(word, word_class) for word in words(text))


@cache
def phrases(name: str) -> re.Pattern[str]:
    """One pattern for a list of phrases in every language. It finds them at a word's start, in folded text."""
    choices = "|".join(fold(phrase) for language in _languages().values() for phrase in language[name])
    return re.compile(rf"\b(?:{choices})")


@cache
def day_words() -> dict[str, int]:
    """Patterns such as "yesterday", for folded text, with their distance in days."""
    return {word: days for language in _languages().values() for word, days in language["days"].items()}


@cache
def _entries(word_class: WordClass) -> tuple[frozenset[str], tuple[str, ...]]:
    forms: set[str] = set()
    prefixes: list[str] = []
    entries = [
        (language, entry) for language in _languages().values() for entry in language[word_class].split()
    ]
    for language, entry in entries:
        stem = fold(entry.rstrip("*@"))
        if entry.endswith("*"):
            prefixes.append(stem)
        elif entry.endswith("@"):
            forms.update(stem + ending for ending in language["vowel_endings"].split())
        elif entry != entry.lower():
            forms.add(entry)
        else:
            forms.add(stem)
            if word_class not in _UNINFLECTED and len(stem) >= _SHORTEST_INFLECTED:
                forms.update(stem + ending for ending in language["endings"].split())
    return frozenset(forms), tuple(prefixes)


@cache
def _languages() -> dict[str, dict[str, Any]]:
    lists = (file for file in files(__name__).iterdir() if file.name.endswith(".toml"))
    return {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text(encoding="utf-8")) for file in lists
    }
