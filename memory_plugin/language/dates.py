"""The stretches of time that a text names, in some forty languages.

A text becomes a string of symbols, one for each word or phrase, and one small grammar reads that for every
language. The words are dateparser's (from the Unicode CLDR), and the `[dates]` tables of `data/`.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import regex

from memory_plugin.language import languages
from memory_plugin.language.terms import UNSPACED, fold, stop_words

ASKS, HAS_NUMBER, TELLS_TIME = 1, 2, 4  # the bits of `traits_of`

# Where two languages share a word, the earlier one has it.
_LANGUAGES = "en ru es pt fr de it uk tr id fa ar hi zh zh-Hant ja ko vi pl nl th he uz kk be az ro cs sk bg sr el hu sv da nb fi bn ur ta"  # noqa: E501
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_UNITS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 365}  # in days
_YEARS_BACK = 8  # how many years a date without one may stand for
_MAX_DATES, _MAX_CHARACTERS = 4, 2000

_TOKEN = regex.compile(rf"\d{{1,9}}|[{UNSPACED}]|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+|[:?!]", regex.VERSION1)
_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_QUESTION_MARK = re.compile(r"\?(?![\w=])|[？؟]")  # not the one inside a link
_CLOCK = re.compile(r"\d:\d\d|\d ?[ap]m\b")
_DIGIT = re.compile(r"\d")
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_NUMERIC = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<day>\d\d?)[./](?P<month>\d\d?)[./]{_YEAR}",
        rf"(?P<month>\d\d?)/(?P<day>\d\d?)/{_YEAR}",  # with slashes, both readings count
    )
]

# The symbols. n: a number; N: one in words; y: a year; m: a month; M: its abbreviation; w: a weekday;
# e: weekend; u: a unit; a: "ago"; g: a unit and "ago" in one; l: "last"; r: a phrase such as "yesterday";
# t: another word of time; i: "in", before a month; b: "between"; o: "of"; x: anything else.
_CALENDAR = re.compile(
    "(?P<year0>y)u(?P<month0>m)(?:(?P<day0>n)[uo])?|(?P<month1>m)(?P<day1>n)u"  # 2023年5月8日
    "|(?P<day2>n)o*(?P<month2>[mM])(?:o*(?P<year2>y))?|(?P<month3>[mM])o?(?P<day3>n)(?!:)(?:o*(?P<year3>y))?"
    "|[ibl]?(?P<month4>[mM])o*(?P<year4>y)"
    "|[ibl](?P<month5>m)(?!o?n)"  # alone, "may" is a verb and "April" a name
    "|(?<=bm).(?P<month6>m)|(?P<year7>y)"
)
_RELATIVE = re.compile(
    "(?P<weekend>e)|(?P<weekday>r?w)|(?P<named>r)|(?P<ago>[nN]?o?(?:g|ua)|a[nN]u|[nN]aul?)"
    "|(?P<within>l[nN]?o?u|[nN]l?ul|[nN]lu)"
)
_KEYS = {
    "last": "l",
    "weekend": "e",
    "ago": "a",
    "before_month": "i",
    "between": "b",
    "of": "o",
    "other": "t",
}

type _Meaning = tuple[str, Any]  # a symbol and its value


class _Phrase(NamedTuple):
    symbol: str
    value: Any = None
    languages: tuple[str, ...] = ()  # all that have it


class Period(NamedTuple):
    start: float
    end: float


def periods(query: str, now: datetime) -> list[Period]:
    """Days begin and end in the time zone of `now`."""
    text = fold(query[:_MAX_CHARACTERS])
    matches = (match for pattern in _NUMERIC for match in pattern.finditer(text))
    dates = [{name: int(value) for name, value in match.groupdict().items()} for match in matches]
    symbols, values = _symbols(text)
    dates = dates or [
        {name[:-1]: values[match.start(name)] for name, found in match.groupdict().items() if found}
        for match in _CALENDAR.finditer(symbols)
    ]
    if dates:
        return _dated(dates[:_MAX_DATES], now, is_range=len(dates) == 2 and "b" in symbols)
    with suppress(OverflowError, ValueError):  # before the year 1
        found = list(_RELATIVE.finditer(symbols))[:_MAX_DATES]
        return [_relative(match, values[match.start() : match.end()], now) for match in found]
    return []


def fixes_the_time(query: str) -> bool:
    """Whether it has a year, or a word such as "last" or "yesterday". Without, "Friday" may be the coming one."""
    symbols, values = _symbols(fold(query[:_MAX_CHARACTERS]))
    return any(
        symbol in "ylag" or (symbol == "r" and value[1] > 0)
        for symbol, value in zip(symbols, values, strict=True)
    )


def traits_of(text: str) -> int:
    """What ranking needs to know of a text besides its terms and its vector, as bits."""
    start = fold(text[:_MAX_CHARACTERS])
    symbols, values = _symbols(start)
    tells_time = _CLOCK.search(start) or any(
        symbol in "ywegrt" or (symbol == "m" and "may" not in start) or (symbol == "u" and value > 1)
        for symbol, value in zip(symbols, values, strict=True)
    )
    asks, has_number = _QUESTION_MARK.search(text), _DIGIT.search(text)
    return ASKS * bool(asks) | HAS_NUMBER * bool(has_number) | TELLS_TIME * bool(tells_time)


def _symbols(text: str) -> tuple[str, list[Any]]:
    found = list(_read(tuple(_TOKEN.findall(text))))
    # "For" is Danish for "ago", and "son" Turkish for "last". They count only with a time in their language.
    spoken = {code for each in found if each.symbol in "uwem" for code in each.languages}
    symbols = (
        "x" if each.symbol in "al" and spoken.isdisjoint(each.languages) else each.symbol for each in found
    )
    return "".join(symbols), [each.value for each in found]


def _read(tokens: tuple[str, ...]) -> Iterator[_Phrase]:
    (phrases, longest), at = _phrases(), 0
    while at < len(tokens):
        token = tokens[at]
        is_ordinary = token in _ordinary_words() and not _ordinary_words()[token].isdisjoint(tokens)
        for length in range(longest.get(token, 0), 1 if is_ordinary else 0, -1):
            if phrase := phrases.get(tokens[at : at + length]):
                break
        else:
            length, phrase = 1, _Phrase(":" if token == ":" else "x")
            if token.isdecimal():
                phrase = _Phrase("y" if 1900 <= int(token) < 2100 else "n", int(token))
        yield phrase
        at += length


def _dated(dates: list[dict[str, int]], now: datetime, *, is_range: bool) -> list[Period]:
    stated = [date["year"] for date in dates if "year" in date]
    named: list[Period] = []
    for year in stated[-1:] or range(now.year, now.year - _YEARS_BACK, -1):
        found = [period for date in dates for period in _calendar(now, **{"year": year} | date)]
        named += [Period(min(found).start, max(found).end)] if is_range and found else found
    return list(dict.fromkeys(named))


def _calendar(now: datetime, year: int, month: int | None = None, day: int | None = None) -> Iterator[Period]:
    with suppress(ValueError, OverflowError):  # no such day
        start = datetime(year, 1 if month is None else month, 1 if day is None else day, tzinfo=now.tzinfo)
        if day:
            end = start + timedelta(1)
        else:
            end = (start + timedelta(31)).replace(day=1) if month else start.replace(year=year + 1)
        yield Period(start.timestamp(), end.timestamp())


def _relative(match: re.Match[str], values: list[Any], now: datetime) -> Period:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    parts = dict(zip(match[0].lower(), values, strict=True))

    def days(ago: float, length: float, since: datetime = today) -> Period:
        start = since - timedelta(ago)
        return Period(start.timestamp(), (start + timedelta(length)).timestamp())

    if "e" in parts:
        return days((now.weekday() - 6) % 7 + 1 + 7 * (now.weekday() == 6), 2)
    if "w" in parts:
        if parts.get("r", (0, 0))[0] == _UNITS["week"]:  # "last week, on Monday"
            return days(now.weekday() - parts["w"] + 7 * parts["r"][1], 1)
        return days((now.weekday() - parts["w"] - 1) % 7 + 1, 1)
    unit, count = parts.get("r") or (parts.get("u") or parts["g"], parts.get("n", 1))
    if match["within"]:
        return days(count * unit, count * unit + 1e-3, now)
    if unit < 1:
        return days((count + 1) * unit, 2 * unit, now)
    if match["ago"] or unit == 1:
        return days(count * unit + unit // 2, unit)
    if unit == _UNITS["week"]:
        return days(now.weekday() + 7 * count, 7)
    if unit == _UNITS["year"]:
        return next(_calendar(now, now.year - count))
    year, month = divmod(now.year * 12 + now.month - 1 - count, 12)
    return next(_calendar(now, year, month + 1))


@cache
def _phrases() -> tuple[dict[tuple[str, ...], _Phrase], dict[str, int]]:
    """What each phrase means, and for each first word the length of its longest phrase."""
    phrases: dict[tuple[str, ...], _Phrase] = {}
    for language in _LANGUAGES.split():
        for text, meaning in (*_our_words(language), *_dateparsers_words(language)):
            if tokens := tuple(_TOKEN.findall(fold(text))):
                first = phrases.get(tokens, _Phrase(*meaning))
                phrases[tokens] = first._replace(languages=(*first.languages, language[:2]))
    return phrases, {tokens[0]: len(tokens) for tokens in sorted(phrases, key=len)}


@cache
def _ordinary_words() -> dict[str, frozenset[str]]:
    """Words that are no date in a language, each with the words that tell it from those where they are."""
    signs = {}
    for code, data in languages().items():
        for word in _TOKEN.findall(data.get("dates", {}).get("ordinary", "")):
            if phrase := _phrases()[0].get((word,)):
                others = (languages().keys() - {code}).intersection(phrase.languages)
                signs[word] = _vocabulary(code).difference([word], *map(_vocabulary, others))
    return signs


def _vocabulary(language: str) -> frozenset[str]:
    examples = chain(*languages()[language].get("examples", {}).values())
    return stop_words(language).union(_TOKEN.findall(fold(" ".join(examples))))


def _our_words(language: str) -> Iterator[tuple[str, _Meaning]]:
    words = languages().get(language, {}).get("dates", {})
    entries: list[tuple[str, _Meaning]] = [
        (words.get(key, ""), (symbol, None)) for key, symbol in _KEYS.items()
    ]
    entries += (words.get("today", ""), ("r", (1, 0))), (words.get("yesterday", ""), ("r", (1, 1)))
    for key, symbol, first in (("numbers", "N", 1), ("months", "m", 1), ("weekdays", "w", 0)):
        entries += ((entry, (symbol, value)) for value, entry in enumerate(words.get(key, ()), first))
    return ((text, meaning) for entry, meaning in entries for text in entry.split("|"))


def _dateparsers_words(language: str) -> Iterator[tuple[str, _Meaning]]:
    words = _dateparsers_data(language)

    # Abbreviations are too often ordinary words, in this language or another.
    for number, month in enumerate(_MONTHS.split(), 1):
        for name in words[month]:
            if _is_long(name, 3) and (len(name) > 4 or not _is_cut(name, words[month])):
                yield name, ("m", number)
            elif language in ("en", "ru"):
                yield name, ("M", number)
    for number, weekday in enumerate(_WEEKDAYS.split()):
        whole = (name for name in words[weekday] if _is_long(name, 4) and not _is_cut(name, words[weekday]))
        yield from ((name, ("w", number)) for name in whole)
    for unit, days in _UNITS.items():
        yield from ((name, ("u", days)) for name in words[unit] if len(name) > 2 or not name.isascii())
        for count in range(3 if days >= 1 else 0):
            names = words["relative-type"].get(f"{count} {unit} ago", ())
            yield from ((name, ("r", (days, count))) for name in names if _is_long(name, 3))
        yield from ((name, ("t", None)) for name in words["relative-type"].get(f"in 1 {unit}", ()))
        for template in words.get("relative-type-regex", {}).get(rf"\1 {unit} ago", ()):
            before, _, after = re.split(r"(\(.*\))", template + "()" * ("(" not in template), maxsplit=1)
            if not before:
                yield after, ("g", days)
            elif len(after.strip()) > 2:
                yield from ((before, ("a", None)), (after, ("u", days)))
    yield from ((name, ("a", None)) for name in words.get("ago", ()))


def _is_long(name: str, letters: int) -> bool:
    return len(_TOKEN.findall(name)) > 1 if _UNSPACED.search(name) else len(name) >= letters


def _is_cut(name: str, spellings: list[str]) -> bool:
    return any(len(other) > len(name) and fold(other).startswith(fold(name)) for other in spellings)


def _dateparsers_data(language: str) -> dict[str, Any]:
    """Only the data file is loaded: importing dateparser takes most of a second, and tens of megabytes."""
    package = find_spec("dateparser")
    assert package and package.origin
    path = Path(package.origin).with_name("data") / "date_translation_data" / f"{language}.py"
    SourceFileLoader(language, str(path)).exec_module(module := ModuleType(language))
    info: dict[str, Any] = module.info
    return info
