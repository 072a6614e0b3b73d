"""What an edit took out of a text."""

import regex
from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A word or, in a script without spaces, a character; and then whatever stands before the next.
_PIECE = regex.compile(
    rf"([{_UNSPACED}]|[\w--[{_UNSPACED}]]+|\p{{Extended_Pictographic}})([^\w\p{{Extended_Pictographic}}]*)",
    regex.V1,
)
_TYPO = 75  # percent alike


def taken_out(old: str, new: str) -> str:
    """The stretches that `new` lacks, a line each, but for words that it only spells anew."""
    pieces = _PIECE.findall(old)
    before, after = ([word.casefold() for word, _ in each] for each in (pieces, _PIECE.findall(new)))
    changes, removed = Indel.opcodes(before, after), []
    for index, change in enumerate(changes):
        if change.tag != "delete":
            continue
        gone = "".join(before[change.src_start : change.src_end])
        beside = [changes[each] for each in (index - 1, index + 1) if 0 <= each < len(changes)]
        added = "".join(
            word for each in beside if each.tag == "insert" for word in after[each.dest_start : each.dest_end]
        )
        if not (gone.isalpha() and fuzz.ratio(gone, added) >= _TYPO):
            removed.append("".join(map("".join, pieces[change.src_start : change.src_end])).strip())
    return "\n".join(removed)
