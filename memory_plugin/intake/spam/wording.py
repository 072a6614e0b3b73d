"""What a message's wording says about it, for the spam check: a question, an advert, a short answer."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

_LINK = re.compile(r"(?:https?://|www\.|t\.me/)\S+|(?<![\w.@/-])[\w-]+\.(?:com|net|org|io|ru|xyz)\b\S*")
_WORD = re.compile(r"[^\W_]+")
_DRAWN_OUT = re.compile(r"(\D)\1+")
_ADDRESSEE = re.compile(r"^(?:@\w+[:,]?|\S+[:,]) +")
_HANDLE = re.compile(r"\s@\w")
_PICTOGRAPH = re.compile("[\u2600-\u27bf\u2b00-\u2bff\U0001f300-\U0001faff]")
_MIXED_SCRIPTS = re.compile("[a-z][α-ωа-яё]|[α-ωа-яё][a-z]")
_DENSE_SCRIPT = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
_LOOK_ALIKES = str.maketrans("аеёорсухкмтвнαορτ", "aeeopcyxkmtbhaopt")
_SALES_WORD = re.compile(
    r"\b(?:(?:buy|cheap(?:est)?|free|earn(?:ings?)?|profits?|income|offers?|discounts?|bonus|promo|prizes?|win"
    r"|click|join|subscribe|invest(?:ing|ments?)?|crypto\w*|bitcoin|airdrop|giveaway|casino|guaranteed?|money"
    r"|followers|dm|trading|legit\w*|exclusive|opportunity|limited time|best price|(?<=buy )now"
    r"|compra|barat[oa]s?|gratis|gana|ofertas?|descuentos?|dinero|únete|cripto\w*|купи|лс)\b"
    r"|100%|бесплат|зараб|доход|прибыл|скидк|крипт|казино|инвест|пиши|личк|партн|удал[её]нн"
    r"|требуется|срочно|оплат|обуч|ставк|трейд)"
)
_QUESTION_END = re.compile(r"[?？؟][\W\d]{0,8}$")
_QUESTION_START = re.compile(
    r"¿|(?:how|what|where|when|why|which|who|is|are|does|do|did|can|could|any(?:one|body)"
    r"|cómo|qué|dónde|cuándo|cuál|quién|alguien|как|что|где|когда|почему|кто|подскажите"
    r"|tell|give|show|write|try|continue|another|one more|dime|dame|cuéntame|otr[oa]|расскажи|дай|покажи|ещ[её])\b"
)
_CALL_FOR_HELP = re.compile(
    r"\b(?:help me|need help|any ideas?|cannot|can'?t|ayuda|no puedo|помогите|не могу)\b"
)
_PLEA = re.compile(
    r"[?？؟]|\b(?:i|im|my|me|help|how|any(?:one|body)|need|problem|error|cannot|can'?t|not"
    r"|mi|no|ayuda|problema|я|меня|мне|не|помогите|ошибка)\b"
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
        return _WORD.findall(plain) or list("".join(self._prose.split()))

    @cached_property
    def numbers(self) -> set[str]:
        return {word for word in self.words if not word.isalpha()}

    @cached_property
    def size(self) -> int:
        """About how many letters it takes to say this, leaving out links and whom it is said to."""
        said = _ADDRESSEE.sub("", self._prose)
        letters = sum(map(len, _WORD.findall(said))) + 2 * len(_DENSE_SCRIPT.findall(said))
        return letters or 3 * len(_PICTOGRAPH.findall(said))

    @cached_property
    def _signs_of_selling(self) -> int:
        return (
            len(set(_SALES_WORD.findall(self._prose)))
            + bool(self.links)
            + bool(_HANDLE.search(self._prose))
            + bool(_PICTOGRAPH.search(self._prose))
            + len(_MIXED_SCRIPTS.findall(self._prose))
            + self.text[:40].isupper()
        )

    @property
    def is_advert(self) -> bool:
        return self._signs_of_selling >= 2

    @property
    def is_question(self) -> bool:
        """Requests count too: "give me another one" is asked again for a new answer."""
        if _QUESTION_END.search(self._lowered):
            return True
        asks = _QUESTION_START.match(_ADDRESSEE.sub("", self._lowered)) or _CALL_FOR_HELP.search(self._prose)
        return bool(asks) and not self.is_advert

    @property
    def is_plea(self) -> bool:
        """People often ask for help with no question mark: "my sound stopped working"."""
        return bool(_PLEA.search(self._prose)) and not self.is_advert
