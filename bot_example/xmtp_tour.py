"""The XMTP demo in the terminal. Only the people's lines are scripted: the answers are the bot's own."""

import asyncio

from rich.console import Console
from rich.text import Text
from xmtp import Group

from bot_example.terminal import read_line
from bot_example.xmtp_bot import MENTION
from memory_plugin import Memory
from xmtp_memory import text_of
from xmtp_memory.testing import Exchange, LoopbackXmtp, Person

HELP = f"""\
Type a message, or a command such as /memory. In the group, mention {MENTION} to get an answer.
  :as NAME       speak as someone else; a newcomer is added to the group
  :group, :dm    go to the group, or to the speaker's DM with the bot
  :reply TEXT    reply to the chat's last message
  :quit          leave; the demo's data is deleted"""
_TIMER_SECONDS = 3


class Stage:
    group: Group

    def __init__(self, network: LoopbackXmtp, memory: Memory) -> None:
        self.network, self.memory = network, memory
        self.console = Console(markup=False, highlight=False, emoji=False)
        self.people: dict[str, Person] = {}

    async def found(self, title: str, *names: str) -> list[Person]:
        self.people = {name.casefold(): await self.network.person(name) for name in names}
        self.group = await self.network.group(title, *self.people.values())
        return list(self.people.values())

    async def member(self, name: str) -> Person:
        if name.casefold() not in self.people:
            person = self.people[name.casefold()] = await self.network.person(name)
            await self.group.add_members([person.inbox_id])
            self.narrate(f"{name} joins the group.")
        return self.people[name.casefold()]

    async def say(
        self, person: Person, text: str, *, dm: bool = False, reply_to: bytes | None = None
    ) -> Exchange:
        self._line(self.place(person, dm), person.name, "cyan", text)
        exchange = await person.say(text, None if dm else self.group, reply_to=reply_to)
        for reply in exchange.replies:
            self._line(self.place(person, dm), "Bot", "green", text_of(reply))
        await self.memory.flush()
        return exchange

    def place(self, person: Person, dm: bool) -> str:
        return f"{person.name}'s DM" if dm else str(self.group.name)

    def heading(self, title: str) -> None:
        self.console.print()
        self.console.rule(title, align="left")

    def narrate(self, text: str) -> None:
        self.console.print(text, style="italic")

    def _line(self, place: str, speaker: str, colour: str, text: str) -> None:
        label = f"{speaker}: ", f"bold {colour}"
        self.console.print(Text.assemble((f"[{place}] ", "dim"), label, text), soft_wrap=True)


async def play_tour(stage: Stage) -> None:
    ann, bob = await stage.found("Hiking Club", "Ann", "Bob")
    where = f"{MENTION} where does the hike start?"
    stage.heading("1. It remembers who said what")
    await stage.say(ann, "Saturday's hike starts at the old mill, at 9 sharp.")
    await stage.say(bob, where)

    stage.heading("2. A secret from a DM stays out of the group")
    await stage.say(ann, "Between us: my birthday present for Bob is a telescope.", dm=True)
    await stage.say(bob, f"{MENTION} what birthday present am I getting?")
    await stage.say(ann, "What was my birthday present for Bob again?", dm=True)

    stage.heading("3. A deleted message is forgotten")
    regretted = await stage.say(bob, "My knee operation is in March.")
    await stage.say(ann, f"{MENTION} when is the knee operation?")
    stage.narrate("Bob deletes his message.")
    await bob.delete(regretted.message_id, stage.group)
    await stage.say(ann, f"{MENTION} when was that operation again?")

    stage.heading("4. So is a disappearing one")
    stage.narrate(f"Bob sets the messages of his DM to disappear after {_TIMER_SECONDS} seconds.")
    await bob.set_timer(_TIMER_SECONDS)
    await stage.say(bob, "My door code is 5150.", dm=True)
    await stage.say(bob, "What is my door code?", dm=True)
    stage.narrate(f"{_TIMER_SECONDS} seconds later...")
    await asyncio.sleep(_TIMER_SECONDS)
    await bob.set_timer(0)
    await stage.say(bob, "What was the door code?", dm=True)

    stage.heading("5. A newcomer cannot read the group's past, not even through the bot")
    cat = await stage.member("Cat")
    await stage.say(cat, where)
    await stage.say(ann, "/memory history on")
    await stage.say(cat, where)


async def take_turns(stage: Stage) -> None:
    stage.heading("Your turn")
    stage.console.print(HELP)
    speaker, dm = await stage.member("Ann"), False
    while (line := await read_line(f"\n[{stage.place(speaker, dm)}] {speaker.name}> ")) is not None:
        order, _, rest = line.strip().partition(" ")
        match order.lower():
            case ":quit" | ":q":
                return
            case ":as" if rest:
                speaker = await stage.member(rest.strip())
            case ":dm" | ":group" as place:
                dm = place == ":dm"
            case ":reply" if rest and (earlier := await speaker.read(None if dm else stage.group)):
                await stage.say(speaker, rest, dm=dm, reply_to=earlier[-1].id)
            case _ if order and not order.startswith(":"):
                await stage.say(speaker, line.strip(), dm=dm)
            case _:
                stage.console.print(HELP)
