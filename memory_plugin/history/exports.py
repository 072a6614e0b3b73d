"""Writes out what is stored: all of it for the owner, or what concerns one person, for them."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, Any

import orjson

from memory_plugin.history import privacy_state
from memory_plugin.history.records import FORMAT, VERSION, ItemRecord
from memory_plugin.model import privacy
from memory_plugin.model.errors import InputError
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import ALL_AGENTS, SPOKEN, Chat, Item, Status
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.storage import audiences, chats, erasing, personal
from memory_plugin.storage.maintenance import exporting
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql.session import Transaction


def readable_about(tx: Transaction, reader: Reader) -> bytes:
    """A person's own words and what was learnt about them, as far as they may read it in this chat."""
    audience = audiences.of(tx, reader)
    granted = personal.with_hidden(reader, audience.grants)
    return _about(tx, str(reader.person), granted, list(audience.chats.values()))


def everything_about(tx: Transaction, agent: str, person: str) -> bytes:
    """The same from every chat of an agent, in the owner's view."""
    theirs = [chats.by_id(tx, each) for each in erasing.chats_with(tx, [agent], person)]
    kept = (status for status in Status if status is not Status.DELETED)
    return _about(
        tx, person, [grant for status in kept for grant in privacy.owners_view(theirs, status)], theirs
    )


def write_all(tx: Transaction, file: IO[bytes], agent: str, chat_key: str | None) -> int:
    """Our own export of an agent or of one chat. Returns the number of items."""
    if chat_key is None:
        chosen = [*chats.of_agent(tx, agent), *chats.of_agent(tx, ALL_AGENTS)]
    elif chat := chats.find(tx, agent, chat_key):
        chosen = [chat]
    else:
        raise InputError(f"The agent {agent} has no chat {chat_key}.")
    head = {"format": FORMAT, "version": VERSION, "agent": agent, "exported_at": moment(tx.now)}
    file.write(orjson.dumps(head)[:-1] + b',"records":[')
    count, separator = 0, b"\n"
    for record in chain(
        privacy_state.records(tx, agent, chosen), _items(tx, chosen), privacy_state.tombstones(tx, chosen)
    ):
        fields = record.model_dump(exclude_defaults=True, by_alias=True)
        file.write(separator + orjson.dumps({"type": record.type, **fields}))
        count, separator = count + isinstance(record, ItemRecord), b",\n"
    file.write(b"\n]}\n")
    return count


def _items(tx: Transaction, chosen: Sequence[Chat]) -> Iterator[ItemRecord]:
    names = {chat.id: privacy_state.name_of(chat) for chat in chosen}
    for row in exporting.whole_items(tx, names):
        links = [link if link[2] else link[:2] for link in row["sources"]]
        yield ItemRecord(**row | {"sources": links}, chat=names[row["chat_id"]])


def _about(tx: Transaction, person: str, granted: Sequence[Grant], known: Sequence[Chat]) -> bytes:
    own_dm = [chat.id for chat in known if chat.key == dm_key(person)]
    found = exporting.concerning(tx, granted, person, own_dm)
    titles = {chat.id: chat.title for chat in known}
    document = {
        "person": person,
        "exported_at": moment(tx.now),
        "learnt": [_readable(item, titles) for item in found if item.kind not in SPOKEN],
        "messages": [_readable(item, titles) for item in found if item.kind in SPOKEN],
    }
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def _readable(item: Item, titles: dict[int, str | None]) -> dict[str, Any]:
    fields = {
        "chat": item.home,
        "chat_title": titles.get(item.chat_id),
        "at": item.at,
        "kind": item.kind,
        "author": item.author,
        "name": item.name,
        "text": item.text,
        "category": item.category,
        "shareable": item.shareable,
        "hidden_as_spam": item.status is Status.SPAM,
        "superseded_at": item.superseded_at,
        "message_ids": item.message_ids,
        "details": None if item.kind in SPOKEN else dict(item.details),
    }
    return {name: value for name, value in fields.items() if value}
