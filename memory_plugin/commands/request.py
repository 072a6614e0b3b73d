"""One person's request, with all that a command needs to answer it in their language."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from gettext import NullTranslations
from typing import Self
from zoneinfo import ZoneInfo

from memory_plugin.commands.actions import Action, fingerprint
from memory_plugin.commands.language import load_catalogue
from memory_plugin.commands.platform import Button, CommandNames, Incoming, Platform, Role
from memory_plugin.memory import Memory
from memory_plugin.model import metrics
from memory_plugin.model.browsing import ChatState
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Chat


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
    state: ChatState = field(default_factory=ChatState)
    """Of that chat, as the request began."""
    argument: str = ""
    replied_to: str | None = None
    """The message that a typed command points at. An answer to one of our questions points at none."""
    spells_bot: bool = False
    """Whether texts spell a command as /memory@bot, which reaches the bot in privacy mode too."""
    protected: bool = False
    """Whether the answer must be sent so that nobody can forward it."""
    caveat: str | None = None
    """Said before the answer."""

    @property
    def chat(self) -> Chat | None:
        return self.state.chat

    @property
    def language(self) -> str | None:
        return (self.chat and self.chat.language) or self.incoming.language

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo((self.chat and self.chat.timezone) or self.memory.settings.timezone)

    @property
    def disappears_at(self) -> datetime | None:
        """When the platform deletes the message that made this request."""
        if self.chat is None:
            return self.incoming.expires_at
        expiry = self.chat.expiry(self.memory.browse.now().timestamp(), self.incoming.expires_at)
        return datetime.fromtimestamp(expiry, UTC) if expiry else None

    async def reading_as(self, who: PlatformIdentity) -> Self:
        """The request with that chat's present state and language."""
        request = replace(self, who=who, state=await self.memory.browse.state(who))
        return replace(request, catalogue=await load_catalogue(request.language))

    async def in_own_dm(self) -> Self:
        return await self.reading_as(PlatformIdentity.in_dm(self.who.platform, self.who.user_id))

    async def role(self) -> Role:
        """Asked anew each time. People moderate their own DM."""
        if not self.who.is_group:
            return Role.MODERATOR
        try:
            return await self.platform.role(self.who)
        except Exception as error:
            metrics.report_fault("Checking a member's rights", error)
            return Role.OUTSIDER

    async def require_moderator(self) -> None:
        if await self.role() is not Role.MODERATOR:
            raise Refused(self.say("Only the admins of this group can do that."))

    def require_person(self) -> None:
        if self.incoming.is_anonymous:
            raise Refused(self.say("For that, post as yourself, not as a group or channel."))

    def say(self, message: str, /, **values: object) -> str:
        """The message in the reader's language. `{memory}` and its like stand for the commands' names."""
        bot = f"@{self.incoming.bot_username}" if self.spells_bot and self.incoming.bot_username else ""
        commands = {command: f"/{name}{bot}" for command, name in vars(self.names).items()}
        return self.catalogue.gettext(message).format_map(commands | values)

    def day(self, at: datetime) -> str:
        return str(at.astimezone(self.zone).date())

    def time(self, at: datetime) -> str:
        return f"{at.astimezone(self.zone):%Y-%m-%d %H:%M} {self.zone.key}"

    def button(self, label: str, verb: str, argument: object = "", *, theirs_alone: bool = False) -> Button:
        is_bound = theirs_alone and not self.incoming.is_anonymous
        addressee = fingerprint(self.who.person) if is_bound else ""
        return Button(label, Action(verb, str(argument), self.who.chat_id or "", addressee).payload)
