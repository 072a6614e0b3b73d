"""One remembered item as one line. Nothing that a person typed can end the line or pose as its label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from datetime import date
from functools import lru_cache

from memory_plugin.model.items import BOT, SPOKEN, Item
from memory_plugin.storage.audiences import Audience
from memory_plugin.storage.rows import moment

_LINE_BREAKS = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]\s*")
# Controls, and the marks that reorder or hide text. Joiners stay: emoji and Persian need them.
_UNSEEN = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
_HEADING_MARKS = re.compile(r"#{2,}")
_BRACKETS = str.maketrans("[]", "()")
_LABEL_MARKS = str.maketrans("[]:#", "()  ")
_LONGEST_NAME = 64
_WORD = re.compile(r"\w{3,}|[^\x00-\u0dff\W]{2}")
_CLOCK = [f"{number:02}" for number in range(60)]
_AGES = ((730, 365, "years"), (60, 30, "months"), (14, 7, "weeks"), (2, 1, "days"))


def safe_text(text: str) -> str:
    if not text.isprintable():
        text = _UNSEEN.sub("", _LINE_BREAKS.sub(" ⏎ ", text.strip()))
    return _HEADING_MARKS.sub(lambda marks: r"\#" * len(marks[0]), text) if "##" in text else text


@lru_cache(maxsize=4096)
def safe_name(name: str) -> str:
    """Without the brackets and the colon that the context's own labels use."""
    plain = unicodedata.normalize("NFKC", name).translate(_LABEL_MARKS)
    return " ".join("".join(each if each.isprintable() else " " for each in plain).split())[:_LONGEST_NAME]


def excerpt(text: str, length: int, query: str = "") -> str:
    """At most `length` characters: the stretch that holds the most of the query's words."""
    if len(text) <= length:
        return text
    lower = text.lower()
    stems = dict.fromkeys(word[:5] for word in _WORD.findall(query.lower()))
    found = sorted((at, 1 / lower.count(stem)) for stem in list(stems)[:24] if (at := lower.find(stem)) >= 0)
    starts = [0, *(min(max(at - length // 4, 0), len(text) - length + 1) for at, _ in found)]
    start = max(starts, key=lambda start: sum(worth for at, worth in found if 0 <= at - start < length * 0.8))
    piece = "…" + text[start:] if start else text
    return piece if len(piece) <= length else piece[: length - 1] + "…"


class Labels:
    """Says who and when, for the lines of one context."""

    def __init__(self, names: Mapping[str, str | None], audience: Audience, now: float | None) -> None:
        """Without `now`, lines give dates and no ages."""
        self._names, self._audience = names, audience
        self._today = None if now is None else moment(now).toordinal()
        self._bearers = Counter(map(_likeness, names.values()))
        self._here = audience.here and audience.here.key

    def person(self, person: str | None, otherwise: str | None = None) -> str:
        """Their latest name, with their id where someone else goes by it too."""
        if person == BOT:
            return "[you, the assistant]"
        name = self._names.get(person or "") or otherwise
        shown = safe_name(name or "")
        if shown and self._bearers[_likeness(name)] < 2:
            return shown
        return f"{shown} [{safe_text(person).translate(_BRACKETS)}]".lstrip() if person else shown

    def of(self, item: Item) -> str:
        """All of an item's line that comes before its text."""
        at, spoken = item.at, item.kind in SPOKEN
        day, age = _day(at.toordinal(), self._today)
        notes = f"{day} {_CLOCK[at.hour]}:{_CLOCK[at.minute]}{age}" if spoken else day + age
        if item.home != self._here and (title := self._group_title(item)):
            notes += f", in {title}"
        if item.superseded_at:
            notes += f", outdated since {item.superseded_at.date()}"
        if spoken:
            return f"- [{notes}] {self.person(item.author, item.name)}: "
        if item.subject:
            return f"- [{notes}, about {self.person(item.subject)}] "
        return f"- [{notes}] "

    def _group_title(self, item: Item) -> str | None:
        chat = self._audience.chats[item.chat_id]
        return safe_name(chat.title or "a group") if chat.place == "group" else None


@lru_cache(maxsize=8192)
def _likeness(name: str | None) -> str:
    return "".join(filter(str.isalnum, safe_name(name or "").casefold())) or safe_name(name or "")


@lru_cache(maxsize=1024)
def _day(day: int, today: int | None) -> tuple[str, str]:
    """A date and its age. Ages go by whole days, so that a prompt's start stays the same all day."""
    return str(date.fromordinal(day)), "" if today is None else f", {_age(today - day)}"


def _age(days: int) -> str:
    for least, length, unit in _AGES:
        if days >= least:
            return f"{days // length} {unit} ago"
    return "yesterday" if days == 1 else "today"
