"""One person's request, with all that a command needs to answer it in their language."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from gettext import NullTranslations
from typing import Concatenate

from memory_plugin.commands.actions import Action, fingerprint
from memory_plugin.commands.platform import Button, CommandNames, Incoming, Platform, Role
from memory_plugin.memory import Memory
from memory_plugin.model import metrics
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Refusal
from memory_plugin.model.privacy import Reader
from memory_plugin.storage import chats, personal
from memory_plugin.storage.rows import moment
from memory_plugin.storage.sql.session import Transaction


class Refused(Exception):
    """The request is not carried out. The message is for the person, and safe to show in any chat."""


@dataclass(frozen=True)
class Request:
    memory: Memory
    names: CommandNames
    platform: Platform
    incoming: Incoming
    catalogue: NullTranslations
    who: PlatformIdentity
    """The person, in the chat that the request reads as. The answer may be delivered elsewhere."""
    argument: str = ""
    replied_to: str | None = None
    """The message that a typed command points at. An answer to one of our questions points at none."""

    @property
    def reader(self) -> Reader:
        return self.memory.reader(self.who)

    @property
    def room(self) -> Reader:
        """Everyone who sees what is sent to the chat."""
        return Reader(self.memory.agent_id, self.who.chat, None) if self.who.is_group else self.reader

    async def read[**P, T](
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.memory.store.db.read(work, *args, **kwargs)

    async def role(self) -> Role:
        """Asked anew each time. People moderate their own DM."""
        if not self.who.is_group:
            return Role.MODERATOR
        try:
            return await self.platform.role(self.who)
        except Exception as error:
            metrics.report_fault("Checking a member's rights", error)
            return Role.OUTSIDER

    def require_person(self) -> None:
        if self.incoming.is_anonymous:
            raise Refused(self.say("For that, post as yourself, not as a group or channel."))

    async def why_not_remembered(self) -> Refusal | None:
        chat, member = await self.read(personal.switches, self.memory.agent_id, self.who)
        return chats.refusal(self.memory.settings, chat, member)

    async def disappears_at(self) -> datetime | None:
        """When the platform deletes the message that made this request."""
        chat, _ = await self.read(personal.switches, self.memory.agent_id, self.who)
        if chat is None:
            return self.incoming.expires_at
        expiry = chat.expiry(self.memory.store.clock(), self.incoming.expires_at)
        return moment(expiry) if expiry else None

    def say(self, message: str, /, **values: object) -> str:
        """The message in the person's language. `{memory}` and its like stand for the commands' names."""
        commands = {role: f"/{str(name).removeprefix('/')}" for role, name in vars(self.names).items()}
        return self.catalogue.gettext(message).format_map(commands | values)

    def button(self, label: str, verb: str, argument: object = "", *, theirs_alone: bool = False) -> Button:
        is_bound = theirs_alone and not self.incoming.is_anonymous
        addressee = fingerprint(self.who.person) if is_bound else ""
        return Button(label, Action(verb, str(argument), self.who.chat_id or "", addressee).payload)
