"""Turn text into search terms, with no language setting."""

import re
import threading
import unicodedata
from functools import cache, lru_cache
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any, NamedTuple
from zlib import crc32

import regex
import Stemmer

from memory_plugin.language import vocabulary
from memory_plugin.language.vocabulary import ENGLISH, GERMAN, IRREGULAR, RUSSIAN, SPANISH

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    rf"(?P<unspaced>[{_UNSPACED}]+)"
    rf"|(?P<word>[[\p{{L}}\p{{N}}]--[{_UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}\ufe0f\u20e3]]*)"
    r"|(?P<emoji>\p{Regional_Indicator}{2}|\p{Extended_Pictographic})",
    regex.VERSION1,
)
_IDEOGRAPH = regex.compile(r"\p{Han}")
_ACCENT = re.compile(r"[\u0300-\u036f\u0591-\u05c7]")
_STEMMER_OF_SCRIPT = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}
_STOP_WORDS = ENGLISH | SPANISH | GERMAN | RUSSIAN
_QUESTION_MARK = re.compile(r"\?(?![\w=])|[？؟]")  # not the one inside a link
_DIGIT = re.compile(r"\d")
_CLOCK_OR_YEAR = re.compile(r"\d:\d\d|\d ?[ap]m\b|\b20\d\d\b")
_LONGEST_CACHED = 40
_stemming = threading.Lock()  # A Snowball stemmer keeps its work in the object.


ASKS, HAS_NUMBER, TELLS_TIME = 1, 2, 4  # the bits of `traits_of`


class _Token(NamedTuple):
    """A word's term under each Latin-script stemmer; other tokens have the same one thrice."""

    english: int
    spanish: int
    german: int


class _Chunk(NamedTuple):
    """What stands between two spaces: its tokens, and its stop words counted by language."""

    tokens: tuple[_Token, ...]
    english: int
    spanish: int
    german: int
    tells_time: bool


_TELLS_TIME = attrgetter("tells_time")


def terms_of(text: str) -> list[int]:
    """The distinct search terms of a text, in order, as signed 32-bit hashes."""
    return list(dict.fromkeys(chain.from_iterable(_stems(text))))


def terms_by_word(text: str) -> list[tuple[int, ...]]:
    """The same terms, grouped by word, so that a word with several possible stems can count once."""
    return [tuple(dict.fromkeys(stems)) for stems in dict.fromkeys(_stems(text))]


def traits_of(text: str) -> int:
    """What ranking needs to know of a text besides its terms, as bits."""
    has_number = _DIGIT.search(text) is not None
    tells_time = (has_number and _CLOCK_OR_YEAR.search(text)) or any(map(_TELLS_TIME, _chunks(text)))
    return ASKS * bool(_QUESTION_MARK.search(text)) | HAS_NUMBER * has_number | TELLS_TIME * bool(tells_time)


@cache
def _time_terms() -> frozenset[int]:
    words = " ".join([*vocabulary.MONTHS, *vocabulary.WEEKDAYS, vocabulary.OTHER_TIMES]).split()
    return frozenset(_stemmed(word).english for word in words if word != "may")


def _chunks(text: str) -> list[_Chunk]:
    return [_read_short(chunk) if len(chunk) <= _LONGEST_CACHED else _read(chunk) for chunk in text.split()]


def _stems(text: str) -> list[tuple[int, ...]]:
    """Stem by the language that the stop words suggest, and by every language when they do not tell.

    The English stem is always there, so a name or a loan word matches across languages.
    """
    chunks = _chunks(text)
    if not chunks:
        return []
    groups, *counts, _ = zip(*chunks, strict=True)
    english, spanish, german = map(sum, counts)
    tokens = chain.from_iterable(groups)
    if english > max(spanish, german):
        return [token[:1] for token in tokens]
    if spanish > german:
        return [token[:2] for token in tokens]
    if german > spanish:
        return [token[::2] for token in tokens]
    return list(tokens)


def _read(chunk: str) -> _Chunk:
    tokens: list[_Token] = []
    stop_words: set[str] = set()
    for match in _TOKEN.finditer(unicodedata.normalize("NFKC", chunk).casefold()):
        token = match[0]
        if match.lastgroup == "unspaced":
            tokens += map(_unstemmed, _pieces(token))
        elif match.lastgroup == "emoji" or len(token) > _LONGEST_CACHED:
            tokens.append(_unstemmed(token))
        elif token in _STOP_WORDS:
            stop_words.add(token)
        else:
            tokens.append(_stemmed(token))
    english, spanish, german = (len(language & stop_words) for language in (ENGLISH, SPANISH, GERMAN))
    tells_time = not _time_terms().isdisjoint([token.english for token in tokens])
    return _Chunk(tuple(tokens), english, spanish, german, tells_time)


_read_short = lru_cache(maxsize=16_384)(_read)


def _pieces(run: str) -> list[str]:
    """Bigrams, and each ideograph too, since one alone can be a word."""
    return [*map("".join, pairwise(run)), *_IDEOGRAPH.findall(run)] or [run]


@lru_cache(maxsize=8192)
def _stemmed(word: str) -> _Token:
    script = unicodedata.name(word[0], "").partition(" ")[0]
    if language := _STEMMER_OF_SCRIPT.get(script):
        return _unstemmed(_stem(word, language))
    plain = word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word))
    stems = _stem(IRREGULAR.get(plain, plain), "english"), _stem(word, "spanish"), _stem(word, "german")
    return _Token(*map(_hash, stems))


def _unstemmed(token: str) -> _Token:
    term = _hash(token)
    return _Token(term, term, term)


def _stem(word: str, language: str) -> str:
    with _stemming:
        return str(_stemmer(language).stemWord(word))


@cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language, 0)


def _hash(stem: str) -> int:
    return (crc32(stem.encode()) ^ 0x8000_0000) - 0x8000_0000
