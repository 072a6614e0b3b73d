"""Stores one chat of a Telegram export, a short transaction at a time, so that a running bot keeps its turn."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, tzinfo
from itertools import islice
from typing import Any

from cachetools import FIFOCache

from memory_plugin.history.gate import Gate
from memory_plugin.history.report import ImportReport, OnProgress
from memory_plugin.history.telegram_chats import PLATFORM, ExportedChat
from memory_plugin.history.telegram_messages import (
    Entry,
    Passed,
    identity_in,
    named_topic,
    read_entries,
    shared_key,
)
from memory_plugin.intake import admission
from memory_plugin.intake.message import BotReply
from memory_plugin.model.errors import InputError
from memory_plugin.model.items import Chat, Kind, Learning, Refusal, Status
from memory_plugin.model.limits import MAX_ID, checked_text
from memory_plugin.storage import accounts, chats, deriving, lookup, moving, removal, writing
from memory_plugin.storage.lookup import Stored
from memory_plugin.storage.maintenance import importing
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.storage.writing import NewItem
from memory_plugin.store import Store

_BATCH = 1000
_REPLY_REACH = 20_000  # messages back, in a chat whose ids the store cannot be asked for
_FURTHEST_ZONE = 14 * 3600  # seconds by which a local time read as UTC can be late


class ChatImport:
    def __init__(self, store: Store, agent: str, exported: ExportedChat, zone: tzinfo | None) -> None:
        self._store, self._agent, self._exported, self._zone = store, agent, exported, zone
        self._identity = identity_in(exported, 0)
        self._bot_id: int | None = None
        self._last_id_before = 0
        self._topics: dict[int, str] = {}  # their names, by id
        self._recent: FIFOCache[int, Stored] = FIFOCache(_REPLY_REACH)
        self._last_asked: int | None = None  # in a DM, the person's latest entry

    async def check(self) -> None:
        """A person's chat with some other bot is none of this one's business."""
        account = await self._store.db.read(accounts.account_of, self._agent, PLATFORM)
        self._bot_id = int(account) if account and account.isdecimal() else self._exported.bot_id
        if self._exported.bot_id not in (None, self._bot_id):
            raise InputError(
                f"This is a chat with the bot {self._exported.bot_id}, "
                f"but the agent {self._agent} is the bot {self._bot_id}."
            )

    async def run(self, entries: Iterator[Any], report: ImportReport, on_progress: OnProgress) -> None:
        db = self._store.db
        chat = await db.write(self._ensure_chat)
        report.chats.append(chat.key)
        # In turn, not side by side: SQLite gives up the GIL at every row, and would wait each time for it.
        while (batch := await asyncio.to_thread(self._prepare, entries, chat, report)) is not None:
            report.add(await db.write(self._admit, chat.id, batch))
            self._store.written.set()
            on_progress(report)
        if self._topics:
            await db.write(self._name_topics, chat.id)

    def _name_topics(self, tx: Transaction, chat_id: int) -> None:
        """A name that the store has is newer, and a chat that was erased gets none back."""
        chat = chats.by_id(tx, chat_id)
        for topic, name in self._topics.items():
            if name and not (chat.erased_until or chat.paused or chat.topic_name(str(topic))):
                chats.name_topic(tx, chat, str(topic), checked_text(name)[:MAX_ID])

    def _ensure_chat(self, tx: Transaction) -> Chat:
        chat = chats.ensure(tx, self._agent, self._identity)
        self._last_id_before = tx.last_id
        if chat.title is None and not self._exported.is_dm:
            chats.ensure(tx, self._agent, replace(self._identity, chat_title=self._exported.name))
        return chat

    def _prepare(
        self, entries: Iterator[Any], chat: Chat, report: ImportReport
    ) -> list[tuple[Entry, NewItem]] | None:
        if not (raws := list(islice(entries, _BATCH))):
            return None
        batch = []
        self._topics.update(filter(None, map(named_topic, raws)))
        for entry in read_entries(raws, self._exported, self._zone or UTC, self._bot_id):
            if isinstance(entry, Passed):
                report.skipped[entry.value] += 1
                self._last_asked = None
                continue
            report.assumed_utc |= entry.has_local_time and self._zone is None
            message = entry.message
            if entry.is_bots:
                entry = entry._replace(answers=entry.answers or self._last_asked)
                message = BotReply(identity=message.identity, text=message.text, sent_at=message.sent_at)
            elif self._exported.is_dm:
                self._last_asked = entry.number
            key = entry.message.message_id
            if entry.has_live_id:
                key = moving.key_in(chat, self._identity, key)
            batch.append((entry, admission.new_item(chat, message, key, self._store.clock(), imported=True)))
        return batch

    def _admit(
        self, tx: Transaction, chat_id: int, batch: list[tuple[Entry, NewItem]]
    ) -> Counter[str | None]:
        chat = chats.by_id(tx, chat_id)
        gate = Gate(tx, self._store.settings, chat, {entry.message.identity.person for entry, _ in batch})
        keys = [new.columns["key"] for _, new in batch]
        parents = (shared_key(self._exported, entry.answers) for entry, _ in batch)
        stored = lookup.by_keys(tx, chat_id, [*keys, *filter(None, parents)])
        unshared = [new for entry, new in batch if not entry.has_live_id]
        unknown = (new for new in unshared if new.columns["key"] not in stored)
        twins = importing.twins(tx, chat_id, unknown, self._last_id_before)
        tombstoned = removal.tombstoned(tx, chat_id, [*keys, *map(_fingerprint, unshared)])

        outcomes: Counter[str | None] = Counter()
        admitted: list[NewItem] = []
        for entry, new in batch:
            key = new.columns["key"]
            why: str | None
            if known := stored.get(key) or twins.get(key):
                why = Refusal.ERASED if known.status == Status.DELETED else Refusal.REPEAT
                if key in stored and (new.columns["edited_at"] or 0) > (known.edited_at or 0):
                    self._revise(tx, entry, key, known)
            elif key in tombstoned or (not entry.has_live_id and _fingerprint(new) in tombstoned):
                why = Refusal.ERASED
            elif (why := self._link(entry, new, stored) or self._refusal(tx, gate, entry, new)) is None:
                if not entry.is_bots:
                    gate.let_in(tx, new.columns["author"], new.at)
                    new.columns["learning"] = int(Learning.HELD)
                new.columns["id"] = tx.new_id()
                known = stored[key] = Stored.of(new)
                admitted.append(new)
            if known and not entry.has_live_id:
                self._recent[entry.number] = known._replace(body=b"")
            outcomes[why] += 1
        _add(tx, chat_id, admitted)
        return outcomes

    def _link(self, entry: Entry, new: NewItem, stored: dict[str, Stored]) -> Passed | None:
        """In a forum, a message that answers nothing points at its topic's creation."""
        if entry.answers is None:
            return Passed.BOTS_OWN if entry.is_bots else None
        key = shared_key(self._exported, entry.answers)
        parent = stored.get(key) if key else self._recent.get(entry.answers)
        if entry.answers in self._topics:
            new.columns["thread_id"] = str(entry.answers)
        elif parent:
            new.columns.update(parent_id=parent.id, thread_id=parent.thread_id)
        if entry.is_bots:
            if parent is None or "parent_id" not in new.columns:
                return Passed.BOTS_OWN
            new.columns["subject"] = parent.subject or parent.author
        return None

    def _refusal(self, tx: Transaction, gate: Gate, entry: Entry, new: NewItem) -> Refusal | None:
        if admission.is_expired(gate.chat, new, tx.now):
            return Refusal.EXPIRED
        if entry.is_bots:  # it stands or falls with what it answers
            return Refusal.PAUSED if gate.chat.paused else None
        doubt = _FURTHEST_ZONE if entry.has_local_time and self._zone is None else 0
        return gate.refusal(new.columns["author"], new.at - doubt)

    def _revise(self, tx: Transaction, entry: Entry, key: str, known: Stored) -> None:
        """A later export holds an edit that the store has not seen."""
        if not entry.is_bots and key == entry.message.message_id:
            admission.admit(tx, self._store.settings, self._agent, entry.message)
            if known.learning == Learning.HELD:
                writing.set_learning(tx, [known.id], Learning.HELD)


def _add(tx: Transaction, chat_id: int, admitted: list[NewItem]) -> None:
    if admitted:
        writing.add(tx, chat_id, admitted)
    answers = {new.columns["id"]: new.columns["parent_id"] for new in admitted if new.kind is Kind.REPLY}
    deriving.link_new(tx, [(reply, asked, False) for reply, asked in answers.items()])
    if erased_since := importing.missing(tx, list(answers.values())):
        removal.mark_deleted(tx, erased_since)


def _fingerprint(new: NewItem) -> str:
    return removal.fingerprint(new.columns["author"], new.at)
