"""From the model's notes to drafts: what the messages do not bear out is dropped or marked as a guess."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rapidfuzz import fuzz, process

from memory_plugin.language.lexicon import belongs, fold, phrases, words
from memory_plugin.language.terms import terms_of
from memory_plugin.learning.checks import attribution, exclusive_facts
from memory_plugin.learning.checks.attribution import Attribution
from memory_plugin.learning.checks.dates import dated
from memory_plugin.learning.checks.digests import is_guess
from memory_plugin.learning.checks.sensitivity import sensitivity_of
from memory_plugin.learning.schemas import FACT_TYPES, Note
from memory_plugin.learning.transcript import BUDGET, speaker
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import Item, Kind, Status
from memory_plugin.storage.deriving import Draft

MAX_NOTE = 400  # characters
CONFIDENCE = {"explicit": 0.85, "observed": 0.65, "inferred": 0.4}
_CATEGORY = {"employer": "expertise", "residence": "personal"} | {name: name for name in FACT_TYPES}
_IS_DOING = re.compile(r"\S+ is \w+ing\b(?<!learning)(?<!building)(?<!working)")  # "Ben is waiting for a bus"
_GUESSED = ("guessed", "inferred")
_SENTENCE = re.compile(r"(?<=[.!?？])\s+|\n")


@dataclass(frozen=True, slots=True)
class Batch:
    """Messages to learn from, with the earlier ones that the model sees beside them."""

    messages: Sequence[Item]
    earlier: Sequence[Item] = ()

    @property
    def shown(self) -> list[Item]:
        return [*self.earlier, *self.messages]


def ground(note: Note, batch: Batch, members: Sequence[Item] = ()) -> Draft | None:
    """`members` holds a message by each of the chat's other people, to know their names by."""
    source = _source_of(note, batch)
    if source is None or len(note.note) > MAX_NOTE or _is_junk(note, source):
        return None
    is_agreement = phrases("agreements").search(fold(note.quote))  # small models file these under the speaker
    note = note.model_copy(
        update={"quote": note.quote[:MAX_NOTE], "type": "group" if is_agreement else note.type}
    )
    if (statement := _statement(note, source, batch, members)) is None:
        return None

    text, subject = statement
    kind = _kind(note, source, subject)
    details = _details(note, source, statement, kind)
    is_withheld = (details["provenance"], details["sensitivity"]) == ("inferred", "high")
    is_nominated = note.privacy == "professional" and details["provenance"] == "explicit"
    told = text if subject in (source.author, None) else f"According to {speaker(source)}: {text}"
    return Draft(
        kind=kind,
        text=dated(told, note.quote, source.at),
        cites=[source, *_other_evidence(note, batch, source, kind)],
        shown=batch.shown,
        at=source.at,
        author=source.author,
        name=source.name,
        subject=None if kind is Kind.GROUP_MEMORY and not is_withheld else subject or source.author,
        category=_CATEGORY.get(note.type, "personal") if kind is Kind.FACT else None,
        shareable=is_nominated,  # it has yet to pass the gate
        status=Status.UNCONFIRMED if is_withheld else Status.VISIBLE,
        details=details,
    )


def _statement(note: Note, source: Item, batch: Batch, members: Sequence[Item]) -> Attribution | None:
    """What to keep: the note, the bare quotation if the note says what its message does not, or nothing."""
    people = [*members, *batch.shown]
    text, subject = attribution.attribute(note.note, note.quote, source, people)
    claim = _substance(text, people)
    support = len(claim & _substance(source.text))
    unrelated = (item for item in batch.shown if item.id not in (source.id, source.parent_id))
    if any(len(claim & _substance(other.text)) > 2 * support for other in unrelated):
        return None  # it tells of one message and quotes another
    concerned = [
        item for item in people if item.author in (source.author, subject) or item.id == source.parent_id
    ]
    strays = note.basis not in _GUESSED and (not support or is_guess(text, [source]))
    if strays or _invents_names(text, source, people if note.type == "interaction" else concerned):
        return attribution.as_quoted(note.quote, source, people)
    return Attribution(text, subject)


