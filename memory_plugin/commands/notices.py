"""What the bot says unasked. Each notice is given once, across restarts and processes."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from cachetools import TTLCache

from memory_plugin.commands.delivery import Delivery
from memory_plugin.commands.panel import history_in_words
from memory_plugin.commands.platform import Reply, Role
from memory_plugin.commands.request import Request
from memory_plugin.model.faults import log_and_continue
from memory_plugin.model.items import Receipt, Refusal
from memory_plugin.model.text import safe_name

_MAX_CHECKS = 100_000
_RECHECK_SECONDS = 600


class Notices:
    def __init__(self, delivery: Delivery) -> None:
        self._delivery = delivery
        # What was looked into lately, so that an ordinary message costs no I/O and a failure no storm.
        self._checked: TTLCache[tuple[str | None, ...], bool] = TTLCache(_MAX_CHECKS, _RECHECK_SECONDS)
        self._lookups: TTLCache[tuple[str | None, str], asyncio.Task[bool]] = TTLCache(
            _MAX_CHECKS, _RECHECK_SECONDS
        )

    def are_due(self, chat: str | None, receipt: Receipt) -> bool:
        is_unusual = receipt.spam_score or receipt.is_blocked or receipt.refusal is Refusal.NEEDS_CONSENT
        return bool(is_unusual) or (receipt.stored and ("welcome", chat) not in self._checked)

    async def settle_block(self, request: Request, receipt: Receipt) -> Receipt:
        """Rights are looked up only once someone has a spam score, which is well before a block."""
        who = request.who
        if not (who.is_group and (receipt.spam_score or receipt.is_blocked)):
            return receipt
        asked = who.chat, who.person
        has_just_begun = receipt.stored and receipt.is_blocked
        if has_just_begun or (lookup := self._lookups.get(asked)) is None:
            lookup = self._lookups[asked] = asyncio.create_task(_exempt_if_moderator(request))
        return replace(receipt, is_blocked=False, spam_score=0.0) if await asyncio.shield(lookup) else receipt

    async def after_record(self, request: Request, receipt: Receipt) -> None:
        if receipt.is_blocked:
            await self._tell_blocked(request)
        elif receipt.refusal is Refusal.NEEDS_CONSENT:
            await self._ask_consent(request)
        if receipt.stored or receipt.refusal is Refusal.NEEDS_CONSENT:
            await self._welcome(request)

    async def greet(self, request: Request) -> None:
        self._checked.pop(("welcome", request.who.chat), None)
        if request.memory.settings.consent == "opt_in":
            await self._ask_consent(request)
        await self._welcome(request)

    async def hint_at_history(self, request: Request) -> None:
        if request.names.memory and self._is_new("history", request.who.chat):
            await self._once(request, "history_hint", _history_hint)

    async def _welcome(self, request: Request) -> None:
        if not self._is_new("welcome", request.who.chat):
            return
        if request.memory.settings.consent == "notice":
            await self._once(request, "notice", _notice)
        if await _in_privacy_mode(request):
            await self._once(request, "privacy_mode", _privacy_mode_warning)

    async def _ask_consent(self, request: Request) -> None:
        """One prompt serves all who are in the chat, so a busy group gets one now and then."""
        who = request.who
        if request.incoming.is_anonymous or ("consent", who.chat) in self._checked:
            return
        if not self._is_new("asked", who.chat, who.person):
            return
        self._is_new("consent", who.chat)
        if not await self._once(request, "asked", _consent_prompt, per_person=True):
            self._checked.pop(("consent", who.chat), None)

    async def _tell_blocked(self, request: Request) -> None:
        who = request.who
        until = (await request.memory.browse.state(who)).blocked_until
        if until and self._is_new("told", who.chat, who.person, str(until)):
            await self._once(request, "told", _block_notice, per_person=True, value=until)

    async def _once(
        self,
        request: Request,
        mark: str,
        notice: Callable[[Request], Reply],
        *,
        per_person: bool = False,
        value: float = True,
    ) -> bool:
        """Whether it was sent now. One that cannot be sent stays due."""
        browse = request.memory.browse
        if not await browse.mark(request.who, mark, value, per_person=per_person):
            return False
        try:
            request = await _for_whole_chat(request)
            await self._delivery.to_chat(request, notice(request))
        except BaseException:
            await browse.mark(request.who, mark, None, per_person=per_person)
            raise
        return True

    def _is_new(self, *check: str | None) -> bool:
        if check in self._checked:
            return False
        self._checked[check] = True
        return True


async def _exempt_if_moderator(request: Request) -> bool:
    if is_moderator := await request.role() is Role.MODERATOR:
        await log_and_continue("A spam block", request.memory.spam.exempt(request.who))
    return is_moderator


async def _in_privacy_mode(request: Request) -> bool:
    return request.who.is_group and not await request.platform.sees_every_message()


async def _for_whole_chat(request: Request) -> Request:
    """A group's notice is for everyone there, so the language of whoever set it off does not count."""
    if request.who.is_group:
        request = replace(
            request, incoming=replace(request.incoming, language=request.memory.settings.language)
        )
    with suppress(Exception):  # the notice matters more than its spelling
        request = replace(request, spells_bot=await _in_privacy_mode(request))
    return await request.reading_as(request.who)


def _notice(request: Request) -> Reply:
    parts = (
        request.say("I remember what is said in this chat, to answer better."),
        history_in_words(request, platform_was_asked=False) if request.who.is_group else None,
        _how_to_leave(request),
    )
    return Reply(" ".join(filter(None, parts)))


def _consent_prompt(request: Request) -> Reply:
    text = request.say(
        "May I remember what you say in this chat, to answer you better? "
        "Until you agree, I store nothing of yours here."
    )
    agree = request.button(request.say("Remember me"), "on")
    return Reply(f"{text} {_how_to_leave(request)}".strip(), buttons=((agree,),))


def _privacy_mode_warning(request: Request) -> Reply:
    return Reply(
        request.say(
            "Privacy mode hides most of this group's messages from me, so I cannot remember them. "
            "Make me an admin, or have my owner turn privacy mode off and add me again."
        )
    )


def _history_hint(request: Request) -> Reply:
    return Reply(
        request.say(
            "Someone joined later, so I hold back some of what was said before that. "
            "An admin can allow it with {memory} history on."
        )
    )


def _block_notice(request: Request) -> Reply:
    text = request.say(
        "{name}, you keep repeating yourself, so I will ignore you here for {minutes} min.",
        name=safe_name(request.who.display_name),
        minutes=math.ceil((request.state.blocked_until - request.state.blocked_at) / 60),
    )
    if request.who.is_group and request.names.unblock:
        text += " " + request.say("An admin can lift this with {unblock}.")
    return Reply(text)


def _how_to_leave(request: Request) -> str:
    if request.names.memory:
        return request.say("{memory} shows what I know about you, and {memory} off stops it.")
    return request.say("See {privacy}.") if request.names.privacy else ""
