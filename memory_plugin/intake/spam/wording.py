"""What the form of a message says about it, for the spam check: a question, an advert, a short answer."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache

_LINK = re.compile(r"(?:https?://|www\.|t\.me/)\S+|(?<![\w.@/-])[\w-]+\.(?:com|net|org|io|ru|xyz)\b\S*")
_DRAWN_OUT = re.compile(r"(\D)\1+")
_ADDRESSEE = re.compile(r"^(?:@\w+[:,]?|\S+[:,]) +")
_HANDLE = re.compile(r"\s@\w")
_PICTOGRAPH = re.compile("[\u2600-\u27bf\u2b00-\u2bff\U0001f300-\U0001faff]")
_MIXED_SCRIPTS = re.compile("[a-z][α-ωа-яё]|[α-ωа-яё][a-z]")
_DENSE_SCRIPT = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
_LOOK_ALIKES = str.maketrans("аеёорсухкмтвнαορτ", "aeeopcyxkmtbhaopt")
_QUESTION_END = re.compile(r"^¿|[?؟][\W\d]{0,8}$")
# These matter only to a question with no question mark that is repeated without a pause or an answer.
_ASKING = re.compile(
    r"^(?:how|what|where|when|why|which|who|is|are|does|do|did|can|could|any(?:one|body)|tell|give|show"
    r"|cómo|qué|dónde|cuándo|cuál|quién|alguien|dime|dame|как|что|где|когда|почему|кто|подскажите|расскажи|дай)\b"
    r"|\b(?:help me|need help|any ideas?|cannot|can'?t|ayuda|no puedo|помогите|не могу)\b"
)
# Before a message has a vector, only these tell "Free crypto, click here 2" from "Ordinary note 2".
_SALES_WORD = re.compile(
    r"\b(?:(?:buy|cheap(?:est)?|free|earn(?:ings?)?|profits?|income|offers?|discounts?|bonus|promo|prizes?|win"
    r"|click|join|subscribe|invest(?:ing|ments?)?|crypto\w*|bitcoin|airdrop|giveaway|casino|guaranteed?|money"
    r"|followers|dm|trading|(?<=buy )now|compra|barat[oa]s?|gratis|gana|ofertas?|descuentos?|dinero|únete"
    r"|cripto\w*|купи|лс)\b|бесплат|зараб|доход|прибыл|скидк|крипт|казино|инвест|пиши|личк|удал[её]нн|трейд)"
)


@dataclass(frozen=True)
class Wording:
    text: str

    @cached_property
    def _lowered(self) -> str:
        return unicodedata.normalize("NFKC", self.text).casefold().strip()

    @cached_property
    def _prose(self) -> str:
        return _LINK.sub(" ", self._lowered)

    @cached_property
    def links(self) -> list[str]:
        return [link.rstrip(".,!?)") for link in _LINK.findall(self._lowered)]

    @cached_property
    def words(self) -> list[str]:
        """The words outside links, less the disguises: case, punctuation, look-alike and doubled letters."""
        plain = _DRAWN_OUT.sub(r"\1", self._prose.translate(_LOOK_ALIKES))
        return _words_of(plain) or list("".join(self._prose.split()))

    @cached_property
    def numbers(self) -> set[str]:
        return {word for word in self.words if any(map(str.isdigit, word))}

    @cached_property
    def size(self) -> int:
        """About how many letters it takes to say this, leaving out links and whom it is said to."""
        said = _ADDRESSEE.sub("", self._prose)
        letters = sum(map(len, _words_of(said))) + 2 * len(_DENSE_SCRIPT.findall(said))
        return letters or 3 * len(_PICTOGRAPH.findall(said))

    @cached_property
    def is_advert(self) -> bool:
        signs = (
            bool(self.links),
            bool(_HANDLE.search(self._prose)),
            bool(_PICTOGRAPH.search(self._prose)),
            self.text[:40].isupper(),
            len(_MIXED_SCRIPTS.findall(self._prose)),
            len(set(_SALES_WORD.findall(self._prose))),
        )
        return sum(signs) >= 2

    @property
    def is_question(self) -> bool:
        if _QUESTION_END.search(self._lowered):
            return True
        return bool(_ASKING.search(_ADDRESSEE.sub("", self._prose))) and not self.is_advert


def _words_of(text: str) -> list[str]:
    return "".join(map(_in_a_word, text)).split()


@lru_cache(maxsize=8192)
def _in_a_word(character: str) -> str:
    """Vowel marks and signs such as those of C#, C++ and $5 change what is said. Punctuation and emoji do not."""
    category = unicodedata.category(character)
    counts = category[0] in "LNM" or category in ("Sm", "Sc") or character in "#%"
    return character if counts and character != "\ufe0f" else " "
