"""Writes items as sections of lines, within a budget of characters.

Whatever a person typed stays inside one line that starts with "- ", so it cannot pose as a heading, a date
or another speaker.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date, tzinfo
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from memory_plugin.language.terms import Name, fold, words_of
from memory_plugin.model.items import BOT, SPOKEN, Item
from memory_plugin.model.text import safe_name, safe_text
from memory_plugin.storage.audiences import Audience

SHORTEST_EXCERPT = 40
_BRACKETS = str.maketrans("[]", "()")
_GAP = "…"  # a line of its own, where messages are left out
_PAUSE = 300  # seconds
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_AGES = ((730, 365, "years"), (60, 30, "months"), (14, 7, "weeks"), (2, 1, "days"))
_MAX_WORDS, _MAX_OCCURRENCES = 24, 20


class Labels:
    """Says who, when and where."""

    def __init__(
        self, names: Mapping[str, Name], audience: Audience, zone: tzinfo | None, today: date | None
    ) -> None:
        """Without `today`, dates come with no age."""
        self._names, self._audience, self._zone, self._today = names, audience, zone, today
        self._bearers = Counter(map(_likeness, names.values()))
        self._people: dict[str | None, str] = {BOT: "[you, the assistant]"}

    def today(self) -> str:
        day = self._today and f"Today is {_WEEKDAYS[self._today.weekday()]} {self._today}. "
        return f"{day or ''}Times are in the zone {self._zone}."

    def person(self, person: str | None, otherwise: str | None = None) -> str:
        """Their latest name, with their id where someone else goes by it too."""
        if (label := self._people.get(person)) is None:
            name = self._names.get(person or "", (otherwise, None))
            label = safe_name(name[0] or name[1] or "")
            if person and (not label or self._bearers[_likeness(name)] > (person in self._names)):
                label = f"{label} [{safe_text(person).translate(_BRACKETS)}]".lstrip()
            self._people[person] = label
        return label

    def speaker(self, message: Item, replies_to: str | None = None) -> str:
        label = self.person(message.author, message.name)
        if channel := message.details.get("channel"):
            return f"[channel {safe_name(channel)}, forwarded by {label}]"
        if message.details.get("secondhand"):
            return f"{label} [forwarding]"
        return (
            f"{label} [to {'you' if replies_to == BOT else self.person(replies_to)}]" if replies_to else label
        )

    def exchange(self, message: Item) -> str:
        """The line above messages of one hour."""
        at = message.at.astimezone(self._zone)
        day, age = _day(at.date(), self._today)
        return f"[{_WEEKDAYS[at.weekday()]} {day} {at.hour:02}:{at.minute:02}{age}{self._where(message)}]"

    def dated(self, item: Item, *, with_id: bool) -> str:
        """What comes before the text of an item that stands alone."""
        notes = "".join(_day(item.at.astimezone(self._zone).date(), self._today)) + self._where(item)
        if item.kind in SPOKEN:
            return f"- [{notes}] {self.speaker(item)}: "
        if item.superseded_at:
            notes += f", outdated since {item.superseded_at.astimezone(self._zone).date()}"
        if item.subject:
            notes += f", about {self.person(item.subject)}"
        elif item.details.get("group_note"):
            notes += ", the admins' note"
        return f"- [id {item.id}, {notes}] " if with_id else f"- [{notes}] "

    def _where(self, item: Item) -> str:
        chat, where = self._audience.chats.get(item.chat_id), ""
        if chat and chat.place == "group" and chat.key != (self._audience.here and self._audience.here.key):
            where = f", in {safe_name(chat.title or 'a group')}"
        if chat and item.thread_id and (topic := chat.topic_name(item.thread_id)):
            where += f", topic {safe_name(topic)}"
        return where


class _Line(NamedTuple):
    order: tuple[float, int]
    label: str
    text: str  # as it was written, but perhaps cut
    item: Item | None = None
    exchange: tuple[object, ...] | None = None  # messages with the same one stand under one date
    place: int | None = None  # consecutive for consecutive messages


class BudgetedText:
    def __init__(
        self, headings: Iterable[str], budget: int, labels: Labels, *, with_ids: bool = False
    ) -> None:
        self.room, self.labels, self._with_ids = budget, labels, with_ids
        self.items: dict[int, Item] = {}
        self._sections: dict[str, dict[int, _Line]] = {heading: {} for heading in headings}
        self._exchanges: set[tuple[object, ...]] = set()

    def add(
        self,
        heading: str,
        item: Item,
        text: str,
        keep_free: int = 0,
        *,
        alone: bool = False,
        place: int | None = None,
        replies_to: str | None = None,
    ) -> bool:
        """Show `text` for an item, if it fits. A message joins an exchange, unless it is to stand `alone`."""
        at, exchange, extra = item.at.timestamp(), None, 0
        if alone or item.kind not in SPOKEN:
            label = self.labels.dated(item, with_id=self._with_ids)
        else:
            label, exchange = (
                f"- {self.labels.speaker(item, replies_to)}: ",
                (heading, item.chat_id, item.thread_id, at // 3600),
            )
            extra = len(_GAP) + 1 if exchange in self._exchanges else len(self.labels.exchange(item)) + 1
        if not self._put(
            heading, item.id, _Line((at, item.id), label, text, item, exchange, place), extra, keep_free
        ):
            return False
        self.items[item.id] = item
        self._exchanges.add(exchange or ())
        return True

    def write(self, heading: str, label: str, text: str, most: int) -> None:
        """Add a line that is no stored item, in at most so many characters."""
        space = min(most, self.room) - len(heading) - len(label) - 3
        if space >= min(len(text), SHORTEST_EXCERPT):
            key = -1 - len(self._sections[heading])
            self._put(heading, key, _Line((0, -key), label, excerpt(safe_text(text[: space + 1]), space)))

    def lengthen(self, item_id: int, cut_to: Callable[[int], str], most: int) -> None:
        """Show more of an item's text, in about `most` more characters."""
        for lines in self._sections.values():
            if line := lines.get(item_id):
                text = cut_to(len(line.text) + most)
                if (
                    more := len(safe_text(text)) - len(safe_text(line.text))
                ) > self.room:  # it has line breaks
                    text = cut_to(len(line.text) + most * most // more)
                    more = len(safe_text(text)) - len(safe_text(line.text))
                if more <= self.room:
                    lines[item_id] = line._replace(text=text)
                    self.room -= more

    def under(self, heading: str) -> list[tuple[Item, str]]:
        """The items of a section in order of time, each with the text that is shown for it."""
        return [(line.item, line.text) for line in sorted(self._sections[heading].values()) if line.item]

    def render(self, without: Collection[int] = ()) -> str:
        sections = []
        for heading, by_id in self._sections.items():
            if lines := by_id and sorted(line for item_id, line in by_id.items() if item_id not in without):
                sections.append("\n".join([heading, *self._written(lines)]))
        return "\n\n".join(sections)

    def _written(self, lines: list[_Line]) -> Iterable[str]:
        groups: dict[object, list[_Line]] = {}
        for line in lines:
            groups.setdefault(line.exchange or line.order, []).append(line)
        last = None
        for line in chain.from_iterable(groups.values()):
            if line.exchange and line.item:
                if not (last and _goes_on(last, line)):
                    yield self.labels.exchange(line.item)
                elif last.place is not None and line.place != last.place + 1:
                    yield _GAP
            yield line.label + safe_text(line.text)
            last = line

    def _put(self, heading: str, key: int, line: _Line, extra: int = 0, keep_free: int = 0) -> bool:
        lines = self._sections[heading]
        cost = len(line.label) + len(safe_text(line.text)) + 1 + extra + (0 if lines else len(heading) + 2)
        if cost > self.room - keep_free:
            return False
        self.room -= cost
        lines[key] = line
        return True


def _goes_on(last: _Line, line: _Line) -> bool:
    """Whether a message needs no date of its own. A conversation that runs past the hour needs none."""
    if not (last.exchange and line.exchange) or last.exchange[:-1] != line.exchange[:-1]:
        return False
    return last.exchange == line.exchange or line.order[0] - last.order[0] < _PAUSE


def excerpt(text: str, length: int, query: str = "", passage: str = "") -> str:
    """At most `length` characters: the stretch with the most of the query's words, or else around `passage`."""
    if len(text) <= length:
        return text
    folded, found = fold(text), list[tuple[int, str, float]]()  # where, what, and its worth
    for stem in dict.fromkeys(word.text[:5] for word in words_of(query[:2000])[:_MAX_WORDS]):
        at, count = -1, folded.count(stem)
        for _ in range(min(count, _MAX_OCCURRENCES)):
            at = folded.find(stem, at + 1)
            found.append((at * len(text) // len(folded), stem, 1 / count))
    if passage and (at := text.find(passage)) >= 0:
        found += (at, "start", 0.6), (at + min(len(passage), length // 2), "end", 0.3)
    found.sort()

    def worth(start: int) -> float:
        # A word too near the end would lose the rest of its sentence.
        end = len(text) if start + length > len(text) else start + length * 0.8
        inside = found[bisect_left(found, (start,)) : bisect_left(found, (end,))]
        return sum({stem: value for _, stem, value in inside}.values())

    starts = (min(max(at - length // 4, 0), len(text) - length + 1) for at, _, _ in found)
    start = max([0, *starts], key=worth)
    piece = "…" + text[start:] if start else text
    return piece if len(piece) <= length else piece[: length - 1] + "…"


@lru_cache(maxsize=8192)
def _likeness(name: Name) -> str:
    shown = safe_name(name[0] or name[1] or "")
    return "".join(filter(str.isalnum, shown.casefold())) or shown


@lru_cache(maxsize=1024)
def _day(day: date, today: date | None) -> tuple[str, str]:
    """A date and its age. Ages go by whole days, so that a prompt's start stays the same all day."""
    if today is None or day > today:
        return str(day), ""
    days = (today - day).days
    ages = (f"{days // length} {unit} ago" for least, length, unit in _AGES if days >= least)
    return str(day), f", {next(ages, 'yesterday' if days else 'today')}"
