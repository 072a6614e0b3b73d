"""The check on text that sums up many messages, and so has no one quotation to stand on."""

import re
from collections.abc import Sequence

from memory_plugin.language.lexicon import words
from memory_plugin.learning.checks.sensitivity import is_sensitive
from memory_plugin.learning.transcript import BUDGET
from memory_plugin.model.items import Item

MAX_DIGEST = 1000  # characters
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def without_guesses(text: str, shown: Sequence[Item]) -> str:
    """The text, less each sentence that touches on something sensitive which nobody has brought up."""
    sentences = _SENTENCE_END.split(text[:MAX_DIGEST])
    return " ".join(sentence for sentence in sentences if not is_guess(sentence, shown)) or "…"


def is_guess(text: str, shown: Sequence[Item]) -> bool:
    touchy = [word.casefold()[:5] for word in words(text) if is_sensitive(word)]
    said = " ".join(f"{item.name} {item.text[:BUDGET]}" for item in shown).casefold() if touchy else ""
    return any(stem not in said for stem in touchy)
