"""The stretches of time that a query names, in UTC."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from memory_plugin.language.vocabulary import MONTHS, WEEKDAYS

DAY = 86_400.0
_YEARS_BACK = 8  # how many years a date without one may stand for
_MAX_DATES = 4


class Period(NamedTuple):
    start: float
    end: float


def _stem(word: str) -> str:
    """Russian names of months and days change their last letter."""
    return word.rstrip("аеуяью")


_MONTH_OF = {_stem(name): n for n, names in enumerate(MONTHS, 1) for name in names.split()} | {"ма": 5}
_MONTH_OF |= {names[:3]: n for n, names in enumerate(MONTHS, 1)} | {"sept": 9}
_WEEKDAY_OF = {_stem(name): n for n, names in enumerate(WEEKDAYS) for name in names.split()}
_MONTH = rf"\b(?P<month>{'|'.join(_MONTH_OF)})[аеяь]?\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.|-?го)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_THEN_YEAR = rf"(?:,? ?(?:of |del? )?{_YEAR})?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"\b(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)",
        rf"\b(?P<day>\d\d?)[./](?P<month>\d\d?)[./]{_YEAR}",
        rf"\b(?P<month>\d\d?)/(?P<day>\d\d?)/{_YEAR}",  # with slashes, both readings count
        r"(?:(?P<year>\d{4})年)?(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?",
        rf"\b{_DAY} ?(?:of |de )?{_MONTH}{_THEN_YEAR}",
        rf"{_MONTH} {_DAY}(?![\d:]){_THEN_YEAR}",
        rf"{_MONTH},? (?:of |del? )?{_YEAR}",
        # Alone, "may" is a verb and "April" a name.
        rf"\b(?:in|of|during|last|early|late|mid|between|and|from|to|en|de|im|в)[ -]{_MONTH}",
        rf"\b{_YEAR}",
    )
]
_RANGE = re.compile(r"\b(?:between|from|entre|desde|zwischen|vo[mn]|между|с)\b")
_LAST = r"(?:last|past|letzte[nmrs]?|прошл\w+)"
_DAYS_AGO = {  # from how many days before today's start, and for how many
    r"day before yesterday|anteayer|vorgestern|позавчера|前天|一昨日": (2, 1),
    r"yesterday|last night|ayer|anoche|gestern|вчера|昨天|昨日": (1, 1),
    r"earlier today|today|this morning|hoy|heute|сегодня|今天|今日": (0, 1),
}
_UNITS = {
    1: "days?|días?|tag(?:en)?|дн[яей]+|день",
    7: "weeks?|semanas?|wochen?|недел[юиье]й?",
    30: "months?|mes(?:es)?|monat(?:en)?|месяц(?:а|е|ев)?",
    365: "years?|años?|jahr(?:en)?|год[ау]?|лет",
}
_COUNTS = {
    word: count
    for count, words in enumerate(
        (
            "a one un una einem einer",
            "two couple dos zwei два две",
            "three few tres drei три",
            "four",
            "five",
        ),
        1,
    )
    for word in words.split()
}
_UNIT = rf"(?P<unit>{'|'.join(_UNITS.values())})\b"
_AMOUNT = rf"\b(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?:of )?{_UNIT}"
_AGO = [re.compile(rf"{_AMOUNT} (?:ago|назад)"), re.compile(rf"\b(?:hace|vor) {_AMOUNT}")]
_PREVIOUS = [re.compile(rf"\b{_LAST} {_UNIT}"), re.compile(rf"\b{_UNIT} pasad[ao]")]
_WITHIN = [
    re.compile(rf"\b{_LAST} {_AMOUNT}"),
    re.compile(rf"\b(?:this|est[ae]|diese[nms]?|это[йм]) {_UNIT}"),
]
_NAMED_DAYS = [
    (re.compile(rf"(?<![a-zа-я])(?:{words})(?![a-zа-я])"), days) for words, days in _DAYS_AGO.items()
]
_WEEKDAY = re.compile(rf"\b{_LAST} (?P<weekday>{'|'.join(_WEEKDAY_OF)})")
# Most queries name no time, and this spares them the patterns above.
_WORD = re.compile(r"[a-zа-яäíñ]+|\d|[前昨今]")
_RELATIVE_WORDS = """
    yesterday today last past this ago ayer anoche anteayer hoy hace pasado pasada esta este gestern vorgestern
    heute vor letzte letzten letztes letzter diese diesen dieses вчера позавчера сегодня назад прошлой прошлом
    прошлый прошлую этой этом
