"""Load the benchmark data sets.

A set is a folder with `messages.jsonl.gz` and, if it is labelled, `questions.jsonl.gz`.
"""

import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

if TYPE_CHECKING:
    from memory_plugin import Memory, PlatformIdentity

DM = "dm:"  # starts the name of a chat that is its one author's DM


@dataclass(frozen=True)
class Message:
    chat: str
    id: str
    author: str
    time: datetime
    text: str
    reply_to: str | None = None


@dataclass(frozen=True)
class Question:
    chat: str
    text: str
    evidence: tuple[str, ...]
    category: str
    asker: str | None = None
    as_of: str | None = None
    """The id of the message just after which the question is asked; None is the end of the chat."""
    strings: tuple[str, ...] = ()
    """What an answer must contain."""


@dataclass
class Chat:
    name: str
    messages: list[Message] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8-sig") as lines:
        yield from (json.loads(line) for line in lines if line.strip())


def load_messages(folder: Path, limit: int | None = None) -> list[Message]:
    """A set's first `limit` messages, in time order within each chat."""
    return [
        Message(
            row["chat"],
            row["id"],
            row["author"],
            datetime.fromisoformat(row["time"]),
            row["text"],
            row.get("reply_to"),
        )
        for row in islice(read_rows(folder / "messages.jsonl.gz"), limit)
    ]


def load_questions(folder: Path) -> list[Question]:
    path = folder / "questions.jsonl.gz"
    return [
        Question(
            row["chat"],
            row["question"],
            tuple(row["evidence"]),
            str(row["category"]),
            row.get("asker"),
            row.get("as_of"),
            tuple(row.get("strings", ())),
        )
        for row in (read_rows(path) if path.exists() else ())
    ]


def load_chats(folder: Path) -> list[Chat]:
    chats: dict[str, Chat] = {}
    for message in load_messages(folder):
        chats.setdefault(message.chat, Chat(message.chat)).messages.append(message)
    for question in load_questions(folder):
        chats[question.chat].questions.append(question)
    return [_as_dm(chat) if folder.name in ("prefeval", "everyday") else chat for chat in chats.values()]


def _as_dm(chat: Chat) -> Chat:
    name = DM + chat.name
    return Chat(name, [replace(message, chat=name) for message in chat.messages], chat.questions)


def number_of(name: str) -> int:
    """A stable positive number that stands in for a platform's id."""
    return crc32(name.encode()) + 1


def identity(chat: str, author: str | None = None) -> PlatformIdentity:
    """An author as a member of a Telegram group; with no author, a member who has said nothing."""
    from memory_plugin import PlatformIdentity

    name = author or "Reader"
    if chat.startswith(DM):
        return PlatformIdentity.in_dm("telegram", user_id=str(number_of(chat)), name=name)
    return PlatformIdentity.in_group(
        "telegram", user_id=str(number_of(name)), chat_id=str(-number_of(chat)), name=name
    )


async def record(memory: Memory, messages: list[Message]) -> None:
    """Record the messages in turn, and wait until they are indexed."""
    for message in messages:
        await memory.record(
            identity(message.chat, message.author),
            message.text,
            message_id=message.id,
            sent_at=message.time,
            reply_to=message.reply_to,
        )
    await memory.flush()
