"""Words that make a text sensitive, and requests to keep something quiet."""

import regex

from memory_plugin.language.lexicon import belongs, fold, phrases, words

_CLINICAL = regex.compile(
    r"..(itis|osis|emia|algia|ectom(y|ia)|phobi[ac]|fobia|plegi[ac]|pathy|patia|philia|holic|азол|фоби.|пати[яие]|"
    r"oxetin[ae]|alin[ae]|azepam|azolam|opram|formin|codone|statin)$"
)


def is_sensitive(text: str) -> bool:
    """Whether a text names health, money, legal trouble, family, sex, faith, politics or a secret."""
    return any(belongs(word, "sensitive") or _CLINICAL.search(fold(word)) for word in words(text))


def asks_secrecy(text: str) -> bool:
    return bool(phrases("secrecy").search(fold(text)))


def sensitivity_of(text: str) -> str:
    return "high" if is_sensitive(text) else "medium" if asks_secrecy(text) else "low"
