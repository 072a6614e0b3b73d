"""Turns text into search terms: hashed stems of its words, and of its author's name.

Stored items keep their terms. After a change here, a migration must call `storage.reindexing.rebuild_terms`.
"""

import re
import threading
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple
from zlib import crc32

import regex
import Stemmer
from anyascii import anyascii

from memory_plugin.language import languages

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    rf"(?P<unspaced>[{UNSPACED}]+)"
    rf"|(?P<word>[[\p{{L}}\p{{N}}]--[{UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}\ufe0f\u20e3]]*)"
    r"|(?P<emoji>\p{Regional_Indicator}{2}|\p{Extended_Pictographic})",
    regex.VERSION1,
)
_IDEOGRAPH = regex.compile(r"\p{Han}")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_PART_OF_CODE = re.compile(r"\d{3,}|\D{3,}")
# Letters that keyboards and habits swap, then marks that most writers leave out.
_VARIANTS = str.maketrans("ıёیىکەۀأإآ", "iеييكههااا") | dict.fromkeys(
    [0xAD, 0x307, *range(0x591, 0x5BE), 0x5C1, 0x5C2, 0x640, *range(0x64B, 0x656), 0x670]
)
_WITHOUT_STROKES = str.maketrans("łđø", "ldo")
_STEMMER_OF_SCRIPT = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}
# How transliterations of one name differ: Mariya and Maria, Aleksandr and Alexander, Mikhail and Mihail.
_SOUNDS = [("x", "ks"), ("ph", "f"), ("[kc]h", "h"), ("[cq]", "k"), ("w", "v"), ("[yj]", "i"), ("er$", "r")]
_SOUNDS += [("[^a-z0-9]", ""), (r"(\D)\1+", r"\1")]
_CASE_ENDING = re.compile("(?<=..)(?:[aeiou]+|[eo]m)$")
_LONGEST_WORD = 40
_WORDS_OF_A_NAME = 3
_SHORT_FORMS = range(3, 6)  # "Mel" for Melanie, "Alex" for Alexander
_stemming = threading.Lock()  # A Snowball stemmer keeps its work in the object.


type Name = tuple[str | None, str | None]  # a display name and a username


class Word(NamedTuple):
    text: str  # folded
    terms: tuple[int, ...]  # one for each stem that it may have


class _Chunk(NamedTuple):
    """What stands between two spaces."""

    words: tuple[tuple[Word, ...], ...]  # as read in English, in Spanish, in German, and in any of them
    stop_words: tuple[int, ...]  # how many of each of the three languages


def fold(text: str) -> str:
    """The one spelling of all the ways in which a word is typed."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", text).casefold().translate(_VARIANTS)
    return _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), folded)


def words_of(text: str) -> list[Word]:
    """A text's distinct words but for stop words, stemmed in the language that those suggest.

    The English stem is always there, so a name or a loan word matches across languages.
    """
    chunks = [_read_short(chunk) if len(chunk) <= _LONGEST_WORD else _read(chunk) for chunk in text.split()]
    english, spanish, german = map(sum, zip((0, 0, 0), *(chunk.stop_words for chunk in chunks), strict=True))
    language = (
        0 if english > max(spanish, german) else 1 if spanish > german else 2 if german > spanish else 3
    )
    return list({word.terms: word for chunk in chunks for word in chunk.words[language]}.values())


def terms_of(text: str) -> list[int]:
    """The distinct search terms of a text, in order: even, signed 32-bit numbers."""
    return list(dict.fromkeys(chain.from_iterable(word.terms for word in words_of(text))))


@lru_cache(maxsize=8192)
def name_terms(name: str | None, username: str | None = None) -> tuple[int, ...]:
    """Odd numbers that find a person's messages by their name, in any script and grammatical case."""
    return tuple(dict.fromkeys(map(name_term, _words_of_name(name, username))))


@lru_cache(maxsize=8192)
def name_term(word: str) -> int:
    """The one among `name_terms` that a query's word stands for, if it is a name."""
    return _hash(_sound_stem(word)) | 1


def people_named(names: Mapping[str, Name], words: Sequence[Word]) -> dict[int, list[str]]:
    """For each word that is someone's name, username or first name cut short: whom it may mean."""
    index_of = {key: index for index, word in enumerate(words) for key in _keys_of_word(word.text)}
    asked, people = frozenset(index_of), dict[int, list[str]]()
    for person, name in names.items():
        if not asked.isdisjoint(keys := _keys_of_name(name)):
            for index in {index_of[key] for key in asked & keys}:
                people.setdefault(index, []).append(person)
    return dict(sorted(people.items()))


