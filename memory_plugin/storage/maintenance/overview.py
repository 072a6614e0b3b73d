"""The owner's view of an agent: its chats, and what it has learnt. Never for a chat or a model."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from memory_plugin.model import privacy
from memory_plugin.model.identity import Place
from memory_plugin.model.items import SPOKEN, Chat, Item, Kind, Learning
from memory_plugin.storage import chats, learnt, reading
from memory_plugin.storage.maintenance import exporting
from memory_plugin.storage.rows import ALIVE, CURRENT, moment
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction


class ChatSummary(NamedTuple):
    chat: str
    title: str | None
    messages: int
    learnt: int
    held: int
    last_message: datetime | None
    paused: bool


def chat_summaries(tx: Transaction, agent: str) -> list[ChatSummary]:
    """The busiest first."""
    is_spoken = items.c.kind.in_([kind.value for kind in SPOKEN])
    tallies = (
        select(
            items.c.chat_id,
            func.count().filter(is_spoken),
            func.count().filter(~is_spoken),
            func.count().filter(items.c.learning == int(Learning.HELD)),
            func.max(items.c.at).filter(is_spoken),
        )
        .join_from(schema.chats, items, items.c.chat_id == schema.chats.c.id)
        .where(schema.chats.c.agent == agent, ALIVE)
        .group_by(items.c.chat_id)
    )
    counted = {row.chat_id: tuple(row)[1:] for row in tx.execute(tallies)}
    found = []
    for chat in chats.of_agent(tx, agent):
        if chat.place != Place.KNOWLEDGE:
            messages, others, held, last = counted.get(chat.id, (0, 0, 0, None))
            last_message = None if last is None else moment(last)
            found.append(
                ChatSummary(chat.key, chat.title, messages, others, held, last_message, bool(chat.paused))
            )
    return sorted(found, key=lambda summary: -summary.messages)


def learnt_items(
    tx: Transaction, agent: str, kind: Kind, *, chat: str | None = None, person: str | None = None
) -> list[Item]:
    """The current items of a kind in a chat, about a person, or both, in order of time."""
    homes: Sequence[Chat]
    if chat is None:
        homes = exporting.chats_of(tx, agent, str(person))
    else:
        homes = [home] if (home := chats.find(tx, agent, chat)) else []
    about = [] if person is None else [learnt.about(person)]
    found = (
        item
        for grant in privacy.owners_view(homes)
        for item in learnt.of_kinds(tx, [grant], [kind], CURRENT, *about)
    )
    return sorted(found, key=lambda item: (item.at, item.id))


def newest_message(tx: Transaction, agent: str, person: str) -> Item | None:
    """It holds the name that they go by."""
    view = privacy.owners_view(exporting.chats_of(tx, agent, person))
    return next(iter(reading.find(tx, view, items.c.author == person, limit=1, newest_first=True)), None)


def item_by_id(tx: Transaction, agent: str, item_id: int) -> Item | None:
    home = tx.execute(select(items.c.chat_id).where(items.c.id == item_id)).scalar()
    if home is None or (chat := chats.by_id(tx, home)).agent != agent:
        return None
    return next(iter(reading.by_ids(tx, privacy.owners_view([chat]), [item_id])), None)
