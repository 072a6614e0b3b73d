"""Tells memory who is in a group and since when, which is what keeps its past from later members.

The list of members is the truth. Stored updates only date it, and some are missing: all from a time when the
bot was out of the group, and now and then the one that records its return.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

from xmtp import Group

from memory_plugin import Stay
from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import person_in

_AN_INSTANT = 0.0001  # seconds


class _Move(NamedTuple):
    at: float = 0.0
    is_join: bool = False


@dataclass
class _Reading:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    noted_epoch: int | None = None
    had_the_bot: bool = False
    read_until_ns: int = 0
    last_moves: dict[str, _Move] = field(default_factory=dict)


class Roster:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._readings: defaultdict[bytes, _Reading] = defaultdict(_Reading)

    async def refresh(self, group: Group) -> int:
        """`note`, after asking the node: the stream may not have brought the latest join yet."""
        await native.sync(group)
        return await self.note(group)

    async def note_arrival(self, group: Group) -> None:
        """`note`, unless memory is known to have the bot in this group."""
        if not self._readings[group.id].had_the_bot:
            await self.note(group)

    async def note(self, group: Group) -> int:
        """Bring memory in line with the members that the SDK knows of, and return their epoch."""
        reading = self._readings[group.id]
        async with reading.lock:
            epoch, has_the_bot = await native.epoch(group), native.is_active(group)
            if (epoch, has_the_bot) != (reading.noted_epoch, reading.had_the_bot):
                members = set(await group.members()) - {self._account.inbox_id}
                await _read_updates(group, reading)
                await self._tell_memory(group, members, reading.last_moves)
                if has_the_bot and not reading.had_the_bot:
                    memory = await self._account.memory()
                    await memory.events.bot_added(person_in(group, self._account.inbox_id))
                reading.noted_epoch, reading.had_the_bot = epoch, has_the_bot
            return epoch

    async def _tell_memory(self, group: Group, members: set[str], last_moves: dict[str, _Move]) -> None:
        memory, bot = await self._account.memory(), person_in(group, self._account.inbox_id)
        stays = await memory.events.stays(bot)
        undated = await _latest_possible_join(group, last_moves.get(bot.user_id), is_first_look=not stays)
        for inbox_id in members:
            member, move = replace(bot, user_id=inbox_id), last_moves.get(inbox_id, _Move())
            stay = stays.pop(member.person, Stay())
            has_moved = move.at > stay.joined_at
            if has_moved or not stay.goes_on:
                at = move.at if has_moved and move.is_join else max(undated, stay.joined_at + 2 * _AN_INSTANT)
                await memory.events.member_joined(member, datetime.fromtimestamp(at, UTC))
        for person, stay in stays.items():
            if stay.goes_on:
                # The earliest that they can have left, so that any later join counts.
                left = datetime.fromtimestamp(stay.joined_at + _AN_INSTANT, UTC)
                await memory.events.member_left(replace(bot, user_id=person.partition(":")[2]), left)


async def _read_updates(group: Group, reading: _Reading) -> None:
    async for sent_ns, update in native.updates(group, reading.read_until_ns):
        at = native.moment(sent_ns).timestamp()
        for inbox in update.removed_inboxes + update.left_inboxes:
            reading.last_moves[inbox.inbox_id] = _Move(at, is_join=False)
        for inbox in update.added_inboxes:
            reading.last_moves[inbox.inbox_id] = _Move(at, is_join=True)
        reading.read_until_ns = sent_ns


async def _latest_possible_join(group: Group, bots_move: _Move | None, *, is_first_look: bool) -> float:
    """For a member whose join the bot never saw. Those whom it finds on arrival have missed nothing it has."""
    if is_first_look and bots_move is None:
        return await native.oldest_ns(group) / 1e9 - _AN_INSTANT
    if is_first_look and bots_move and bots_move.is_join:
        return bots_move.at
    return await native.newest_ns(group) / 1e9 + _AN_INSTANT