def _keys_of_word(word: str) -> tuple[str, str]:
    """Spellings may differ only across scripts, or "same" would be Sam. Names inflect outside English."""
    return word, f"~{_sound(word)}" if word.isascii() else f"-{_sound_stem(word)}"


@lru_cache(maxsize=8192)
def _keys_of_name(name: Name) -> frozenset[str]:
    words = _words_of_name(*name)
    short = [first[:length] for first in words[:1] for length in _SHORT_FORMS if length + 2 <= len(first)]
    foreign = (f"~{_sound(word)}" for word in words if not word.isascii())
    return frozenset([*words, *short, *foreign, *(f"-{_sound_stem(word)}" for word in words)])


def _words_of_name(name: str | None, username: str | None) -> list[str]:
    return [word for label in (name, username) for word in list(_name_words(label or ""))[:_WORDS_OF_A_NAME]]


@lru_cache(maxsize=8192)
def _sound(word: str) -> str:
    """A name in Latin letters, much the same whichever script it came from."""
    latin = anyascii(word).lower()
    for pattern, replacement in _SOUNDS:
        latin = re.sub(pattern, replacement, latin)
    return latin


def _sound_stem(word: str) -> str:
    return word if _IDEOGRAPH.match(word) else _CASE_ENDING.sub("", _sound(word))


def _name_words(label: str) -> Iterator[str]:
    for match in _TOKEN.finditer(fold(label)):
        if match.lastgroup == "unspaced":
            yield from list(map("".join, pairwise(match[0]))) or [match[0]]
        elif match.lastgroup == "word":
            yield match[0]


def _read(chunk: str) -> _Chunk:
    stemmed: list[tuple[str, tuple[int, ...]]] = []
    stopped: set[str] = set()
    for match in _TOKEN.finditer(fold(chunk)):
        token = match[0]
        if match.lastgroup == "unspaced":  # pairs, and each ideograph too, since one alone can be a word
            pieces = [*map("".join, pairwise(token)), *_IDEOGRAPH.findall(token)] or [token]
            stemmed += ((piece, (_hash(piece),)) for piece in pieces)
        elif match.lastgroup == "emoji" or len(token) > _LONGEST_WORD:
            stemmed.append((token, (_hash(token),)))
        elif token in stop_words():
            stopped.add(token)
        else:  # a code such as QX48213 is also found by its number
            parts = () if token.isalpha() or not re.search(r"\d", token) else _PART_OF_CODE.findall(token)
            stemmed += ((word, _stems(word)) for word in dict.fromkeys([token, *parts]))
    readings = (slice(1), slice(2), slice(0, 3, 2), slice(3))
    words = (
        tuple(Word(word, tuple(dict.fromkeys(terms[each]))) for word, terms in stemmed) for each in readings
    )
    shared: dict[tuple[Word, ...], tuple[Word, ...]] = {}  # readings are mostly equal, and many are cached
    counts = (len(stopped & stop_words(language)) for language in ("en", "es", "de"))
    return _Chunk(tuple(shared.setdefault(each, each) for each in words), tuple(counts))


_read_short = lru_cache(maxsize=16_384)(_read)


@lru_cache(maxsize=8192)
def _stems(word: str) -> tuple[int, ...]:
    """In Latin script, one each for English, Spanish and German."""
    if language := _STEMMER_OF_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0]):
        return (_hash(_stem(word, language)),)
    plain = _ACCENT.sub("", unicodedata.normalize("NFD", word)).translate(_WITHOUT_STROKES)
    stems = _stem(_irregular().get(plain, plain), "english"), _stem(word, "spanish"), _stem(word, "german")
    return tuple(map(_hash, stems))


def _stem(word: str, language: str) -> str:
    with _stemming:
        return str(_stemmer(language).stemWord(word))


@cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language, 0)


@cache
def stop_words(language: str | None = None) -> frozenset[str]:
    chosen = [languages()[language]] if language else languages().values()
    return frozenset(word for data in chosen for word in fold(data.get("stop_words", "")).split())


@cache
def _irregular() -> dict[str, str]:
    return dict(pair.split(":") for pair in languages()["en"]["irregular"].split())


def _hash(stem: str) -> int:
    return ((crc32(stem.encode()) ^ 0x8000_0000) - 0x8000_0000) & ~1
