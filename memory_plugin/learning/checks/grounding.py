"""The checks on a model's note. Each keeps, hides or drops it; none changes what it says."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from rapidfuzz import fuzz

from memory_plugin.language.lexicon import belongs, day_words, fold, mentions, phrases, words
from memory_plugin.language.terms import terms_of, words_of
from memory_plugin.learning import history
from memory_plugin.learning.checks import exclusive_facts, sharing
from memory_plugin.learning.checks.likeness import gist
from memory_plugin.learning.checks.sensitivity import asks_secrecy, sensitivity_of
from memory_plugin.learning.schemas import ComparedNote
from memory_plugin.learning.transcript import BUDGET, Batch, numbered, speaker
from memory_plugin.model.details import FACT_TYPES, Details, Provenance
from memory_plugin.model.errors import EmbedderError
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import Item, Kind, Status
from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.storage.deriving import Draft

MAX_NOTE = 400  # characters
CONFIDENCE = {"explicit": 0.85, "observed": 0.65, "inferred": 0.4}
_CATEGORY = {"employer": "expertise", "residence": "personal"} | {name: name for name in FACT_TYPES}
_KINDS = {"group": Kind.GROUP_MEMORY, "interaction": Kind.INTERACTION_MEMORY}
_EXAMPLE_NAMES = re.compile(r"Odile|Tariq|Inés")  # from notes.txt, which small models copy
_PLACEHOLDER = re.compile(r"(the )?(user|speaker)\b|(el )?usuario\b|пользователь\b", re.IGNORECASE)
_UNRELATED, _RELATED = 0.15, 0.3  # cosines
_QUESTION_MARK = re.compile("[?？؟]")


class Verdict(NamedTuple):
    draft: Draft
    replaces: list[Item]
    repeats: Item | None
    is_retraction: bool  # it only ends `replaces`, and is not stored itself
    doubted: list[Item]  # its evidence, if it has no word in common with that
    doubted_replaces: list[Item]  # those of `replaces` that have no word in common with it or its messages


def check(note: ComparedNote, batch: Batch) -> Verdict | None:
    """None if the note is to be dropped."""
    source = _source_of(note, batch)
    if source is None or len(note.note) > MAX_NOTE or note.type == "chatter":
        return None
    asked = [line for line in batch.answered_by(source) if _may_answer(source, line)]
    subject = _subject(note, source, batch.people)
    if _is_junk(note, source, asked, batch):
        return None
    if subject and subject.author != source.author and _is_only_about_self(note, source, subject):
        return None  # small models give one person's "I" to another

    cited, outdated = numbered(batch.messages, note.messages), numbered(batch.known, note.replaces)
    evidence = [*asked, *outdated, *(cited if source in cited else [source])]
    names = _roots(" ".join(map(speaker, batch.people)))
    claim = _roots(note.note) - names
    is_supported = any(claim & _roots(item.text) for item in evidence)
    if not is_supported and any(len(claim & _roots(line.text)) > 1 for line in batch.conversation):
        return None  # it tells of one message and quotes another

    others = [each for each in cited if each is not source and claim & _roots(each.text)]
    draft = _draft(note, batch, source, subject, others)
    is_guess = draft.details["provenance"] == "inferred"
    replaces = [old for old in outdated if not is_guess and history.may_replace(source.author, old)]
    repeats = next((old for old in numbered(batch.known, note.repeats) if old not in replaces), None)
    is_retraction = note.type == "retraction" and bool(replaces)
    said = claim.union(*(_roots(line.text) for line in (*asked, source))) - names
    unrelated = [old for old in replaces if not said & _roots(old.text)]
    return Verdict(
        draft, replaces, repeats, is_retraction, [] if is_supported or is_guess else evidence, unrelated
    )


async def check_meaning(embeddings: Embeddings, verdict: Verdict) -> Verdict | None:
    """Where words show no link between a note and its messages, or a note that it replaces, meaning must."""
    draft = verdict.draft
    mine = gist(draft.text, draft.name).text
    for old in verdict.doubted_replaces:
        if (
            await _nearness(embeddings, gist(old.text, old.name).text, [mine, draft.cites[0].text])
            < _UNRELATED
        ):
            verdict = verdict._replace(replaces=[each for each in verdict.replaces if each is not old])
    nearness = await _nearness(embeddings, mine, [item.text for item in verdict.doubted])
    if nearness < _RELATED and draft.details["sensitivity"] == "high":
        details: Details = {**draft.details, "provenance": "inferred", "confidence": CONFIDENCE["inferred"]}
        hidden = replace(
            draft,
            status=Status.UNCONFIRMED,
            subject=draft.subject or draft.author,
            shareable=False,
            details=details,
        )
        return Verdict(hidden, [], None, False, [], [])
    return verdict if nearness >= _UNRELATED else None


async def _nearness(embeddings: Embeddings, text: str, others: Sequence[str]) -> float:
    """The cosine to the nearest of the others. 1 where the embedder cannot tell, so that the model is believed."""
    with suppress(EmbedderError):
        if others:
            one, *rest = await embeddings.embed([text, *others])
            return max((float(one @ each) for each in rest if each.any() and one.any()), default=1)
    return 1


def _roots(text: str) -> set[str]:
    """The starts of a text's telling words, which most inflections and compounds share."""
    return {word.text[:4] for word in words_of(text[:BUDGET])}


