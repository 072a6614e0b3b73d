"""The local check on what may travel from a DM to a group. It does not trust the model.

No list of sensitive words is complete, so the check works the other way round: a statement passes only if
it reads as one about work, and nearly all of its words are known to be harmless.
"""

import regex

from memory_plugin.learning.lexicon import WordClass, belongs, fold, phrases, words

MAX_LENGTH = 240
MAX_UNKNOWN_WORDS = 2
MAX_UNKNOWN_NAMES = 4

_LINK = r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|(?:https?://)?(?:[\w-]+\.)+[a-z]{2,4}(?:/[a-zA-Z_-]+){1,2}/?|@\w+"
_TOKEN = regex.compile(rf"(?P<link>{_LINK})|из-за|\.?\w+(?:['’]\w+|\.js)?[+#]*|[^\s\-/\"«»“”]")
_ONE_SCRIPT = regex.compile(r"[\p{Latin}\d'’.+#]+|[\p{Cyrillic}\d]+")
_LATIN, _CYRILLIC = regex.compile(r"\p{Latin}"), regex.compile(r"\p{Cyrillic}")
_SMALL_NUMBER = regex.compile(r"\d\d?\+?|(19|20)\d\d")
_AMOUNT_OR_CODE = regex.compile(r"^\d|\d.*\d.*\d")
_CLINICAL = regex.compile(
    r"..(itis|osis|emia|algia|ectom(y|ia)|phobi[ac]|fobia|plegi[ac]|pathy|patia|philia|holic|азол|фоби.|пати[яие]|"
    r"oxetin[ae]|alin[ae]|azepam|azolam|opram|formin|codone|statin)$"
)
_PUNCTUATION = dict.fromkeys(".;!—–", "breaks") | dict.fromkeys(",:()&+", "joins")
_CLASSES: tuple[WordClass, ...] = (
    "company", "breaks", "joins", "links", "roles", "work_verbs", "subjects", "skill_verbs", "fillers",
)  # fmt: skip


def may_share(text: str, name: str | None = None) -> bool:
    """Whether a statement by or about the person called `name` is plainly professional and nothing more."""
    if len(text) > MAX_LENGTH or asks_secrecy(text):
        return False
    statement = _without_name(text.strip(), name)
    in_russian = bool(_CYRILLIC.search(statement))
    kinds = [_classify(token, in_russian) for token in _TOKEN.finditer(statement)]
    return "refused" not in kinds and _is_about_work(set(kinds)) and _unknowns_are_subject_matter(kinds)


def is_sensitive(text: str) -> bool:
    """Whether a text names health, money, legal trouble, family, sex, faith, politics or a secret."""
    return any(map(_is_sensitive_word, words(text)))


def asks_secrecy(text: str) -> bool:
    return bool(phrases("secrecy").search(fold(text)))


def _is_sensitive_word(word: str) -> bool:
    return belongs(word, "sensitive") or bool(_CLINICAL.search(fold(word)))


def _without_name(text: str, name: str | None) -> str:
    """The statement with its own subject as "I", so that any name left in front is somebody else's."""
    if not name or not name.split() or is_sensitive(name):
        return text
    return regex.sub(r"^\L<names>(?:['’]s)?(?!\w)", "I", text, names=[name, name.split()[0]], flags=regex.I)


def _classify(token: regex.Match[str], in_russian: bool) -> str:
    word = token[0]
    if word in _PUNCTUATION:
        return _PUNCTUATION[word]
    if token["link"]:
        return "refused" if is_sensitive(word) else "contact"
    if not _ONE_SCRIPT.fullmatch(word) or _is_sensitive_word(word) or belongs(word, "personal"):
        return "refused"
    if known := next((word_class for word_class in _CLASSES if belongs(word, word_class)), None):
        return known
    if _SMALL_NUMBER.fullmatch(word):
        return "fillers"
    if _AMOUNT_OR_CODE.search(word) or "'" in fold(word):
        return "refused"
    return "name" if word != word.lower() or (in_russian and _LATIN.match(word)) else "unknown"


def _is_about_work(kinds: set[str]) -> bool:
    if "roles" in kinds:
        return True
    if "contact" in kinds:
        return bool(kinds & {"work_verbs", "subjects"})
    if "subjects" in kinds:
        return bool(kinds & {"work_verbs", "skill_verbs"})
    return {"work_verbs", "name"} <= kinds and "unknown" not in kinds


def _unknowns_are_subject_matter(kinds: list[str]) -> bool:
    """Unknown words may say what the work is on ("firmware for drones"), not what the person is or has."""
    if kinds.count("unknown") > MAX_UNKNOWN_WORDS or kinds.count("name") > MAX_UNKNOWN_NAMES:
        return False
    in_subject_matter = False
    padded = ["start", "start", *kinds, "end"]
    for earlier, before, kind, after in zip(padded, padded[1:], kinds, padded[3:], strict=False):
        placed = in_subject_matter or after == "subjects"
        listed = before == "joins" and earlier in ("subjects", "name")
        if kind == "unknown" and not placed:
            return False
        if kind == "name" and before in ("start", "company"):
            return False
        if kind == "name" and not (
            placed or listed or before in ("links", "name", "roles") or after == "roles"
        ):
            return False
        if kind in ("breaks", "joins", "company", "roles"):
            in_subject_matter = False
        elif kind in ("work_verbs", "subjects") or (kind == "links" and before == "roles"):
            in_subject_matter = True
    return True
