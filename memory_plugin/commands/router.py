"""The one object that an adapter talks to."""

from contextlib import suppress
from dataclasses import replace

from cachetools import TTLCache

from memory_plugin import MemoryContext
from memory_plugin.commands.access import authorise
from memory_plugin.commands.actions import (
    PREFIX,
    Action,
    DeepLink,
    fingerprint,
    names_the_bot,
    parse_command,
    parse_payload,
)
from memory_plugin.commands.delivery import Delivery
from memory_plugin.commands.language import catalogue, later, load_catalogue
from memory_plugin.commands.notices import Notices
from memory_plugin.commands.platform import CommandNames, Incoming, Platform
from memory_plugin.commands.request import Refused, Request
from memory_plugin.commands.verbs import VERBS, Answer, narrows
from memory_plugin.memory import Memory
from memory_plugin.model import metrics
from memory_plugin.model.faults import log_and_continue, logging_faults
from memory_plugin.model.identity import PlatformIdentity
from memory_plugin.model.items import Receipt
from memory_plugin.model.unrecorded import off_the_record

MAX_PER_MINUTE = 60  # commands and presses of one person

_MAX_ASKERS = 10_000
_NOTICE_TIMEOUT = 10  # seconds
_DESCRIPTIONS = {
    "memory": later("See, correct or erase what I remember"),
    "privacy": later("What I store, and why"),
    "unblock": later("Lift a spam block (admins)"),
}


