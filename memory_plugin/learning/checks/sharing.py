"""The local check on what may travel from a DM to a group. It does not trust the model.

No list of sensitive words is complete, so the check works the other way round: a statement passes only if
it reads as one about work, and each of its phrases is either about work too or made of known words.
It uses no embedder: "expecting twins" is too small a part of a sentence about work to move its vector.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from memory_plugin.language.lexicon import WordClass, belongs, fold, phrases
from memory_plugin.learning.checks.sensitivity import asks_secrecy, is_sensitive

MAX_LENGTH = 240
_MOST = {"unknown": 3, "name": 4, "number": 2}

_LINK = r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?:https?://)?(?:[\w-]+\.)+[a-z]{2,4}(?:/[a-zA-Z_-]+){1,2}/?|@\w+"
_TOKEN = regex.compile(rf"(?P<link>{_LINK})|из-за|\.?\w+(?:['’]\w+|\.js)?[+#]*|[^\s\-/\"«»“”]")
_ONE_SCRIPT = regex.compile(r"[\p{Latin}\d'’.+#]+|[\p{Cyrillic}\d]+")
_LATIN, _CYRILLIC = regex.compile(r"\p{Latin}"), regex.compile(r"\p{Cyrillic}")
_SMALL_NUMBER = regex.compile(r"\d\d?\+?|(19|20)\d\d")
_AMOUNT_OR_CODE = regex.compile(r"^\d|\d.*\d.*\d")
_ADJECTIVE = regex.compile(r"(ic|ed|ing|less|ive|ant|ous|ian|ish)$")  # as in "an arthritic developer"
_PUNCTUATION = dict.fromkeys(".;!—–", "breaks") | dict.fromkeys(",:()&+", "joins")

_OPENERS: tuple[WordClass, ...] = ("company", "possessives", "breaks", "joins")
_CLASSES: tuple[WordClass, ...] = (
    *_OPENERS,
    "of",
    "links",
    "work_verbs",
    "subjects",
    "roles",
    "skill_verbs",
    "fillers",
)
_ANCHORS = frozenset({"roles", "work_verbs", "subjects"})
_OTHER_PEOPLE = {("start", "name"), ("company", "name"), ("company", "roles"), ("possessives", "roles")}


class _Word(NamedTuple):
    text: str
    kind: str  # its class in the lexicon, or one of: refused, contact, number, name, unknown


class _Phrase(NamedTuple):
    opener: str
    words: list[_Word]  # but for fillers
    continues_list: bool  # as in "Python, Zig and Odin"


def may_share(text: str, name: str | None = None) -> bool:
    """Whether a statement by or about the person called `name` is plainly professional and nothing more."""
    if len(text) > MAX_LENGTH or asks_secrecy(text) or phrases("euphemisms").search(fold(text)):
        return False
    statement = _without_name(text.strip(), name)
    in_russian = bool(_CYRILLIC.search(statement))
    found = [_Word(token[0], _classify(token, in_russian)) for token in _TOKEN.finditer(statement)]
    kinds = [word.kind for word in found]
    if "refused" in kinds or any(kinds.count(kind) > most for kind, most in _MOST.items()):
        return False
    return _is_about_work(kinds) and all(map(_is_harmless, _phrases(found)))


def _without_name(text: str, name: str | None) -> str:
    """The statement with its own subject as "I", so that any name left in front is somebody else's."""
    if not name or not name.split() or is_sensitive(name):
        return text
    own_name = regex.compile(r"^\L<names>(['’]s)?(?!\w)", regex.IGNORECASE, names=[name, name.split()[0]])
    return own_name.sub(lambda match: "My" if match[1] else "I", text)


def _classify(token: regex.Match[str], in_russian: bool) -> str:
    word = token[0]
    if word in _PUNCTUATION:
        return _PUNCTUATION[word]
    if is_sensitive(word):
        return "refused"
    if token["link"]:
        return "contact"
    if not _ONE_SCRIPT.fullmatch(word) or belongs(word, "personal"):
        return "refused"
    if known := next((word_class for word_class in _CLASSES if belongs(word, word_class)), None):
        return known
    if _SMALL_NUMBER.fullmatch(word):
        return "number"
    if _AMOUNT_OR_CODE.search(word) or "'" in fold(word) or belongs(word, "negations"):
        return "refused"
    return "name" if word != word.lower() or (in_russian and _LATIN.match(word)) else "unknown"


def _is_about_work(kinds: list[str]) -> bool:
    present = set(kinds)
    if "contact" in present:
        return not present.isdisjoint(_ANCHORS)
    has_object = not present.isdisjoint({"subjects", "skill_verbs", "name", "unknown"})
    is_own_doing = kinds[:1] == ["breaks"] and kinds.count("subjects") > 1
    return (
        "roles" in present
        or ("work_verbs" in present and has_object)
        or {"skill_verbs", "subjects"} <= present
        or is_own_doing
    )


def _phrases(found: list[_Word]) -> Iterator[_Phrase]:
    phrase = _Phrase("start", [], False)
    for word in found:
        if word.kind in _OPENERS:
            yield phrase
            follows_item = bool(phrase.words) and phrase.words[-1].kind in ("subjects", "name")
            phrase = _Phrase(word.kind, [], word.kind == "joins" and follows_item)
        elif word.kind != "fillers":
            phrase.words.append(word)
    yield phrase


def _is_harmless(phrase: _Phrase) -> bool:
    """Unknown words may say what the work is on, but not what else the person is or has."""
    kinds = [word.kind for word in phrase.words]
    if (phrase.opener, *kinds[:1]) in _OTHER_PEOPLE or _describes_the_person(phrase.words):
        return False
    if _is_on_something(phrase.words):
        return False
    if _ANCHORS.isdisjoint(kinds):
        is_named_place = (
            kinds[-2:-1] in (["links"], ["of"]) and kinds[-1] == "name" and kinds.count("name") == 1
        )
        return "unknown" not in kinds and ("name" not in kinds or phrase.continues_list or is_named_place)
    if "subjects" in kinds or "unknown" not in kinds:
        return True
    if "work_verbs" in kinds:
        return kinds.index("work_verbs") < kinds.index("unknown")
    # "A teacher of Latin", but not "a teacher on lithium".
    return "links" not in kinds[: kinds.index("unknown")]


def _is_on_something(phrase: list[_Word]) -> bool:
    """One works on a product, but "a developer on Keppra" names a drug."""
    return any(
        link.text == "on" and name.kind == "name" and before.kind != "work_verbs"
        for before, link, name in zip(phrase, phrase[1:], phrase[2:], strict=False)
    )


def _describes_the_person(phrase: list[_Word]) -> bool:
    neighbours = (pair if pair[0].kind == "roles" else pair[::-1] for pair in pairwise(phrase))
    return any(
        role.kind == "roles" and other.kind in ("unknown", "name") and _ADJECTIVE.search(other.text)
        for role, other in neighbours
    )
