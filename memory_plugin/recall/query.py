"""What a query asks for, as far as its wording tells."""

import re
from dataclasses import dataclass
from typing import Self

from memory_plugin.index.retriever import QUERY_CHARACTERS
from memory_plugin.language.dates import ASKS, Period, periods, traits_of
from memory_plugin.language.terms import words_of
from memory_plugin.storage.rows import moment

_WORD = re.compile(r"\w+")
_HOW_LONG = re.compile(r"\b(?:how long|(?:what|which) (?:day|date|time|month|year))\b|什么时候|いつ")
_WHEN = {"when", "cuándo", "cuando", "wann", "когда"}
_NOW = {"now", "current", "currently", "latest", "ahora", "actual", "jetzt", "aktuell", "aktuelle", "сейчас"}
_SELF = {"i", "my", "mine", "yo", "mi", "mis", "ich", "mein", "meine", "я", "мой", "моя", "мои", "меня"}
_GOES_ON = re.compile(r"\W*(?:and|but|also|so|then|(?:what|how) about|y|pero|und|aber|а|и|но)\b")
_POINTS_BACK = {
    *("it", "its", "that", "there", "he", "him", "his", "she", "her", "they", "them", "their"),
    *("eso", "él", "ella", "allí", "er", "dort", "это", "он", "она", "они", "там", "его", "её"),
}


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: float
    words: list[tuple[int, ...]]  # the possible terms of each
    periods: list[Period]
    asks_when: bool
    asks_now: bool
    about: str | None  # the speaker, if they speak of themselves

    @classmethod
    def read(cls, text: str, speaker: str | None, now: float) -> Self:
        text = text[:QUERY_CHARACTERS]
        lower = text.lower()
        plain = _WORD.findall(lower)
        return cls(
            text,
            now,
            [word.terms for word in words_of(text)],
            periods(lower, moment(now)),
            asks_when=not _WHEN.isdisjoint(plain[:3]) or _HOW_LONG.search(lower) is not None,
            asks_now=not _NOW.isdisjoint(plain),
            about=None if _SELF.isdisjoint(plain) else speaker,
        )

    @property
    def is_follow_up(self) -> bool:
        """Whether it leans on what was just said: "and where?", "how much is it?"."""
        if len(self.words) > 3:
            return False
        lower = self.text.lower()
        leans = not self.words or not _POINTS_BACK.isdisjoint(_WORD.findall(lower))
        return _GOES_ON.match(lower) is not None or (leans and bool(traits_of(lower) & ASKS))
