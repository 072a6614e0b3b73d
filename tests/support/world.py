"""Random goings-on among a few people, chats and agents, in which every text carries a marker of its own."""

import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple

from hypothesis import strategies as st

from memory_plugin import PlatformIdentity
from memory_plugin.learning.jobs.steps import JOBS
from tests.support.reads import everything_read

PEOPLE = ("1", "2", "3")
# A group's id may equal a person's, and another platform may use the same ids.
PLACES = (("telegram", None), ("telegram", "-1"), ("telegram", "1"), ("farcaster", None), ("farcaster", "-1"))
AGENTS = ("default", "other")
_MARKER = re.compile(r"zq\d+x")


class Seat(NamedTuple):
    agent: str
    platform: str
    group: str | None
    user: str

    @property
    def identity(self):
        if self.group is None:
            return PlatformIdentity.in_dm(self.platform, self.user, f"Person{self.user}")
        return PlatformIdentity.in_group(self.platform, self.user, self.group, f"Person{self.user}")

    @property
    def chat(self):
        return self.agent, self.identity.chat

    @property
    def person(self):
        return self.agent, self.identity.person


SEATS = [Seat(agent, *place, user) for agent, place, user in product(AGENTS, PLACES, PEOPLE)]
_CROWDED = [seat for seat in SEATS if (seat.agent, seat.platform) == ("default", "telegram")]
seats = st.one_of(st.sampled_from(_CROWDED), st.sampled_from(_CROWDED), st.sampled_from(SEATS))


def stories(*actions):
    return st.lists(st.tuples(st.sampled_from(actions), seats), min_size=8, max_size=22)


class Said(NamedTuple):
    seat: Seat
    step: int
    text: str
    shareable: bool = False


@dataclass
class World:
    """Plays actions on a memory, and keeps its own account of who may know what."""

    memory: object
    now: list
    said: dict = field(default_factory=dict)
    paraphrases: dict = field(default_factory=dict)  # the markers behind each
    sharing: set = field(default_factory=set)
    closed: set = field(default_factory=set)
    hiding: set = field(default_factory=set)
    present_since: dict = field(default_factory=dict)
    seated: set = field(default_factory=set)
    last: Seat = SEATS[0]
    step: int = 0

    async def play(self, story):
        for action, seat in story:
            self.step += 1
            self.now[0] += 4000  # too far apart to be spam
            self.seated.add(seat)
            self.last = seat
            await getattr(self, action)(self.memory.agent(seat.agent), seat)

    async def say(self, memory, seat):
        text = f"I collect zq{self.step}x stamps"
        assert (await memory.record(seat.identity, text, message_id=str(self.step))).stored
        self.said[f"zq{self.step}x"] = Said(seat, self.step, text)
        self.present_since.setdefault(seat, self.first_wrote(seat))

    async def remember(self, memory, seat):
        text = f"I work with Python and Docker zq{self.step}x"
        item = await memory.remember(seat.identity, text, category="expertise", shareable=True)
        self.said[f"zq{self.step}x"] = Said(seat, self.step, text, item.shareable and seat.group is None)

    async def reply(self, memory, seat):
        """A bot that blurts out its whole context."""
        context = await memory.context(seat.identity, "stamps Python")
        await memory.record_reply(
            seat.identity, " ".join(_MARKER.findall(context.formatted)), context=context
        )

    async def paraphrase(self, memory, seat):
        """A bot that says what it was shown in words of its own, having read it in one of three ways."""
        if self.step % 3 == 0:
            context = await memory.context(seat.identity, "stamps Python")
            shown = context.items
        else:
            context, read = (
                None,
                memory.messages(seat.identity) if self.step % 3 == 1 else self._search(memory, seat),
            )
            shown = await read
        receipt = await memory.record_reply(seat.identity, f"Да, pq{self.step}y", context=context)
        if receipt.stored:
            firsthand = " ".join(item.text for item in shown if item.kind != "reply")
            self.paraphrases[f"pq{self.step}y"] = set(_MARKER.findall(firsthand))

    async def _search(self, memory, seat):
        return [hit.item for hit in await memory.search(seat.identity, "stamps Python")]

    async def toggle_sharing(self, memory, seat):
        self.sharing ^= {seat.person}
        await memory.set_sharing(seat.identity, seat.person in self.sharing)

    async def join_late(self, memory, seat):
        if seat.group:
            await memory.controls.set_history_open(seat.identity, False)
            await memory.events.member_joined(seat.identity, datetime.fromtimestamp(self.now[0], UTC))
            self.closed.add(seat.chat)
            self.present_since[seat] = self.step

    async def hide_history(self, memory, seat):
        if seat.group:
            await memory.events.set_hides_history(seat.identity, True)
            self.hiding.add(seat.chat)

    async def learn(self, memory, seat):
        await memory.learn()
        for job in JOBS:
            await memory.learning.run_job(job)

    def first_wrote(self, seat):
        return min((said.step for said in self.said.values() if said.seat == seat), default=math.inf)

    def may_know(self, seat, marker):
        """The audience table, written a second time from the README."""
        said = self.said[marker]
        is_own = said.seat.person == seat.person
        if said.seat.chat == seat.chat:
            hidden = seat.chat in self.closed | self.hiding
            since = self.present_since.get(seat, self.first_wrote(seat)) if hidden else 0
            if seat.chat in self.closed:
                since = max(
                    since, *(step for each, step in self.present_since.items() if each.chat == seat.chat)
                )
            return said.step >= since
        if seat.group is None:
            return is_own
        return is_own and said.shareable and seat.person in self.sharing

    def readers(self):
        """Everyone who took part, in each chat of their platform, and one of them before the other agent."""
        people = {(seat.agent, seat.platform, seat.user) for seat in self.seated}
        return [*(seat for seat in SEATS if (seat.agent, seat.platform, seat.user) in people), SEATS[15]]

    async def markers_read(self, seat):
        """The commands are slow, so only the last to act runs them: here, and in their DM."""
        query, memory = " ".join(["stamps Python", *self.said]), self.memory.agent(seat.agent)
        commands = seat in (self.last, self.last._replace(group=None))
        return set(_MARKER.findall(await everything_read(memory, seat.identity, query, commands=commands)))

    async def markers_found(self, seat, marker):
        hits = await self.memory.agent(seat.agent).search(seat.identity, marker, limit=50)
        return {found for hit in hits for found in _MARKER.findall(hit.text)}
