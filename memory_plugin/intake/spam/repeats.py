"""Tell a repeated message from one that merely looks like an earlier one.

Similarity alone cannot: numbered notes, a growing list, pasted log lines and "6pm" after "5pm" are all
nearly equal to the message before, and each says something new. So we look at what changed, and how soon.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Levenshtein

from memory_plugin.intake.spam.wording import Wording

SAME_MEANING = 0.92
SAME_MEANING_ON_AVERAGE = 0.87
SENTENCE = 28  # letters

_BURST_SECONDS = 90
_PATIENT_SECONDS = 45
_PASTING_SECONDS = 10  # people paste a long text again to get another answer
_FASTEST_TYPING = 10  # characters a second
_SHORT_ANSWER, _PARAGRAPH = 16, 80  # in letters
_WORTH_A_LOOK, _NEARLY_EQUAL = 60, 85  # in percent
_GLANCE, _LONGEST = 300, 4096  # in characters
_COMMAND = re.compile(r"/\w")
_COUNTER_SET_APART = re.compile(r"[.!)] +\W?\d+\W*$|[(\[]\d+[)\]]$")


@dataclass(frozen=True)
class Said:
    text: str
    at: float

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.text[:_LONGEST])


def is_repeat(new: Said, old: Said) -> bool:
    """Whether `new` says `old` again, judged by its characters."""
    glance = fuzz.ratio(new.text[:_GLANCE].lower(), old.text[:_GLANCE].lower(), score_cutoff=_WORTH_A_LOOK)
    if not glance or _COMMAND.match(new.text):
        return False
    ours, theirs, gap = new.wording, old.wording, abs(new.at - old.at)
    is_advert = ours.is_advert or theirs.is_advert
    if new.text[_LONGEST:] != old.text[_LONGEST:] or _is_excused(ours, theirs, gap, is_advert):
        return False
    same_links = ours.links == theirs.links
    if same_links and "".join(ours.words) == "".join(theirs.words):
        return True
    if _overlap(ours, theirs) < _NEARLY_EQUAL:
        return False
    if is_advert and ours.size >= SENTENCE:
        return same_links or gap <= _BURST_SECONDS
    return same_links and gap < _PATIENT_SECONDS and _only_disguised(ours, theirs)


def is_flood(new: Said, old: Said) -> bool:
    """Whether `new` repeats `old`, links and all, sooner than a person could have typed it."""
    typing_time = min(len(new.text) / _FASTEST_TYPING, _PASTING_SECONDS)
    is_too_fast = abs(new.at - old.at) < typing_time
    return is_too_fast and is_repeat(new, old) and new.wording.links == old.wording.links


def find_paraphrased(new: Said, earlier: Mapping[int, Said], cosines: Mapping[int, float]) -> dict[int, Said]:
    """The earlier messages, by id, that `new` says again in other words."""
    if _COMMAND.match(new.text) or len(new.text) > _LONGEST:
        return {}
    ours = new.wording
    suspects = {
        old_id: old
        for old_id, old in earlier.items()
        if old_id in cosines and _may_be_paraphrase(ours, old.wording, abs(new.at - old.at))
    }
    are_many_adverts = ours.is_advert and len(suspects) >= 2
    if are_many_adverts and fmean(cosines[old_id] for old_id in suspects) >= SAME_MEANING_ON_AVERAGE:
        return suspects
    return {old_id: old for old_id, old in suspects.items() if cosines[old_id] >= SAME_MEANING}


def _is_excused(ours: Wording, theirs: Wording, gap: float, is_advert: bool) -> bool:
    """People who get no answer ask again after a while, often with no question mark."""
    if ours.is_question and theirs.is_question:
        return True
    return not is_advert and (gap >= _PATIENT_SECONDS or (ours.size < _SHORT_ANSWER and not ours.links))


def _overlap(ours: Wording, theirs: Wording) -> float:
    return fuzz.ratio(" ".join(ours.words), " ".join(theirs.words))


def _only_disguised(ours: Wording, theirs: Wording) -> bool:
    """Whether every change is a typo, or padding that a flooder adds to get past a filter."""
    if ours.size >= _PARAGRAPH and ours.numbers == theirs.numbers and _letters(ours) == _letters(theirs):
        return True
    has_counter = ours.size >= SENTENCE and bool(_COUNTER_SET_APART.search(ours.text[-20:]))
    for change in Levenshtein.opcodes(theirs.words, ours.words):
        old = "".join(theirs.words[change.src_start : change.src_end])
        new = "".join(ours.words[change.dest_start : change.dest_end])
        at_start, at_end = change.dest_start == 0, change.dest_end == len(ours.words)
        is_number = (old + new).isdigit()
        if old and new:
            is_padding = (at_end and has_counter) or (
                ours.size >= _PARAGRAPH and (at_end or (at_start and is_number))
            )
        else:
            is_padding = (at_end and is_number) or (ours.size >= _PARAGRAPH and len(old + new) <= 16)
        if not (is_padding or _is_typo(old, new)):
            return False
    return True


def _letters(wording: Wording) -> list[str]:
    return sorted("".join(wording.words))


def _is_typo(old: str, new: str) -> bool:
    is_word = len(old) >= 4 and (old + new).isalpha()
    return old == new or (is_word and OSA.distance(old, new, score_cutoff=2) <= 1)


def _may_be_paraphrase(ours: Wording, theirs: Wording, gap: float) -> bool:
    are_adverts = ours.is_advert and theirs.is_advert
    if min(ours.size, theirs.size) < SENTENCE or _is_excused(ours, theirs, gap, are_adverts):
        return False
    if are_adverts:
        return gap <= _BURST_SECONDS or ours.links == theirs.links
    if ours.links != theirs.links or ours.numbers != theirs.numbers:
        return False
    # One sentence with a slot filled anew ("Ann takes Monday", "Ann takes Friday") is news, not a paraphrase.
    changes = [change for change in Levenshtein.opcodes(theirs.words, ours.words) if change.tag != "equal"]
    rewritten = sum(change.dest_end - change.dest_start for change in changes)
    return rewritten >= 0.4 * len(ours.words)
