"""Which notes are current. One that was replaced, retracted or has run out stays as dated history."""

from collections.abc import Iterable, Sequence

from memory_plugin.model.items import NOTES, Chat, Item, Kind
from memory_plugin.storage import chats, deriving, learnt, lookup
from memory_plugin.storage.sql.session import Transaction


def may_replace(person: str | None, note: Item) -> bool:
    """Nobody overrules what another person said of themselves, nor an admin's note."""
    is_theirs = person in (note.author, note.subject) or note.kind is Kind.GROUP_MEMORY
    return is_theirs and not note.details.get("group_note")


def supersede(tx: Transaction, home: Chat, outdated: Iterable[Item], *, by: Item) -> None:
    """End notes by another note, or by the message that retracts them."""
    for old in outdated:
        if old.id != by.id and old.at <= by.at:
            _end(tx, home, old, by)
        elif old.id != by.id and by.kind is not Kind.MESSAGE:  # an old message was learnt from late
            _end(tx, home, by, old)


def pass_on(tx: Transaction, home: Chat, old: Item, new: Item) -> None:
    """What `old` ended is ended by `new` too, so that it stays history when `old` is gone."""
    for earlier in learnt.ended_notes(tx, home, [old.subject], [old.at.timestamp()]):
        if old.id in (ended_by := _ended_by(earlier)) and new.id not in (earlier.id, *ended_by):
            deriving.amend(tx, home, earlier, details={**earlier.details, "replaced_by": [*ended_by, new.id]})


def refresh(tx: Transaction, home: Chat, notes: Sequence[Item]) -> int:
    """End the plans whose date has passed, and bring back the notes whose successor was erased or edited.

    Returns how many came back.
    """
    standing = learnt.still_standing(tx, [each for note in notes for each in _ended_by(note)])
    restored = 0
    for note in notes:
        ended_by, until = _ended_by(note), note.details.get("until")
        if until and until > tx.now:
            learnt.remind(tx, home, until)
        over_at = until if until and until <= tx.now else None
        if ended_by and standing.isdisjoint(ended_by):
            deriving.amend(tx, home, note, details={**note.details, "replaced_by": []})
            learnt.set_superseded(tx, note, over_at)
            restored += over_at is None
        elif over_at and not note.superseded_at:
            learnt.set_superseded(tx, note, over_at)
    return restored


def refresh_chat(tx: Transaction, chat_id: int) -> int:
    learnt.clear_reminders(tx, chat_id)
    home = chats.by_id(tx, chat_id)
    return refresh(tx, home, learnt.of_kinds(tx, learnt.whole_chat(home), NOTES))


def _end(tx: Transaction, home: Chat, note: Item, by: Item) -> None:
    if old := lookup.by_id(tx, note.id):  # another note of the batch may have changed it
        pass_on(tx, home, old, by)
        deriving.amend(tx, home, old, details={**old.details, "replaced_by": [*_ended_by(old), by.id]})
        if not old.superseded_at:
            learnt.set_superseded(tx, old, by.at.timestamp())


def _ended_by(note: Item) -> list[int]:
    ids = note.details.get("replaced_by", [])
    return [ids] if isinstance(ids, int) else list(ids)
