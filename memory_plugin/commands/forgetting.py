"""Erasure on request. Whatever is larger than one item or message is counted, and asked about first."""

from datetime import timedelta

from memory_plugin.commands import editing, listing
from memory_plugin.commands.actions import Action, parse_number
from memory_plugin.commands.panel import retention_in_words
from memory_plugin.commands.platform import Reply, Role
from memory_plugin.commands.request import Refused, Request
from memory_plugin.model.browsing import Listing
from memory_plugin.model.items import NOTES

NO_VERB = "cancel"

_HERE = {"here", "chat", "this chat", "me"}
_EVERYWHERE = {"all", "everything", "everywhere"}
_MAX_DAYS = 36_500
_MAX_MATCHES, _MAX_SPAM_SEARCHED = 9, 500


async def forget(request: Request) -> Reply | Action:
    say, what = request.say, " ".join(request.argument.lower().split())
    if parse_number(what) is not None:
        return await _forget_number(request)
    if request.replied_to and what in ("", "this", "message"):
        return await _forget_message(request, request.replied_to)
    request.require_person()
    if what in _HERE or what in _EVERYWHERE:
        return await _ask_about_person(request, everywhere=what in _EVERYWHERE)
    # A mention of someone without a username arrives as their display name, and their id beside it.
    if what.startswith("@") or (request.incoming.reply_to_user_id and not request.incoming.reply_to):
        raise Refused(
            say(
                "People can only have themselves forgotten. An admin can reply to a message with {memory} forget."
            )
        )
    if what:
        return Action("matches", request.argument)
    choices = (
        request.button(say("This chat"), "forget", "here", theirs_alone=True),
        request.button(say("Everything"), "forget", "all", theirs_alone=True),
    )
    text = say(
        "What shall I forget? For one message, reply to it with {memory} forget. "
        "For one item, send {memory} forget NUMBER. To choose among your messages, send {memory} forget WORDS."
    )
    return Reply(text, buttons=(choices,))


async def matches(request: Request) -> Reply:
    """For a message that is deleted on the platform, so that nobody can reply to it."""
    found = await _own_matches(request) if request.argument else Listing([], {})
    if not found.items:
        return Reply(request.say("I found nothing of yours with those words, and erased nothing."))
    text = listing.entries(request, found, request.argument)
    return Reply(
        text, request.say("Choose what to forget"), listing.item_buttons(request, found.items, "forget")
    )


async def erase(request: Request) -> Reply:
    count = await request.memory.forget(request.who, everywhere=request.argument == "all")
    # A count that covers other chats would tell a group something about them.
    if request.incoming.who.is_group and request.argument == "all":
        return Reply(request.say("Forgotten."))
    return Reply(request.say("Forgotten. Items erased: {count}.", count=count))


async def reset(request: Request) -> Reply:
    count = await request.memory.erase.count_chat(request.who.home)
    question = request.say("Erase all that I remember of this chat, for everyone in it?")
    return _ask(request, f"{question} {_amount(request, count)}", "wipe")


async def wipe(request: Request) -> Reply:
    count = await request.memory.erase.chat(request.who.home)
    return Reply(request.say("Forgotten. Items erased: {count}.", count=count))


async def retention(request: Request) -> Reply:
    if not request.argument:
        return Reply(
            f"{retention_in_words(request, request.chat and request.chat.retention)} {_usage(request)}"
        )
    days = _days(request)
    count = days and await request.memory.erase.count_chat(request.who.home, older_than=timedelta(days=days))
    if not count:
        return await expire(request)
    question = request.say("Days to keep what is said here: {days}. Erase what is older?", days=days)
    return _ask(request, f"{question} {_amount(request, count)}", "expire", str(days))


async def expire(request: Request) -> Reply:
    keep_for = timedelta(days=_days(request))
    await request.memory.controls.set_retention(request.who, keep_for)
    return Reply(retention_in_words(request, keep_for.total_seconds()))


async def cancel(request: Request) -> Reply:
    return Reply(request.say("Nothing was erased."))


async def _ask_about_person(request: Request, *, everywhere: bool) -> Reply:
    say, erase, who = request.say, request.memory.erase, request.who
    if not everywhere:
        question = say("Erase all that you said in this chat, and all that I learnt about you in it?")
        return _ask(request, f"{question} {_amount(request, await erase.count_person(who))}", "erase", "here")
    if request.incoming.who.is_group:
        amount = say(
            "Items to erase: {count} here, and all in other chats.", count=await erase.count_person(who)
        )
    else:
        amount = _amount(request, await erase.count_person_everywhere(who.person))
    question = say("Erase all that I remember about you, in every chat?")
    return _ask(request, f"{question} {amount}", "erase", "all")


async def _forget_number(request: Request) -> Reply | Action:
    try:
        (item,) = (await editing.find(request, or_moderated=True)).items
    except Refused:
        # The number may be what they said, such as a door code.
        if any(request.argument in item.text for item in (await _own_matches(request)).items):
            return Action("matches", request.argument)
        raise
    # A profile or summary cites whole stretches of talk, which forgetting it must not take along.
    evidence_by = request.who.person if item.kind in NOTES else None
    await request.memory.erase.item(item.id, with_evidence_by=evidence_by)
    return editing.done(request, request.say("Forgotten."))


async def _forget_message(request: Request, message_id: str) -> Reply:
    who, memory = request.who, request.memory
    parties = await memory.browse.parties(who, message_id)
    is_theirs = who.person in parties if parties else request.incoming.reply_to_user_id == who.user_id
    if not is_theirs and await request.role() is not Role.MODERATOR:
        raise Refused(request.say("Only its author or an admin can have that message forgotten."))
    if await memory.erase.message(who, message_id):
        return Reply(request.say("I have forgotten that message and what I learnt from it."))
    return Reply(request.say("That message is not in my memory."))


async def _own_matches(request: Request) -> Listing:
    memory, who, words = request.memory, request.who, request.argument
    hits = await memory.search(who, words, limit=_MAX_MATCHES, author=who.person)
    hidden = await memory.browse.own_spam(who, _MAX_SPAM_SEARCHED)
    copies = [item.id for item in hidden if words.casefold() in item.text.casefold()]
    return await memory.browse.items(
        who, [hit.item.id for hit in hits if hit.is_match] + copies[:_MAX_MATCHES]
    )


def _days(request: Request) -> int:
    days = 0 if request.argument.lower() == "off" else parse_number(request.argument)
    if days is None or days > _MAX_DAYS:
        raise Refused(_usage(request))
    return days


def _usage(request: Request) -> str:
    return request.say(
        "Use {memory} retention DAYS, up to {limit}, or {memory} retention off.", limit=_MAX_DAYS
    )


def _amount(request: Request, count: int) -> str:
    return request.say("Items to erase: {count}, with whatever came from them.", count=count)


def _ask(request: Request, question: str, verb: str, argument: str = "") -> Reply:
    answers = (
        request.button(request.say("Yes, erase"), verb, argument, theirs_alone=True),
        request.button(request.say("Cancel"), NO_VERB, theirs_alone=True),
    )
    return Reply(question + " " + request.say("This cannot be undone."), buttons=(answers,))