def _details(note: Note, source: Item, statement: Attribution, kind: Kind) -> dict[str, Any]:
    provenance = "inferred" if note.basis in _GUESSED else "explicit" if kind is Kind.FACT else "observed"
    details = {
        "provenance": provenance,
        "confidence": CONFIDENCE[provenance],
        "sensitivity": "high" if note.privacy == "sensitive" else sensitivity_of(statement.text),
        "quote": note.quote,
        "evidence_count": 1,
    }
    state = exclusive_facts.stated_in(statement.text, speaker(source), hint=note.type)
    return details | (
        {"circumstances": state, "arrival": source.id} if state and provenance == "explicit" else {}
    )


def _plain(text: str) -> str:
    return " ".join(["", *words(fold(text).replace("'", "")), ""])


def _contains(text: str, quote: str) -> bool:
    """Whole words, whatever their case and punctuation. Scripts without spaces have no word edges."""
    plain = _plain(quote)
    return bool(plain.strip()) and (plain if plain.isascii() else plain.strip()) in _plain(text)


def _source_of(note: Note, batch: Batch) -> Item | None:
    """The message that holds the quotation. Models copy better than they count, so the number only breaks ties."""
    cited = [message for number, message in enumerate(batch.messages, 1) if number in note.messages]
    holders = [
        message for message in (*cited, *batch.messages) if _contains(message.text[:BUDGET], note.quote)
    ]
    return next((m for m in holders if note.note.startswith(speaker(m))), holders[0] if holders else None)


def _is_junk(note: Note, source: Item) -> bool:
    sentences = [part for part in _SENTENCE.split(source.text[:BUDGET]) if _contains(part, note.quote)]
    is_question = bool(sentences) and all(
        part.rstrip().endswith(("?", "？"))
        and _contains(re.split("[,;]", part)[-1], _plain(note.quote).split()[-1])
        for part in sentences
    )
    is_order = bool(phrases("orders").search(fold(source.text[:BUDGET])))
    says_something = any(terms_of(word) and not belongs(word, "chatter") for word in words(note.quote))
    is_passing = (
        note.type == "personal"
        and _IS_DOING.match(note.note)
        and not ("I" in re.findall(r"\w+", note.quote.upper()) or exclusive_facts.names_in(note.quote))
    )
    return note.type == "chatter" or bool(is_passing) or is_question or is_order or not says_something


def _substance(text: str, people: Sequence[Item] = ()) -> set[int]:
    names = " ".join({name for person in people for name in attribution.names_of(person)})
    return set(terms_of(text[:BUDGET])) - set(terms_of(names))


def _invents_names(text: str, source: Item, people: Sequence[Item]) -> bool:
    """Whether the note names something that neither its message nor the message replied to does."""
    parents = [item.text[:BUDGET] for item in people if item.id == source.parent_id]
    said = " ".join([source.text[:BUDGET], *parents])
    unheard = _substance(" ".join(exclusive_facts.names_in(text)), people) - set(terms_of(said))
    suspects = (name for name in exclusive_facts.names_in(text) if unheard >= set(terms_of(name)) != set())
    return any(
        not process.extractOne(fold(name), words(fold(said)), scorer=fuzz.WRatio, score_cutoff=80)
        for name in suspects
    )


def _kind(note: Note, source: Item, subject: str | None) -> Kind:
    in_dm = source.home == dm_key(str(source.author))
    if subject == source.author and note.type not in ("group", "interaction"):
        return Kind.FACT
    if in_dm:
        return Kind.DM_MEMORY
    return {"group": Kind.GROUP_MEMORY, "interaction": Kind.INTERACTION_MEMORY}.get(
        note.type, Kind.USER_MEMORY
    )


def _other_evidence(note: Note, batch: Batch, source: Item, kind: Kind) -> list[Item]:
    """The other messages that the note cites, where they bear it out."""
    claim = _substance(note.note, batch.shown)
    by_anyone = kind in (Kind.GROUP_MEMORY, Kind.INTERACTION_MEMORY)
    return [
        message
        for number, message in enumerate(batch.messages, 1)
        if number in note.messages
        and message is not source
        and (by_anyone or message.author == source.author)
        if not claim.isdisjoint(terms_of(message.text[:BUDGET])) or message.id == source.parent_id
    ]