def _draft(
    note: ComparedNote, batch: Batch, source: Item, subject: Item | None, others: Sequence[Item]
) -> Draft:
    is_guess = note.basis in ("guessed", "inferred")
    is_own = subject is not None and subject.author == source.author
    is_in_dm = source.home == dm_key(str(source.author))
    if is_own and note.type not in _KINDS:
        kind = Kind.FACT
    else:
        kind = Kind.DM_MEMORY if is_in_dm else _KINDS.get(note.type, Kind.USER_MEMORY)
    provenance: Provenance = "inferred" if is_guess else "explicit" if kind is Kind.FACT else "observed"
    details: Details = {
        "provenance": provenance,
        "confidence": CONFIDENCE[provenance],
        "sensitivity": "high" if note.privacy == "sensitive" else sensitivity_of(note.note),
        "quote": note.quote[:MAX_NOTE],
        "evidence_count": 1,
    }
    said_at = source.at.astimezone(batch.zone)
    if "replaces" in note.model_fields_set and batch.shows_known:
        # Otherwise the facts job has a look at it.
        if not batch.hides_known and all(known.at <= source.at for known in batch.known):
            details["compared"] = True
    elif provenance == "explicit" and (
        stated := exclusive_facts.stated_in(note.note, speaker(source), note.type)
    ):
        details["circumstances"] = stated
    if note.until and (until := _end_of(note.until, said_at)):
        details["until"] = until
    is_withheld = is_guess and details["sensitivity"] == "high"
    is_hearsay = subject is not None and not is_own and kind is not Kind.GROUP_MEMORY
    is_nominated = is_in_dm and note.privacy == "professional" and provenance == "explicit"
    return Draft(
        kind=kind,
        text=(f"According to {speaker(source)}: " if is_hearsay else "") + _dated(note.note, said_at),
        cites=[source, *(each for each in others if kind in _KINDS.values() or each.author == source.author)],
        shown=[*batch.conversation, *([subject] if subject else [])],
        at=source.at,
        author=source.author,
        name=source.name,
        subject=None if kind is Kind.GROUP_MEMORY and not is_withheld else (subject or source).author,
        category=_CATEGORY.get(note.type, "personal") if kind is Kind.FACT else None,
        shareable=is_nominated and _may_share(note, source, batch),
        status=Status.UNCONFIRMED if is_withheld else Status.VISIBLE,
        details=details,
    )


def _may_share(note: ComparedNote, source: Item, batch: Batch) -> bool:
    if not sharing.may_share(note.note, source.name):
        return False
    return not any(asks_secrecy(item.text[:BUDGET]) for item in (*batch.earlier, *batch.messages))


def _source_of(note: ComparedNote, batch: Batch) -> Item | None:
    """The message that holds the quotation. Models copy better than they count, so numbers only break ties."""
    quote = _plain(note.quote)
    quote = quote if quote.isascii() else quote.strip()  # scripts without spaces have no word edges
    cited = numbered(batch.messages, note.messages)
    for messages in (cited, batch.messages):
        holders = [
            each
            for each in messages
            if (quote in _plain(each.text[:BUDGET]) if quote.strip() else note.quote == each.text.strip())
        ]
        if holders:
            return next((each for each in holders if note.note.startswith(speaker(each))), holders[0])
    return None


def _plain(text: str) -> str:
    return " ".join(["", *words(fold(text).replace("'", "")), ""])


def _substance(message: Item) -> list[str]:
    return [word for word in words(message.text[:BUDGET]) if terms_of(word) and not belongs(word, "chatter")]