class Commands:
    """One agent's commands and notices. No method raises: a fault is logged and, where it can be, answered."""

    def __init__(self, memory: Memory, names: CommandNames | None = None) -> None:
        self._memory, self._names = memory, names or CommandNames()
        self._delivery = Delivery()
        self.notices = Notices(self._delivery)
        self._asked: TTLCache[str, list[int]] = TTLCache(_MAX_ASKERS, 60)

    def claims(self, incoming: Incoming) -> bool:
        """Whether the message is ours, and so neither remembered nor passed on to the bot's handlers."""
        return bool(self._parse(incoming) or self._delivery.questions.chosen(incoming))

    def claims_press(self, payload: str) -> bool:
        return payload.startswith(PREFIX)

    async def run(self, incoming: Incoming, platform: Platform) -> None:
        """Answer a message that `claims` took."""
        if not incoming.is_original:
            return
        with logging_faults("A command"):
            request, asked = await self._request(incoming, platform), self._parse(incoming)
            if isinstance(asked, Action):
                verb = VERBS.get(asked.verb)
                is_known = verb is not None and verb.answer is not Answer.VERDICT
                spells_bot = incoming.who.is_group and names_the_bot(incoming.text)
                request = replace(request, replied_to=incoming.reply_to, spells_bot=spells_bot)
                await self._answer(request, asked if is_known else Action("unknown"))
            elif isinstance(asked, DeepLink):
                action, replied_to = self._followed(incoming, asked)
                await self._answer(replace(request, replied_to=replied_to), action)
            else:
                await self._answer(request, self._delivery.questions.chosen(incoming))

    async def run_missed(self, incoming: Incoming, platform: Platform) -> None:
        """For a command sent while the bot was down: honour it in silence if it narrows what is kept or shown."""
        action = self._parse(incoming)
        if not (incoming.is_original and isinstance(action, Action) and narrows(action)):
            return
        with logging_faults("A command"), suppress(Refused):
            request = await (await self._request(incoming, platform)).reading_as(incoming.who)
            request = replace(request, argument=action.argument, replied_to=incoming.reply_to)
            await VERBS[action.verb].run(await authorise(request, VERBS[action.verb].access))

    async def press(self, incoming: Incoming, payload: str, platform: Platform) -> str | None:
        """Answer a button, and return the text of a toast, if any."""
        with logging_faults("A button"):
            return await self._answer(
                await self._request(incoming, platform), parse_payload(payload), pressed=True
            )
        return None

    async def after_record(self, incoming: Incoming, receipt: Receipt, platform: Platform) -> Receipt:
        """Send the notices that are due. In the receipt that comes back, no moderator is blocked."""
        if not self.notices.are_due(incoming.who.chat, receipt):
            return receipt
        request = await self._request(incoming, platform)
        settling = self.notices.settle_block(request, receipt)
        receipt = await log_and_continue("A spam block", settling, timeout=_NOTICE_TIMEOUT) or receipt
        await log_and_continue(
            "A notice", self.notices.after_record(request, receipt), timeout=_NOTICE_TIMEOUT
        )
        return receipt

    async def after_recall(self, incoming: Incoming, context: MemoryContext, platform: Platform) -> None:
        if context.hid_earlier:
            hint = self.notices.hint_at_history(await self._request(incoming, platform))
            await log_and_continue("A notice", hint, timeout=_NOTICE_TIMEOUT)

    async def greet(self, incoming: Incoming, platform: Platform) -> None:
        """The bot was added to a group, by `incoming.who`."""
        greeting = self.notices.greet(await self._request(incoming, platform))
        await log_and_continue("A notice", greeting, timeout=_NOTICE_TIMEOUT)

    async def is_blocked(self, who: PlatformIdentity) -> bool:
        """For updates that are not recorded, and so have no receipt."""
        if who.chat is None:
            return False
        status = await log_and_continue("A spam block", self._memory.spam.status(who.person, who.chat))
        return bool(status and status.is_blocked)

    def menu(self, language: str | None = None) -> list[tuple[str, str]]:
        """The names and descriptions of the commands that are on."""
        return [
            (name, catalogue(language).gettext(description))
            for command, description in _DESCRIPTIONS.items()
            if (name := getattr(self._names, command))
        ]

    def _followed(self, incoming: Incoming, link: DeepLink) -> tuple[Action | None, str | None]:
        action = parse_payload(link.payload)
        if action and action.verb in VERBS and VERBS[action.verb].answer is Answer.PRIVATE:
            return self._delivery.linked(incoming.who.person, action)
        return None, None

    async def _answer(self, request: Request, action: Action | None, *, pressed: bool = False) -> str | None:
        say, person = request.say, request.who.person
        if (count := self._count(person)) > MAX_PER_MINUTE + 1:
            return None
        try:
            if count > MAX_PER_MINUTE:
                raise Refused(say("Too many commands. Try again in a minute."))
            if action is None or not self._is_on(action.verb):
                raise Refused(say("That button or link no longer works."))
            if action.addressee not in ("", fingerprint(person)):
                raise Refused(say("That question is for someone else."))
            request = await request.reading_as(_reading_as(request.who, action))
            with off_the_record():  # what a command reads is no source of the bot's next reply
                return await self._carry_out(request, action, pressed=pressed)
        except Refused as refused:
            text = str(refused)
        except Exception as error:
            metrics.report_fault("A command", error)
            text = say("Something went wrong. Please try again.")
        return await self._delivery.briefly(request, text, pressed=pressed)

    async def _carry_out(self, request: Request, action: Action, *, pressed: bool) -> str | None:
        verb = VERBS[action.verb]
        if action.argument and not verb.takes_argument:
            raise Refused(request.say("That command takes nothing after it, so I did nothing."))
        request = await authorise(replace(request, argument=action.argument), verb.access, pressed=pressed)
        if verb.answer is Answer.VERDICT:
            self._delivery.questions.close(request.incoming)
        if isinstance(outcome := await verb.run(request), Action):
            return await self._carry_out(request, outcome, pressed=pressed)
        return await self._delivery.answer(request, action, outcome, pressed=pressed)

    def _count(self, person: str) -> int:
        """How often they have asked within the minute since their first time."""
        tally = self._asked.setdefault(person, [0])
        tally[0] += 1
        return tally[0]

    def _is_on(self, verb: str) -> bool:
        """Without /memory, people can still agree to be remembered."""
        return verb in VERBS and (self._names.memory is not None or verb in ("on", "privacy", "unblock"))

    def _parse(self, incoming: Incoming) -> Action | DeepLink | None:
        return parse_command(incoming.text, self._names, incoming.bot_username)

    async def _request(self, incoming: Incoming, platform: Platform) -> Request:
        texts = await load_catalogue(incoming.language)
        return Request(self._memory, self._names, platform, incoming, texts, incoming.who)


def _reading_as(who: PlatformIdentity, action: Action) -> PlatformIdentity:
    """In a DM, a button or link from a group's command reads as that group. A group reads only as itself."""
    if who.is_group or not action.group:
        return who
    return PlatformIdentity.in_group(who.platform, who.user_id, action.group, who.name, username=who.username)
