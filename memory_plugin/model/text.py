"""People's words and names, made safe to show: they cannot end a line or pose as its label."""

import re
import unicodedata
from functools import lru_cache

_LINE_BREAKS = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]\s*")
# Controls, and the marks that reorder or hide text. Joiners stay: emoji and Persian need them.
_UNSEEN = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
_HEADING_MARKS = re.compile(r"#{2,}")
_LABEL_MARKS = str.maketrans("[]:#", "()  ")
_LONGEST_NAME = 64


def safe_text(text: str) -> str:
    if not text.isprintable():
        text = _UNSEEN.sub("", _LINE_BREAKS.sub(" ⏎ ", text.strip()))
    return _HEADING_MARKS.sub(lambda marks: r"\#" * len(marks[0]), text) if "##" in text else text


@lru_cache(maxsize=4096)
def safe_name(name: str) -> str:
    """Without the brackets and the colon that the context's own labels use."""
    plain = unicodedata.normalize("NFKC", name).translate(_LABEL_MARKS)
    return " ".join("".join(each if each.isprintable() else " " for each in plain).split())[:_LONGEST_NAME]
