"""What happened in a chat while someone was away. It is written for one reader, and not stored."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from memory_plugin.learning.model import LanguageModel, ModelUnavailable
from memory_plugin.learning.schemas import Points
from memory_plugin.learning.transcript import numbered, quoted, speaker
from memory_plugin.model.digest import Digest, DigestPoint
from memory_plugin.model.items import Item, Learning
from memory_plugin.model.limits import check_time
from memory_plugin.model.privacy import Reader
from memory_plugin.providers.models import ModelError
from memory_plugin.storage import backlog, chats, reading
from memory_plugin.storage.backlog import Which
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

MAX_MESSAGES = 5000
ALWAYS_READ = 300  # messages, however long
MAX_CALLS = 16  # to read more than those; one more call joins their points
_CALL_BYTES = 16_000  # about 5,000 tokens in any script
_LONG, _SHORT = 2000, 500  # characters read of a message, and the same where not all fit
_MAX_POINTS, _MAX_SOURCES, _POINT_LENGTH = 10, 3, 300
_PRESENT_VISIT = 600  # seconds: "hi, what did I miss?" is not when they last spoke
_PAUSE, _LONGEST_CONVERSATION = 600, 40  # seconds and messages that end a conversation
_ANY_STATE = tuple(Learning)


class _Period(NamedTuple):
    since: float | None
    total: int
    messages: list[Item]
    for_model: list[Item]  # held history is shown to no model
    language: str | None


async def write(
    store: Store, model: LanguageModel, reader: Reader, since: datetime | None, language: str | None
) -> Digest:
    check_time(since, "since")
    period = await store.db.read(_period, reader, since)
    start = None if period.since is None else moment(period.since)
    if model.provider.is_ready and period.for_model:
        read, points = await _by_model(model, period.for_model, language or period.language)
        # A message may have been erased or edited during the calls.
        are_unchanged = await store.db.read(_are_unchanged, reader, read)
        if points and are_unchanged:
            return Digest(_by_topic(points), start, period.total, read, by_model=True)
        period = await store.db.read(_period, reader, start or moment(0))
    points = await asyncio.to_thread(_main_threads, period.messages)
    read = [source for point in points for source in point.sources]
    return Digest(_by_topic(points), start, period.total, read, by_model=False)


def _period(tx: Transaction, reader: Reader, since: datetime | None) -> _Period:
    view = backlog.view_here(tx, reader)
    which = Which(after=(since.timestamp(), 0) if since else None, states=_ANY_STATE)
    if since is None:
        theirs = Which(author=reader.person, before=(tx.now - _PRESENT_VISIT, 0), states=_ANY_STATE)
        last = backlog.newest(tx, view, theirs, 1)
        which = which._replace(after=backlog.moment_of(last[0]) if last else None)
    messages = backlog.newest(tx, view, which, MAX_MESSAGES if which.after else ALWAYS_READ)
    if not which.after and messages:
        which = which._replace(after=(messages[0].at.timestamp(), messages[0].id - 1))
    held = {
        item_id
        for _, item_id in backlog.oldest_moments(tx, view, which._replace(states=[Learning.HELD]), None)
    }
    count = backlog.count(tx, view, which) if len(messages) == MAX_MESSAGES else len(messages)
    language = chats.by_id(tx, view[0].chats[0]).language if view else None
    return _Period(
        which.after and which.after[0],
        count,
        messages,
        [each for each in messages if each.id not in held],
        language,
    )


def _are_unchanged(tx: Transaction, reader: Reader, read: Sequence[Item]) -> bool:
    now = reading.by_ids(tx, backlog.view_here(tx, reader), [item.id for item in read])
    return [item.revision for item in now] == [item.revision for item in read]


async def _by_model(
    model: LanguageModel, messages: Sequence[Item], language: str | None
) -> tuple[list[Item], list[DigestPoint]]:
    """The messages that were read, and the points. No points if any call fails: a part would pass for the whole."""
    parts, length = await asyncio.to_thread(_parts, messages)
    heading = f"Language: {quoted(language, 40)}\n" if language else ""
    room = asyncio.Semaphore(model.provider.calls_at_once)

    async def points_of(part: Sequence[Item]) -> list[DigestPoint]:
        async with room:
            reply = await model.ask(Points, heading + "\n".join(_lines(part, length)), is_optional=True)
        return _points((each.point, numbered(part, each.messages)) for each in reply.points)

    points: list[DigestPoint] = []
    try:
        async with asyncio.TaskGroup() as calls:
            tasks = [calls.create_task(points_of(part)) for part in parts]
        found = [point for task in tasks for point in task.result()]
        points = found if len(found) <= _MAX_POINTS else await _joined(model, heading, found)
    except* ModelError, ModelUnavailable:
        points = []
    return [item for part in parts for item in part], points


async def _joined(model: LanguageModel, heading: str, points: Sequence[DigestPoint]) -> list[DigestPoint]:
    lines, topics = [], list(dict.fromkeys(point.thread_id for point in points))
    for number, point in enumerate(points, 1):
        lines.append(f'[{number}] "Point" (topic {topics.index(point.thread_id) + 1}): {quoted(point.text)}')
    reply = await model.ask(Points, heading + "\n".join(lines), is_optional=True)
    return _points(
        (each.point, [source for point in numbered(points, each.messages) for source in point.sources])
        for each in reply.points
    )


def _points(written: Iterable[tuple[str, Sequence[Item]]]) -> list[DigestPoint]:
    """A point that names no message is dropped."""
    return [_point(text, sources) for text, sources in written if sources][:_MAX_POINTS]


def _point(text: str, sources: Sequence[Item]) -> DigestPoint:
    thread_id = sources[0].thread_id
    kept = list({item.id: item for item in sources if item.thread_id == thread_id}.values())[:_MAX_SOURCES]
    text = text if len(text) <= _POINT_LENGTH else f"{text[: _POINT_LENGTH - 1]}…"
    return DigestPoint(text, thread_id, sorted(kept, key=backlog.moment_of))


def _parts(messages: Sequence[Item]) -> tuple[list[list[Item]], int]:
    """The messages of each call, and how much of a message is read. Where not all fit, the main threads do."""
    room = (MAX_CALLS - 1) * _CALL_BYTES  # each call leaves a little unused
    length = _LONG if sum(_size(item, _LONG) for item in messages) <= room else _SHORT
    chosen: list[Item] = []
    for item in (item for conversation in _conversations(messages) for item in conversation):
        if (room := room - _size(item, length)) < 0 and len(chosen) >= ALWAYS_READ:
            break
        chosen.append(item)
    parts: list[list[Item]] = []
    left = 0
    for item in sorted(chosen, key=lambda item: (item.thread_id or "", item.at, item.id)):
        if (left := left - _size(item, length)) < 0:
            parts.append([])
            left = _CALL_BYTES - _size(item, length)
        parts[-1].append(item)
    return parts, length


def _size(item: Item, length: int) -> int:
    return len(f"{speaker(item)}{item.text[:length]}".encode()) + 16


def _lines(part: Sequence[Item], length: int) -> Iterator[str]:
    numbers = {item.id: number for number, item in enumerate(part, 1)}
    topics, heading = list(dict.fromkeys(item.thread_id for item in part)), None
    for item in part:
        if heading != (heading := f"Topic {topics.index(item.thread_id) + 1}, {item.at.date()}"):
            yield heading
        to = f" (to {numbers[item.parent_id]})" if item.parent_id in numbers else ""
        yield f"[{numbers[item.id]}] {quoted(speaker(item))}{to}: {quoted(item.text, length)}"


def _conversations(messages: Sequence[Item]) -> list[list[Item]]:
    """Messages joined by replies or by following each other closely. Each topic's main one comes first."""
    found: list[list[Item]] = []
    holding: dict[int | None, list[Item]] = {}
    latest: dict[str | None, list[Item]] = {}
    answered = {item.parent_id for item in messages}
    for item in messages:
        last = latest.get(item.thread_id)
        goes_on = (
            last and (item.at - last[-1].at).total_seconds() < _PAUSE and len(last) < _LONGEST_CONVERSATION
        )
        starts_its_own = item.id in answered and last and last[-1].author != item.author
        conversation = holding.get(item.parent_id) or (last if goes_on and not starts_its_own else None)
        if conversation is None:
            found.append(conversation := [])
        conversation.append(item)
        holding[item.id] = latest[item.thread_id] = conversation
    found.sort(key=_weight, reverse=True)
    firsts = {each[0].thread_id: id(each) for each in reversed(found)}
    return sorted(found, key=lambda each: firsts[each[0].thread_id] != id(each))


def _weight(conversation: Sequence[Item]) -> float:
    """Many people and much text, where one long message counts only so far."""
    people = len({item.author for item in conversation})
    return float(people**0.5 * sum(min(len(item.text.encode()), 200) for item in conversation))


def _main_threads(messages: Sequence[Item]) -> list[DigestPoint]:
    """Each by the message that drew the most replies or, failing that, says the most."""
    replies, points = Counter(item.parent_id for item in messages), []
    for conversation in _conversations(messages)[:_MAX_POINTS]:
        best = sorted(
            conversation, key=lambda item: -(1 + replies[item.id]) * min(len(item.text.encode()), 120)
        )
        points.append(_point(f"{speaker(best[0])}: {' '.join(best[0].text.split())}", best[:1]))
    return points


def _by_topic(points: Sequence[DigestPoint]) -> list[DigestPoint]:
    topics = defaultdict(list)
    for point in sorted(points, key=lambda point: backlog.moment_of(point.sources[0])):
        topics[point.thread_id].append(point)
    return [point for topic in topics.values() for point in topic]
