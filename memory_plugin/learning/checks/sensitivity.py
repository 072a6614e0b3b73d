"""Words that make a text sensitive, and requests to keep something quiet."""

from collections.abc import Sequence

import regex

from memory_plugin.language.lexicon import belongs, fold, phrases, words
from memory_plugin.language.terms import terms_of
from memory_plugin.learning.transcript import BUDGET
from memory_plugin.model.details import Sensitivity
from memory_plugin.model.items import Item

_MAX_DIGEST = 1500  # characters
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+")
_CLINICAL = regex.compile(
    r"..(itis|osis|emia|algia|ectom(y|ia)|phobi[ac]|fobia|plegi[ac]|pathy|patia|philia|holic|азол|фоби.|пати[яие]|"
    r"oxetin[ae]|alin[ae]|azepam|azolam|opram|formin|codone|statin)$"
)


def is_sensitive(text: str) -> bool:
    """Whether a text names health, money, legal trouble, family, sex, faith, politics or a secret."""
    return any(belongs(word, "sensitive") or _CLINICAL.search(fold(word)) for word in words(text))


def asks_secrecy(text: str) -> bool:
    return bool(phrases("secrecy").search(fold(text)))


def sensitivity_of(text: str) -> Sensitivity:
    return "high" if is_sensitive(text) else "medium" if asks_secrecy(text) else "low"


def is_unfounded(text: str, shown: Sequence[Item]) -> bool:
    """Whether a model's text brings up something sensitive, and has no word in common with what was said."""
    if not is_sensitive(text):
        return False
    claim = set(terms_of(text)).difference(*(terms_of(item.name or "") for item in shown))
    return all(claim.isdisjoint(terms_of(item.text[:BUDGET])) for item in shown)


def without_unfounded(text: str, shown: Sequence[Item]) -> str:
    """A summary or profile, less its unfounded sentences."""
    sentences = _SENTENCE_END.split(text[:_MAX_DIGEST])
    return " ".join(sentence for sentence in sentences if not is_unfounded(sentence, shown)) or "…"
