"""Tells memory who is in a group and since when, which is what keeps its past from later members."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from xmtp import Group

from memory_plugin.storage import rosters
from xmtp_memory import native
from xmtp_memory.account import Account
from xmtp_memory.audience import person_in


@dataclass
class _Reading:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    noted_epoch: int | None = None
    read_until_ns: int = 0
    added_ns: dict[str, int] = field(default_factory=dict)  # each inbox's latest addition


class Roster:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._readings: defaultdict[bytes, _Reading] = defaultdict(_Reading)

    async def refresh(self, group: Group) -> int:
        """`note`, after asking the node: the stream may not have brought the latest join yet."""
        await native.sync(group)
        return await self.note(group)

    async def note(self, group: Group) -> int:
        """Bring memory in line with the members that the SDK knows of, and return their epoch."""
        reading = self._readings[group.id]
        async with reading.lock:
            if (epoch := await native.epoch(group)) != reading.noted_epoch:
                members = set(await group.members()) - {self._account.inbox_id}
                async for sent_ns, update in native.updates(group, reading.read_until_ns):
                    reading.added_ns |= {inbox.inbox_id: sent_ns for inbox in update.added_inboxes}
                    reading.read_until_ns = sent_ns
                await self._tell_memory(group, members, reading.added_ns)
                reading.noted_epoch = epoch
            return epoch

    async def _tell_memory(self, group: Group, members: set[str], added_ns: dict[str, int]) -> None:
        memory, bot = await self._account.memory(), person_in(group, self._account.inbox_id)
        known = await memory.store.db.read(rosters.present, memory.agent_id, bot.home)
        arrived_ns = added_ns.get(bot.user_id) or native.handle(group).created_at_ns()
        for inbox_id in members:
            member = replace(bot, user_id=inbox_id)
            noted = known.pop(member.person, None)
            # One whom the bot never saw join may have come at any time before the bot itself last did.
            joined = native.moment(max(added_ns.get(inbox_id, 0), 0 if noted else arrived_ns))
            if noted is None or joined.timestamp() > noted:
                await memory.events.member_joined(member, joined)
        for person, noted in known.items():
            # The earliest that they can have left, so that no later join is taken for an earlier one.
            left = datetime.fromtimestamp(noted + 0.001, UTC)
            await memory.events.member_left(replace(bot, user_id=person.partition(":")[2]), left)
