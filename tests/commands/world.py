"""A chat platform in a few lists, to drive the commands as an adapter would."""

from dataclasses import dataclass
from itertools import count

from memory_plugin import PlatformIdentity
from memory_plugin.commands import Button, CannotWriteFirst, Commands, Incoming, Reply, Role

GROUP = "-1001234567890123"
IDS = count(1000)


def in_group(user_id, name, chat_id=GROUP):
    return PlatformIdentity.in_group(
        "telegram", user_id, chat_id, name, username=f"{name.lower()}_u", chat_title="Garden club"
    )


def dm_of(who):
    return PlatformIdentity.in_dm(who.platform, who.user_id, who.name)


ANN, BOB, ADMIN = in_group("1", "Ann"), in_group("2", "Bob"), in_group("3", "Ada")
ANN_DM, BOB_DM = dm_of(ANN), dm_of(BOB)
ADVERT = "Earn 500 dollars a day from home, click the link in my profile"


@dataclass
class Sent:
    id: str
    chat: str
    reply: Reply

    @property
    def text(self):
        return f"{self.reply.title}\n{self.reply.text}"

    @property
    def buttons(self):
        return {each.label: each for row in self.reply.buttons for each in row}


class World:
    def __init__(self, memory, names=None, has_buttons=True):
        self.memory, self.commands, self.has_buttons = memory, Commands(memory, names), has_buttons
        self.roles = {(GROUP, "1"): Role.MEMBER, (GROUP, "2"): Role.MEMBER, (GROUP, "3"): Role.MODERATOR}
        self.sent = []
        self.unreachable = set()
        self.privacy_mode = self.is_mute = self.is_protected = False

    def way(self, who, pressed=None):
        return (RichWay if self.has_buttons else Way)(self, who, pressed)

    def last(self, who):
        return self.all_in(who)[-1]

    def all_in(self, who):
        return [each for each in self.sent if each.chat == who.chat]

    async def say(self, who, text, **fields):
        """Send a command and return the last answer in its chat, or a message and return its receipt."""
        message_id = fields.pop("message_id", None) or str(next(IDS))
        incoming = Incoming(who, text, bot_username="our_bot", **fields)
        if self.commands.claims(incoming):
            before = len(self.all_in(who))
            await self.commands.run(incoming, self.way(who))
            return self.last(who) if len(self.all_in(who)) > before else None
        receipt = await self.memory.record(who, text, message_id=message_id)
        return await self.commands.after_record(incoming, receipt, self.way(who))

    async def press(self, who, sent, label):
        return await self.forge(who, sent.buttons[label].payload, sent)

    async def forge(self, who, payload, sent=None):
        return await self.commands.press(Incoming(who), payload, self.way(who, sent))

    async def finds(self, who, query):
        return [hit.text for hit in await self.memory.search(who, query) if query in hit.text]


@dataclass
class Way:
    world: World
    who: PlatformIdentity
    pressed: Sent | None = None

    @property
    def has_buttons(self):
        return self.world.has_buttons

    async def role(self, who):
        role = self.world.roles.get((who.chat_id, who.user_id), Role.OUTSIDER)
        if isinstance(role, Exception):
            raise role
        return role

    async def send(self, reply):
        if self.world.is_mute:
            raise ConnectionError
        return self._deliver(self.who, reply)

    async def send_privately(self, reply):
        if self.who.person in self.world.unreachable:
            raise CannotWriteFirst
        return self._deliver(dm_of(self.who), reply)

    async def replace(self, reply):
        if self.pressed:
            self.pressed.reply = reply
        else:
            self._deliver(self.who, reply)

    def start_link(self, payload):
        return f"/start {payload}" if self.has_buttons else None

    async def sees_every_message(self):
        return not self.world.privacy_mode

    def _deliver(self, who, reply):
        payloads = [each.payload for row in reply.buttons for each in row if isinstance(each, Button)]
        assert all(len(payload.encode()) <= 64 for payload in payloads)
        assert self.has_buttons or not reply.buttons
        self.world.sent.append(Sent(str(next(IDS)), who.chat, reply))
        return self.world.sent[-1].id


class RichWay(Way):
    async def is_protected(self, who):
        if isinstance(self.world.is_protected, Exception):
            raise self.world.is_protected
        return self.world.is_protected

    def message_link(self, who, message_id):
        return f"https://chat.example/{who.chat_id}/{message_id}"


async def everything_shown(memory, who, query):
    """All that the commands show this person, were they an admin here, for the leak and erasure properties."""
    world = World(memory)
    world.roles[who.chat_id, who.user_id] = Role.MODERATOR
    with_query = (f"{verb} {query}" for verb in ("search", "who", "matches"))
    for command in (
        "me",
        "why",
        "export",
        "digest",
        "notes",
        "topics",
        "summary",
        "profile",
        "members",
        *with_query,
    ):
        await world.say(who, f"/memory {command}")
    return repr([each.reply for each in world.sent])
