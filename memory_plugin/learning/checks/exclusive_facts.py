"""What a person has only one of at a time, an employer and a home, and which facts are history."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from memory_plugin.language.lexicon import fold, phrases, words
from memory_plugin.language.terms import terms_of
from memory_plugin.model.items import Item, Status

CIRCUMSTANCES = ("employer", "residence")
_NAME = re.compile(r"\s+(?:the\s+)?[\"«“]?(\w[\w&.-]*)")
_POSSESSIVE = re.compile(r"\w['’]s\s|^(my|mi|мо[йяи]|la|el|su)\s", re.IGNORECASE)


def names_in(text: str) -> list[str]:
    """The capitalised words that do not start a sentence."""
    sentences = re.split(r"[.!?:]\s+", text)
    return [
        word for sentence in sentences for word in words(sentence)[1:] if word[0].isupper() and word != "I"
    ]


def stated_in(text: str, name: str, hint: str = "") -> dict[str, str]:
    """Such as `{"employer": "Acme"}`, from a person's own fact. `hint` is the model's type for it."""
    folded = "".join(fold(letter)[:1] or " " for letter in text)  # letter for letter, so that positions agree
    found = {}
    for circumstance in CIRCUMSTANCES:
        for cues in (circumstance, f"{circumstance}_hints")[: 1 + (hint == circumstance)]:
            for cue in phrases(cues).finditer(folded):
                lead, value = text[: cue.start()].removeprefix(name), _NAME.match(text, cue.end())
                if (
                    value
                    and not value[1].islower()
                    and not value[1][0].isdigit()
                    and _is_own_and_present(lead)
                ):
                    found[circumstance] = value[1].rstrip(".")
            if circumstance in found:
                break
    return found


def history(notes: Sequence[Item]) -> dict[int, datetime | None]:
    """For each of one chat's notes, since when a later one has taken its place."""
    believed = [note for note in notes if note.status is Status.VISIBLE]
    by_id = {note.id: note for note in believed}
    stating: dict[str | None, list[Item]] = {}
    for note in believed:
        if note.details.get("circumstances"):
            stating.setdefault(note.author, []).append(note)
    ends = {}
    for note in notes:
        successors = list(_successors(note, stating.get(note.author, ())))
        if (judged := by_id.get(note.details.get("replaced_by", 0))) and judged.at >= note.at:
            successors.append(judged)
        ends[note.id] = min((later.at for later in successors), default=None)
    return ends


def same_value(one: str, other: str) -> bool:
    return fold(one) == fold(other) or not set(terms_of(one)).isdisjoint(terms_of(other))


def _successors(note: Item, others: Iterable[Item]) -> Iterator[Item]:
    for circumstance, value in note.details.get("circumstances", {}).items():
        for other in others:
            theirs = other.details["circumstances"].get(circumstance)
            if theirs and _order(other) > _order(note) and not same_value(value, theirs):
                yield other


def _order(note: Item) -> tuple[datetime, int]:
    """Platforms tell time in whole seconds or minutes; then the order of arrival decides."""
    return note.at, note.details.get("arrival", note.id)


def _is_own_and_present(lead: str) -> bool:
    """Whether the words before a cue leave it about this person, now."""
    is_denied = any(
        word in ("not", "no", "never", "не") or word.endswith("n't") for word in words(fold(lead))[-3:]
    )
    is_aside = phrases("asides").search(fold(lead))
    return not (is_denied or is_aside or _POSSESSIVE.search(f"x{lead}" if lead[:1] in "'’" else lead))
