"""Reads our own export back in. Into an empty store, it gives the same contexts as the store that wrote it."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from memory_plugin.erasure.purge import purge
from memory_plugin.history import json_file, privacy_state
from memory_plugin.history.gate import Gate
from memory_plugin.history.records import (
    RECORD,
    ChatRecord,
    ErasureRecord,
    ItemRecord,
    MemberRecord,
    MoveRecord,
    Record,
)
from memory_plugin.history.report import ImportReport, OnProgress
from memory_plugin.history.telegram_messages import OWN_NUMBERING
from memory_plugin.intake import admission
from memory_plugin.model.errors import InputError
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import BOT, SPOKEN, Chat, Kind, Learning, Refusal, Status
from memory_plugin.storage import chats, learnt, lookup, moving, removal
from memory_plugin.storage.maintenance import importing
from memory_plugin.storage.rows import decode_body
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import Content, NewItem
from memory_plugin.store import Store

_BATCH = 1000
_BODY = {"name", "username", "message_ids", "details"}
_NO_COLUMNS = {"type", "chat", "kind", "at", "text", "sources", "votes", *_BODY}
_DETAILS_WITH_IDS = ("used", "recalled", "members", "links", "replaced_by", "arrival")


class OwnImport:
    """An item's new id is its old one plus an offset, so it can name a source that is yet to come."""

    def __init__(self, store: Store, agent: str, path: Path, version: int) -> None:
        self._store, self._agent, self._path, self._version = store, agent, path, version
        self._offset = self._last_id = 0
        self._already: dict[int, int] = {}  # the ids of those items that the store had
        self._refused: set[int] = set()  # by their new ids
        self._chats: dict[str, ChatRecord] = {}
        self._members: dict[tuple[str, str], MemberRecord] = {}  # those who opted out or were erased
        self._erasures: dict[str, float] = {}
        self._once_blocked: set[tuple[str, str | None]] = set()

    async def run(self, on_progress: OnProgress) -> ImportReport:
        report, db = ImportReport(), self._store.db
        self._last_id = await asyncio.to_thread(self._check, report)
        await db.write(learnt.delete_orphans)  # what an interrupted import left
        await purge(self._store)
        self._offset = await db.write(importing.reserve_ids, self._last_id)
        records = self._records()
        while batch := await asyncio.to_thread(list, islice(records, _BATCH)):
            report.add(await db.write(self._admit, await asyncio.to_thread(self._prepare, batch)))
            self._store.written.set()
            on_progress(report)
        if lost := await db.write(self._finish):
            report.imported -= lost
            report.skipped[Refusal.ERASED.value] += lost
        await purge(self._store)
        return report

    def _records(self) -> Iterator[Record]:
        for number, raw in enumerate(json_file.values_at(self._path, "records.item", floats=True), 1):
            try:
                record = RECORD.validate_python(raw)
            except ValidationError as error:
                field = next(iter(error.errors()[0]["loc"][1:]), "type")
                raise InputError(f"Record {number} of {self._path} has no valid {field}.") from None
            yield self._upgraded(record) if self._version == 1 else record

    def _upgraded(self, record: Record) -> Record:
        """Does for a record of format 1 what the migration does for a store of that time."""
        match record:
            case ChatRecord(history_open=True) if record.chat.startswith("xmtp_"):
                record.history_opened = True
            case MemberRecord() if record.chat.startswith(dm_key("")):
                record.spam_score = record.blocked_until = record.block_count = 0
            case MemberRecord() if record.block_count:
                self._once_blocked.add((record.chat, record.person))
            case ItemRecord(status=Status.SPAM) if (record.chat, record.author) not in self._once_blocked:
                record.status, record.learning = Status.VISIBLE, Learning.PENDING
        return record

    def _check(self, report: ImportReport) -> int:
        """Read the whole file before changing anything. Returns its highest id."""
        last_id = 0
        for number, record in enumerate(self._records(), 1):
            if isinstance(record, ChatRecord):
                self._chats[record.chat] = record
            elif isinstance(record, ErasureRecord):
                self._erasures[record.person] = record.until
            elif isinstance(record, MoveRecord):
                pass
            elif record.chat not in self._chats:
                raise InputError(f"Record {number} of {self._path} comes before the record of its chat.")
            elif isinstance(record, MemberRecord) and (record.consent is False or record.erased_until):
                self._members[record.chat, record.person] = record
            elif isinstance(record, ItemRecord):
                if record.id <= last_id or (record.key is None) == (record.kind in SPOKEN):
                    raise InputError(f"Record {number} of {self._path} has no valid id or key.")
                last_id, report.total = record.id, report.total + 1
        report.chats = list(self._chats)
        return last_id

    def _prepare(self, batch: list[Record]) -> list[tuple[Record, NewItem | None]]:
        return [(each, self._new_item(each) if isinstance(each, ItemRecord) else None) for each in batch]

    def _new_item(self, record: ItemRecord) -> NewItem:
        body = record.model_dump(include=_BODY)
        details = body["details"]
        details |= {name: self._renumbered(details[name]) for name in _DETAILS_WITH_IDS if name in details}
        if isinstance(span := details.get("span"), list):  # a summary's first and last time and id
            details["span"] = [
                [*end[:1], *self._renumbered(end[1:])] for end in span if isinstance(end, list)
            ]
        columns = record.model_dump(exclude=_NO_COLUMNS) | {
            "id": record.id + self._offset,
            "status": int(record.status),
            "learning": int(Learning.HELD if record.learning else Learning.DONE),
        }
        try:
            return NewItem(Content(record.text, **body), record.kind, record.at, columns)
        except orjson.JSONEncodeError:
            raise InputError(f"The item {record.id} of {self._path} has no valid details.") from None

    def _renumbered(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._renumbered(each) for each in value]
        if type(value) is not int:
            return value
        return self._already.get(value) or (value + self._offset if 0 < value <= self._last_id else 0)

    def _admit(self, tx: Transaction, batch: list[tuple[Record, NewItem | None]]) -> Counter[str | None]:
        outcomes: Counter[str | None] = Counter()
        for _, run in groupby(batch, key=lambda pair: pair[1] is None):
            by_chat = defaultdict[str, list[tuple[ItemRecord, NewItem]]](list)
            for record, new in run:
                if not isinstance(record, ItemRecord):
                    privacy_state.apply(tx, self._agent, record, is_later=False)
                elif new:
                    by_chat[record.chat].append((record, new))
            if by_chat:
                outcomes += self._add(tx, by_chat)
        return outcomes

    def _add(
        self, tx: Transaction, by_chat: dict[str, list[tuple[ItemRecord, NewItem]]]
    ) -> Counter[str | None]:
        outcomes: Counter[str | None] = Counter()
        admitted: list[tuple[Chat, list[tuple[ItemRecord, NewItem]]]] = []
        refused = []
        for name, pairs in by_chat.items():
            chat = privacy_state.find(tx, self._agent, name)
            assert chat is not None
            for record, new in pairs if chat.key != name else ():
                record.key = new.columns["key"] = record.key and moving.key_from(chat, name, record.key)
            verdicts = list(self._judge(tx, chat, name, pairs))
            outcomes.update(verdicts)
            admitted.append((chat, [pair for pair, why in zip(pairs, verdicts, strict=True) if why is None]))
            refused += [record.id for (record, _), why in zip(pairs, verdicts, strict=True) if why]

        links: list[importing.Link] = []
        shown: list[importing.Link] = []
        for chat, pairs in admitted:
            for record, new in pairs:
                new.columns["parent_id"] = self._renumbered(record.parent_id)
                links += [
                    (new.columns["id"], self._renumbered(link[0]), link[1], link[2:] == (True,))
                    for link in record.sources
                ]
            importing.add_in_place(tx, chat, [new for _, new in pairs])
            if self._version == 1:
                shown += [link for _, new in pairs for link in _links_to_all_shown(new)]
            importing.add_votes(
                tx, [(new.columns["id"], *vote) for each, new in pairs for vote in each.votes]
            )
        self._refused.update(old + self._offset for old in refused)
        never_exported = set(importing.missing(tx, [link[1] for link in shown])) - self._refused
        links = [*(link for link in shown if link[1] not in never_exported), *links]
        importing.add_links(tx, links)
        importing.relink(
            tx, {old + self._offset: self._already[old] for old in refused if old in self._already}
        )

        # What derives from an item that was refused, or erased meanwhile, goes with it.
        reached = self._offset + max(record.id for pairs in by_chat.values() for record, _ in pairs)
        needed = [source for _, source, *_ in links if source <= reached]
        gone = importing.missing(tx, [*needed, *(old + self._offset for old in refused)])
        lost = len(removal.mark_deleted(tx, gone)) - len(gone)
        outcomes.update({None: -lost, Refusal.ERASED: lost})
        return outcomes

    def _judge(
        self, tx: Transaction, chat: Chat, name: str, pairs: list[tuple[ItemRecord, NewItem]]
    ) -> Iterator[Refusal | None]:
        gate = self._gate(tx, chat, name, {person for record, _ in pairs for person in _people(record)})
        stored = lookup.by_keys(tx, chat.id, [record.key for record, _ in pairs if record.key])
        tombstoned = removal.tombstoned(tx, chat.id, [mark for record, _ in pairs for mark in _marks(record)])
        taken: set[str | None] = set()
        for record, new in pairs:
            known = stored.get(record.key) if record.key else importing.learnt_twin(tx, chat.id, new)
            if known:
                # Where the store has another text, what was learnt from the exported one stays out.
                if known.status != Status.DELETED and known.text == record.text:
                    self._already[record.id] = known.id
                yield Refusal.ERASED if known.status == Status.DELETED else Refusal.REPEAT
            elif (unique := record.key or record.slot) and unique in taken:
                yield Refusal.REPEAT
            elif not tombstoned.isdisjoint(_marks(record)) or record.at <= gate.chat.erased_until:
                yield Refusal.ERASED
            elif admission.is_expired(chat, new, tx.now):
                yield Refusal.EXPIRED
            else:
                taken.add(unique)
                why = next(
                    filter(None, (gate.refusal(person, record.at) for person in _people(record))), None
                )
                if why is None and record.author in _people(record) and record.key:
                    gate.let_in(tx, record.author, record.at if self._version == 1 else None)
                yield why

    def _gate(self, tx: Transaction, chat: Chat, name: str, people: set[str]) -> Gate:
        """These items outlasted the opt-outs and erasures in the file, so only newer ones count."""
        known = self._chats[name]
        chat = chat._replace(
            paused=chat.paused and not known.paused,
            erased_until=_if_later(chat.erased_until, known.erased_until),
        )
        gate = Gate(tx, self._store.settings, chat, people)
        for person, until in gate.everywhere.items():
            gate.everywhere[person] = _if_later(until, self._erasures.get(person, 0))
        for person, member in gate.members.items():
            if record := self._members.get((name, person)):
                consent = True if record.consent is False else member.consent
                gate.members[person] = member._replace(
                    consent=consent, erased_until=_if_later(member.erased_until, record.erased_until)
                )
        return gate

    def _finish(self, tx: Transaction) -> int:
        """Returns how many items had a source that the file lacks."""
        for name, record in self._chats.items():
            if (chat := privacy_state.find(tx, self._agent, name)) and chat.length < record.length:
                chats.change(tx, chat.id, length=record.length)
        return learnt.delete_orphans(tx)


def _links_to_all_shown(new: NewItem) -> list[importing.Link]:
    """Format 1 linked a reply only to what it shared a word with, but listed the rest in its details."""
    details = decode_body(new.content.body).get("details", {}) if new.kind is Kind.REPLY else {}
    used, matched = (
        ids if isinstance(ids := details.get(name), list) else [] for name in ("used", "recalled")
    )
    return [(new.columns["id"], each, False, each not in matched) for each in used if type(each) is int]


def _people(record: ItemRecord) -> set[str]:
    return {person for person in (record.author, record.subject) if person and person != BOT}


def _marks(record: ItemRecord) -> list[str]:
    """The tombstones that would stand for it."""
    if record.key is None:
        return [removal.learnt_print(record.kind, record.subject, record.at)]
    if OWN_NUMBERING in record.key:
        return [record.key, removal.fingerprint(record.author, record.at)]
    return [record.key]


def _if_later(ours: float, theirs: float) -> float:
    return ours if ours > theirs else 0
