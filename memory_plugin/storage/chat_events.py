"""What a platform has told of a chat: who is in it, its timer, and whether the bot is still there."""

from typing import NamedTuple

from sqlalchemy import case, func, null, or_, select, update

from memory_plugin.model.identity import PlatformIdentity, identity_of_chat
from memory_plugin.model.items import Chat, Kind
from memory_plugin.storage import accounts, chats
from memory_plugin.storage.sql import schema
from memory_plugin.storage.sql.schema import items, members
from memory_plugin.storage.sql.session import Transaction

_ASK_AHEAD = 600  # seconds before a message is due to disappear


class Stay(NamedTuple):
    joined_at: float = 0.0
    goes_on: bool = False


def note_member(tx: Transaction, agent: str, member: PlatformIdentity, column: str, at: float) -> None:
    """`column` is joined_at or left_at. News older than what is known changes nothing."""
    chat = chats.ensure(tx, agent, member)
    chats.ensure_member(tx, chat.id, member.person)
    here, noted = members.c.chat_id == chat.id, members.c[column]
    is_news = members.c.person == member.person, or_(noted.is_(None), noted < at)
    tx.execute(update(members).where(here, *is_news).values({column: at}))
    since = func.coalesce(members.c.joined_at, members.c.seen_at)
    latest = select(func.max(since)).where(here, or_(members.c.left_at.is_(None), members.c.left_at <= since))
    chats.change(tx, chat.id, joined_at=tx.execute(latest).scalar() or 0)


def latest_stays(tx: Transaction, agent: str, chat_key: str) -> dict[str, Stay]:
    """Of each person whose join is known."""
    if (chat := chats.find(tx, agent, chat_key)) is None:
        return {}
    chosen = select(*members.c["person", "joined_at", "left_at"])
    rows = tx.execute(chosen.where(members.c.chat_id == chat.id, members.c.joined_at > 0))
    return {person: Stay(joined, (left or 0) <= joined) for person, joined, left in rows}


def schedule_erasure(tx: Transaction, agent: str, identity: PlatformIdentity, when: float | None) -> None:
    if (chat := chats.find(tx, agent, identity.home)) and chat.key == identity.home:
        if when is None:
            chats.keep(tx, chat.id)
        else:
            chats.change(tx, chat.id, erase_at=when)


def set_timer(tx: Transaction, chat: Chat, seconds: float | None, since: float) -> None:
    """What was sent since then gets this timer, in the place of the one that it was given."""
    old = chat.auto_delete
    if seconds == old:
        return
    chats.change(tx, chat.id, auto_delete=seconds)
    here = items.c.chat_id == chat.id
    if old:
        # A message may have an earlier time of its own, which stays. What derives from messages follows them.
        has_timer = case((items.c.kind == Kind.MESSAGE.value, items.c.at), else_=since) + (old - 0.001)
        timed = update(items).where(here, items.c.expires_at > since + old, items.c.expires_at >= has_timer)
        tx.execute(timed.values(expires_at=items.c.expires_at + (seconds - old) if seconds else null()))
    if seconds:
        untimed = update(items).where(here, items.c.at >= since, items.c.expires_at.is_(None))
        tx.execute(untimed.values(expires_at=items.c.at + seconds))
    chats.mark_changed(tx, [chat.id], shrunk=True)


def abandoned_with_nobody_to_ask(tx: Transaction, now: float) -> list[int]:
    """Where a bot account uses the store, its adapter asks the platform first."""
    due = map(Chat._make, tx.execute(chats.SELECT_CHATS.where(schema.chats.c.erase_at <= now)).all())
    return [
        chat.id
        for chat in due
        if not accounts.account_of(tx, chat.agent, identity_of_chat(chat.key).platform)
    ]


def to_ask_about(tx: Transaction, agent: str, now: float) -> list[Chat]:
    """Chats that are about to lose messages to something that may have changed unseen."""
    chat = schema.chats.c
    is_unconfirmed = items.c.expires_at > chat.timer_checked_at + chat.auto_delete
    timed = select(chat.id).join_from(items, schema.chats, chat.id == items.c.chat_id)
    ids = {
        *tx.execute(timed.where(items.c.expires_at <= now + _ASK_AHEAD, is_unconfirmed).distinct()).scalars(),
        *tx.execute(select(chat.id).where(chat.erase_at <= now)).scalars(),
    }
    return [found for each in ids if (found := chats.by_id(tx, each)).agent == agent]