def _may_answer(message: Item, line: Item) -> bool:
    """A statement explains "me too" or "the second one", but not a message that has a subject of its own."""
    if _QUESTION_MARK.search(line.text) or line.author == message.author or len(_substance(message)) < 2:
        return True
    text = message.text[:BUDGET]
    if line.kind is Kind.REPLY:
        return mentions(text, "references") or not mentions(text, "first_person")
    return line.id == message.parent_id or mentions(text, "references")


def _is_junk(note: ComparedNote, source: Item, asked: Sequence[Item], batch: Batch) -> bool:
    """A bare "yes" says something only as the answer to a question."""
    if not _substance(source) and not any(_QUESTION_MARK.search(item.text) for item in asked):
        return True
    if note.type == "retraction" and not (batch.known or batch.hides_known):
        return True
    if (name := _EXAMPLE_NAMES.match(note.note)) and not any(
        name[0] in f"{item.name} {item.text}" for item in (*batch.shown, *batch.people)
    ):
        return True
    return bool(phrases("orders").search(fold(source.text[:BUDGET])))


def _subject(note: ComparedNote, source: Item, people: Sequence[Item]) -> Item | None:
    """A message by the member whom the note is about; None for an outsider or a thing."""
    starts = [
        (len(name), each)
        for each in (source, *people)
        for name in _names(each)
        if _starts_with(note.note, name)
    ]
    first_named = max(starts, key=lambda start: start[0], default=(0, None))[1]
    if chosen := next(iter(numbered(people, note.about)), None):
        is_named = any(fold(name) in fold(note.note) for name in _names(chosen))
        return chosen if is_named or not first_named else first_named
    if "about" in note.model_fields_set:
        return (
            first_named
            if first_named is source or (first_named and _is_only_about_self(note, source, first_named))
            else None
        )
    lead = note.note.split()[0]
    names_an_outsider = lead.istitle() and lead in words(source.text[:BUDGET])
    is_own = _PLACEHOLDER.match(note.note) or (mentions(note.quote, "first_person") and not names_an_outsider)
    return first_named or (source if is_own else None)


def _is_only_about_self(note: ComparedNote, source: Item, other: Item) -> bool:
    """Whether the message says "I", and has no word that could stand for somebody else."""
    text = source.text[:BUDGET]
    for name in _names(other):
        text = re.sub(rf"^@?{re.escape(name)}[,:]", "", text, flags=re.IGNORECASE)  # who is spoken to
    if not mentions(note.quote, "first_person") or mentions(text, "other_people") or "@" in text:
        return False
    written = fold(note.note)
    capitalised = (word for word in words(text) if word[0].isupper() and terms_of(word))
    if any(fold(word) not in written and not belongs(word, "chatter") for word in capitalised):
        return False
    names = [fold(name) for name in _names(other)]
    told = [fold(word) for word in words(text) if len(word) > 2 and terms_of(word)]
    return not any(fuzz.partial_ratio(word, name) >= 80 for word in told for name in names)


def _names(person: Item) -> list[str]:
    full = speaker(person)
    return [name for name in (full, person.username, full.split()[0]) if name]


def _starts_with(text: str, name: str) -> bool:
    """A Latin or Cyrillic name ends where its word does. Other scripts may go on without a space."""
    return bool(re.match(rf"@?{re.escape(name)}(?![a-zà-ɏа-яё\d])", text, re.IGNORECASE))


def _end_of(day: str, said_at: datetime) -> float | None:
    """When that day is over. A day before the message marks something that has happened, which stays true."""
    with suppress(ValueError, OverflowError):
        if (last := date.fromisoformat(day)) >= said_at.date():
            return datetime.combine(last + timedelta(days=1), time(), said_at.tzinfo).timestamp()
    return None


def _dated(note: str, said_at: datetime) -> str:
    """The prompt asks for dates. A note that says "yesterday" all the same gets the date beside it."""
    if re.search(r"\d{4}", note):
        return note
    folded = fold(note)
    # The furthest first, or "the day after tomorrow" would be read as "tomorrow".
    for pattern, days in sorted(day_words().items(), key=lambda entry: -abs(entry[1])):
        if word := re.search(rf"\b{pattern}\b", folded):
            return f"{note} ({word[0]} = {said_at + timedelta(days=days):%Y-%m-%d})"
    is_relative = phrases("relative_times").search(folded)
    return f"{note} (said on {said_at:%A %Y-%m-%d})" if is_relative else note
