"""Whom a note is about. The log decides that, because small models mix speakers up."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from memory_plugin.language.lexicon import belongs, fold, mentions, words
from memory_plugin.language.terms import terms_of
from memory_plugin.learning.transcript import BUDGET, speaker
from memory_plugin.model.items import Item

_PLACEHOLDER = re.compile(r"^(the )?(user|speaker)\b|^(el )?usuario\b|^пользователь\b", re.IGNORECASE)
_NAME_AND_VERB = re.compile(r"[^\W\d_]+(?<!s)(?= ([a-z]+s|can|will|es|está|tiene|trabaja|vive|\w+[еи]т)\b)")
_MISSPELT = 85  # how alike a name and the model's spelling of it are, in percent


class Attribution(NamedTuple):
    text: str  # with the right name in front
    subject: str | None  # the person, or None if it is about something or somebody outside the chat


def attribute(note: str, quote: str, source: Item, others: Sequence[Item]) -> Attribution:
    """`others` holds messages of the chat's other people, whose names the note may use."""
    people = [source, *(item for item in reversed(others) if item.author != source.author)]
    named, name = _leading_name(note, people)
    if named is None:
        return _without_known_name(note, quote, source)
    subject = _subject(named, note, quote, source, people)
    if subject is named:
        return Attribution(note, subject.author)
    if _name_in(rest := note[len(name) :], subject):  # the model has swapped their parts
        return as_quoted(quote, source, others)
    return Attribution(speaker(subject) + rest, subject.author)


def as_quoted(quote: str, source: Item, others: Sequence[Item]) -> Attribution:
    """The speaker's own words, for when the model's cannot be trusted."""
    told_of, _ = _leading_name(quote, others)
    if told_of and told_of.author != source.author and _tells_of(quote, told_of):
        return Attribution(quote, told_of.author)
    return Attribution(f"{speaker(source)}: {quote}", _without_known_name(quote, quote, source).subject)


def _subject(named: Item, note: str, quote: str, source: Item, people: Sequence[Item]) -> Item:
    own_words = mentions(quote, "first_person")
    is_addressed = named.id == source.parent_id or _name_in(source.text, named)
    if named is not source and (_tells_of(quote, named) or (is_addressed and not own_words)):
        return named
    told_of, _ = _leading_name(quote, people[1:])
    is_hearsay = told_of and not own_words and _tells_of(quote, told_of) and not _name_in(note, told_of)
    return told_of if told_of and is_hearsay else source


def _without_known_name(note: str, quote: str, source: Item) -> Attribution:
    """The note starts with "The user", a name that the model made up, an outsider, a thing, or a verb."""
    own_words = mentions(quote, "first_person")
    if placeholder := _PLACEHOLDER.match(note):
        return Attribution(speaker(source) + note[placeholder.end() :], source.author)
    if (lead := _NAME_AND_VERB.match(note)) and terms_of(lead[0]) and not belongs(lead[0], "light"):
        is_made_up = own_words and fold(lead[0]) not in words(fold(source.text[:BUDGET]))
        return (
            Attribution(speaker(source) + note[lead.end() :], source.author)
            if is_made_up
            else Attribution(note, None)
        )
    return Attribution(note, source.author if own_words else None)


def names_of(item: Item) -> list[str]:
    """The ways to call an item's author, longest first."""
    full = speaker(item)
    return [name for name in (full, item.username, full.split()[0]) if name]


def _leading_name(text: str, people: Sequence[Item]) -> tuple[Item | None, str]:
    """The person whose name starts the text, and that name as it is written there."""
    matches = [
        (person, match[0])
        for person in people
        for name in names_of(person)
        if (match := re.match(rf"@?{re.escape(name)}(?!\w)", text, re.IGNORECASE))
    ]
    if not matches and (first := re.match(r"\w+", text)):
        matches = [(p, first[0]) for p in people if fuzz.ratio(first[0], speaker(p).split()[0]) >= _MISSPELT]
    return max(matches, key=lambda match: len(match[1]), default=(None, ""))


def _name_in(text: str, person: Item, followed_by: str = "") -> bool:
    names = "|".join(map(re.escape, names_of(person)))
    return bool(re.search(rf"(?<!\w)({names})(?!\w){followed_by}", text, re.IGNORECASE))


def _tells_of(quote: str, person: Item) -> bool:
    """As in "Ann has moved", and unlike "Ann, I have moved"."""
    return _name_in(quote, person, followed_by=r"(?!\s*[,:!]|\s+[Iя]\b)(?=.*\w)")