"""
_CUES = {*_MONTH_OF, *"0123456789前昨今", *map(_stem, _RELATIVE_WORDS.split())}


def periods(query: str, now: datetime) -> list[Period]:
    text = query.lower()
    if _CUES.isdisjoint(map(_stem, _WORD.findall(text))):
        return []
    return _dated(text, now) or _relative(text, now)


def _dated(text: str, now: datetime) -> list[Period]:
    found: list[re.Match[str]] = []
    for pattern in _DATES:
        for match in pattern.finditer(text):
            if all(_apart(match, other) or match.span() == other.span() for other in found):
                found.append(match)
    found = sorted(found, key=re.Match.start)[:_MAX_DATES]
    stated = [int(year) for match in found if (year := match.groupdict().get("year"))]
    years = stated[-1:] or range(now.year, now.year - _YEARS_BACK, -1)
    is_range = len(found) == 2 and _apart(*found) and _RANGE.search(text, 0, found[0].end())
    named: list[Period] = []
    for year in years:
        dates = [period for match in found for period in _calendar(match, year)]
        named += [Period(min(dates).start, max(dates).end)] if is_range and dates else dates
    return named


def _apart(one: re.Match[str], other: re.Match[str]) -> bool:
    return one.end() <= other.start() or other.end() <= one.start()


def _calendar(match: re.Match[str], usual_year: int) -> Iterator[Period]:
    parts = match.groupdict()
    year, month, day = int(parts.get("year") or usual_year), parts.get("month"), parts.get("day")
    with suppress(ValueError, OverflowError):  # no such day
        start = datetime(year, _MONTH_OF.get(month or "") or int(month or 1), int(day or 1), tzinfo=UTC)
        if day:
            end = start + timedelta(1)
        else:
            end = (start + timedelta(31)).replace(day=1) if month else start.replace(year=year + 1)
        yield Period(start.timestamp(), end.timestamp())


def _relative(text: str, now: datetime) -> list[Period]:
    today = now.timestamp() // DAY * DAY

    def days(ago: float, length: float) -> list[Period]:
        return [Period(today - ago * DAY, today + (length - ago) * DAY)]

    for pattern, (ago, length) in _NAMED_DAYS:
        if pattern.search(text):
            return days(ago, length)
    if match := _WEEKDAY.search(text):
        return days((now.weekday() - _WEEKDAY_OF[match["weekday"]] - 1) % 7 + 1, 1)
    if amount := _amount(_AGO, text):
        count, unit = amount
        return days(count * unit + unit // 2, unit)
    if amount := _amount(_WITHIN, text):
        count, unit = amount
        return days(count * unit, count * unit + 1)
    if amount := _amount(_PREVIOUS, text):
        unit = amount[1]
        elapsed = {1: 0, 7: now.weekday(), 30: now.day - 1, 365: now.timetuple().tm_yday - 1}[unit]
        return days(elapsed + unit, unit)
    return []


def _amount(patterns: list[re.Pattern[str]], text: str) -> tuple[int, int] | None:
    """A count and its unit in days."""
    for match in filter(None, (pattern.search(text) for pattern in patterns)):
        count = match.groupdict().get("count", "1")
        unit = next(days for days, words in _UNITS.items() if re.fullmatch(words, match["unit"]))
        return _COUNTS.get(count) or int(count), unit
    return None
