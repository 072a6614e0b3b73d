"""A person has one employer and one home at a time.

This settles only notes that no model has compared with the known ones: those stored by hand, and those from
an owner's prompt that does not ask what a note replaces.
"""

import re

from memory_plugin.language.lexicon import fold, phrases
from memory_plugin.model.items import Item, Kind, Status

_EXCLUSIVE = ("employer", "residence")


def stated_in(text: str, name: str, note_type: str = "") -> dict[str, str]:
    """Such as `{"employer": "acme"}`, from a person's own fact. The value is empty if only the type tells."""
    if phrases("asides").search(fold(text)) or re.match(rf"{re.escape(name)}['’]s ", text):
        return {}
    said = re.sub(rf"^({re.escape(name)}:? )?((I|I'm|I am|я|yo) )?(now )?", "", text, flags=re.IGNORECASE)
    for exclusive in _EXCLUSIVE:
        if cue := phrases(exclusive).match(fold(said)):
            place = said.split()[len(cue[0].split()) :][:1]
            if place and not place[0].islower() and not place[0][0].isdigit():
                return {exclusive: fold(place[0]).strip('.,!"«»')}
    return {note_type: ""} if note_type in _EXCLUSIVE else {}


def clash(new: Item, old: Item) -> bool:
    if any(note.kind is not Kind.FACT or note.status is not Status.VISIBLE for note in (new, old)):
        return False
    mine, theirs = (
        note.details.get("circumstances") or stated_in(note.text, note.name or "") for note in (new, old)
    )
    return any(key in theirs and (not value or value != fold(theirs[key])) for key, value in mine.items())
