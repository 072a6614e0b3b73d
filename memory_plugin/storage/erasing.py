"""What each kind of erasure chooses. `removal` does the rest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, func, or_, select, true, tuple_

from memory_plugin.language.small_talk import is_small_talk
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import BOT, NOTES, Kind
from memory_plugin.storage import chats, deriving, lookup, moving, removal
from memory_plugin.storage.removal import Reach
from memory_plugin.storage.rows import ALIVE, IS_LEARNT, WITH_CONTENTS, decode_body
from memory_plugin.storage.sql import schema, state
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import comparisons, contents, items, members, sources, tombstones, votes
from memory_plugin.storage.sql.session import Transaction

_BATCH = 2000
_COMPARED_AT_ONCE = 200
_SMALL_TALK_BYTES = 400  # of a stored body, which holds the author's names too


def erase_person(tx: Transaction, chat_id: int, person: str, until: float) -> int:
    chats.change_member(tx, chat_id, person, erased_until=until)
    is_here = select(items.c.id).where(items.c.id == votes.c.item_id, items.c.chat_id == chat_id).exists()
    tx.execute(delete(votes).where(votes.c.person == person, is_here))
    own, about, answers = _of_person(person)
    steps = (
        (own & ~one_of(items.c.id, _small_talk(tx, chat_id, person)), Reach.ALL),
        (own, Reach.NAMING),
        (about, Reach.ALL),
        (answers, Reach.RESEMBLING),
    )
    return sum(removal.erase(tx, items.c.chat_id == chat_id, chosen, reach=reach) for chosen, reach in steps)


def erase_everywhere(tx: Transaction, agent: str, person: str, until: float) -> int:
    state.put(tx, everywhere_key(agent, person), until)
    return sum(erase_person(tx, each, person, until) for each in chats_with(tx, [agent], person))


def everywhere_key(agent: str, person: str) -> str:
    """In `state`: the time up to which no import, of any chat, brings back this person's words."""
    return f"erased {agent} {person}"


def erase_chat(tx: Transaction, chat_id: int, until: float) -> int:
    chats.change(tx, chat_id, erased_until=until, erase_at=None, topics=None)
    return removal.erase(tx, items.c.chat_id == chat_id, reach=Reach.ALL)


def erase_abandoned(tx: Transaction, chat_id: int, now: float) -> None:
    """Nobody asked for this erasure, so it leaves no tombstones, and a backup can undo it."""
    columns = schema.chats.c
    marks = tx.execute(select(columns.marks).where(columns.id == chat_id, columns.erase_at <= now)).scalar()
    if marks is not None:  # or the bot was added again in the meantime
        chats.change(tx, chat_id, erase_at=None, topics=None, marks=marks | {chats.ABANDONED: True})
        alive = select(items.c.id).where(items.c.chat_id == chat_id, ALIVE)
        removal.mark_deleted(tx, tx.execute(alive).scalars().all())


def erase_message(tx: Transaction, agent: str, identity: PlatformIdentity, message_id: str) -> int:
    chat = chats.ensure(tx, agent, identity)
    key = moving.key_from(chat, identity.chat, message_id)
    removal.add_tombstones(tx, chat.id, {key})
    return removal.erase(tx, items.c.chat_id == chat.id, items.c.key == key)


def keep_out(tx: Transaction, agent: str, identity: PlatformIdentity, message_id: str) -> None:
    chat = chats.ensure(tx, agent, identity)
    keys = {moving.key_from(chat, identity.chat, message_id)}
    removal.add_tombstones(tx, chat.id, keys - lookup.by_keys(tx, chat.id, keys).keys())


def erase_item(tx: Transaction, agents: Sequence[str], item_id: int, with_evidence_by: str | None) -> int:
    owner = (
        select(schema.chats.c.agent)
        .join(items, items.c.chat_id == schema.chats.c.id)
        .where(items.c.id == item_id)
    )
    if tx.execute(owner).scalar() not in agents:
        return 0
    cited = select(sources.c.source_id).where(sources.c.item_id == item_id, sources.c.cited == true())
    evidence = items.c.id.in_(cited), items.c.author == with_evidence_by
    erased = removal.erase(tx, items.c.id == item_id)
    return erased + (removal.erase(tx, *evidence) if with_evidence_by else 0)


def erase_ids(tx: Transaction, item_ids: Sequence[int], reach: Reach = Reach.MATCHED) -> int:
    return removal.erase(tx, one_of(items.c.id, item_ids), reach=reach)


def delete_learnt_from(tx: Transaction, item_ids: Sequence[int]) -> None:
    """What was learnt from these items goes. Replies that were shown it stay, linked to the items themselves."""
    found, replies, frontier = dict[int, str](), set[int](), list(item_ids)
    while frontier:
        links = removal.dependants(tx, frontier)
        replies.update(link.item_id for link in links if link.kind == Kind.REPLY and link.source_id in found)
        new = {link.item_id: link.kind for link in links if link.kind != Kind.REPLY}
        frontier = list(new.keys() - found.keys() - set(item_ids))
        found |= {each: new[each] for each in frontier}
    for reply in replies:
        deriving.link(tx, reply, item_ids, cited=False, background=True)
    removal.learn_again(tx, [item_id for item_id, kind in found.items() if kind in NOTES])
    removal.hide(tx, list(found))


def expired(tx: Transaction, now: float) -> list[int]:
    """A batch of them. Where a platform can be asked, it must first confirm that the chat's timer was still on."""
    chat = schema.chats.c
    is_unconfirmed = select(chat.id).where(
        chat.id == items.c.chat_id, items.c.expires_at > chat.timer_checked_at + chat.auto_delete
    )
    return _first(tx, items.c.expires_at <= now, ~is_unconfirmed.exists())


def older_than(tx: Transaction, chat_id: int, cutoff: float) -> list[int]:
    """A batch of them."""
    return _first(tx, items.c.chat_id == chat_id, items.c.at < cutoff)


def retentions(tx: Transaction) -> list[tuple[int, float]]:
    limited = select(schema.chats.c.id, schema.chats.c.retention).where(schema.chats.c.retention > 0)
    return [(chat.id, chat.retention) for chat in tx.execute(limited)]


def chats_with(tx: Transaction, agents: Sequence[str], person: str) -> list[int]:
    """Where a person has been, or something was learnt about them."""
    theirs = select(members.c.chat_id).where(members.c.person == person)
    about_them = select(items.c.chat_id).where(IS_LEARNT, items.c.subject == person)
    chosen = schema.chats.c.agent.in_(agents), schema.chats.c.id.in_(theirs.union(about_them))
    return list(tx.execute(select(schema.chats.c.id).where(*chosen)).scalars())


def count(
    tx: Transaction, chat_ids: Sequence[int], person: str | None = None, before: float | None = None
) -> int:
    counted = select(func.count()).where(one_of(items.c.chat_id, chat_ids), ALIVE)
    if person is not None:
        counted = counted.where(or_(*_of_person(person)))
    if before is not None:
        counted = counted.where(items.c.at < before)
    return int(tx.execute(counted).scalar_one())


def erased_messages(tx: Transaction, agent: str, prefix: str, after_tick: int) -> tuple[int, list[str]]:
    """The ids of messages erased since then in chats whose key holds `prefix`, and the tick to go on from."""
    chat = schema.chats.c
    rows = tx.execute(
        select(tombstones.c.tick, tombstones.c.key, chat.agent, chat.key)
        .join_from(tombstones, schema.chats, chat.id == tombstones.c.chat_id)
        .where(tombstones.c.tick > after_tick)
    ).all()
    keys = [
        key
        for _, key, owner, home in rows
        if owner == agent and home.removeprefix("dm_").startswith(prefix) and key[0] not in "~#"
    ]
    return max((row.tick for row in rows), default=after_tick), keys


class Comparisons(NamedTuple):
    """Replies that were shown a deleted item, and stay only if they mean something else."""

    pairs: list[tuple[int, int]]  # the reply and the deleted item
    texts: dict[int, str]


def waiting_comparisons(tx: Transaction) -> Comparisons:
    batch = select(comparisons).order_by(comparisons.c.item_id).limit(_COMPARED_AT_ONCE)
    pairs = [(reply, source) for reply, source in tx.execute(batch)]
    if not pairs:
        return Comparisons([], {})
    chosen = one_of(items.c.id, {each for pair in pairs for each in pair})
    rows = tx.execute(select(items.c.id, contents.c.data).select_from(WITH_CONTENTS).where(chosen))
    return Comparisons(pairs, {item_id: decode_body(body).get("text", "") for item_id, body in rows})


def any_comparison(tx: Transaction) -> bool:
    return tx.execute(select(comparisons).limit(1)).first() is not None


def settle_comparisons(
    tx: Transaction, pairs: Sequence[tuple[int, int]], alike: Mapping[int, set[int]]
) -> int:
    """Erase the replies in `alike`, each of which resembles those deleted items. Returns how many items went."""
    tx.execute(delete(comparisons).where(tuple_(*comparisons.c).in_(pairs)))
    involved = one_of(items.c.id, {*alike, *(each for resembled in alike.values() for each in resembled)})
    replies = tx.execute(select(items.c.id, ALIVE).where(involved, items.c.kind == Kind.REPLY.value)).all()
    originals = {reply: alike[reply] - {row[0] for row in replies} for reply, is_alive in replies if is_alive}
    deleted = removal.mark_deleted(tx, list(originals), Reach.RESEMBLING, originals)
    removal.leave_tombstones(tx, deleted)
    return len(deleted)


def _small_talk(tx: Transaction, chat_id: int, person: str) -> list[int]:
    theirs = items.c.chat_id == chat_id, items.c.author == person, items.c.kind == Kind.MESSAGE.value
    short = select(items.c.id, contents.c.data).select_from(WITH_CONTENTS)
    rows = tx.execute(short.where(*theirs, func.length(contents.c.data) <= _SMALL_TALK_BYTES, ALIVE))
    return [item_id for item_id, body in rows if is_small_talk(decode_body(body).get("text", ""))]


def _of_person(person: str) -> tuple[ColumnElement[bool], ...]:
    """Their own words, what was learnt about them, and the bot's answers to them."""
    is_subject = items.c.subject == person
    return items.c.author == person, is_subject & IS_LEARNT, is_subject & (items.c.author == BOT)


def _first(tx: Transaction, *conditions: ColumnElement[bool]) -> list[int]:
    return list(tx.execute(select(items.c.id).where(*conditions, ALIVE).limit(_BATCH)).scalars())
