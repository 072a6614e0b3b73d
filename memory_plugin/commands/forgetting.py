"""Erasure on request. Whatever is larger than one item or message is asked about first."""

from memory_plugin.commands import editing
from memory_plugin.commands.actions import parse_number
from memory_plugin.commands.platform import Reply, Role
from memory_plugin.commands.request import Refused, Request
from memory_plugin.model.items import NOTES
from memory_plugin.storage import personal

YES_VERBS = "erase", "wipe"
NO_VERB = "cancel"

_HERE = {"here", "chat", "this chat", "me"}
_EVERYWHERE = {"all", "everything", "everywhere"}


async def forget(request: Request) -> Reply:
    say, what = request.say, " ".join(request.argument.lower().split())
    if parse_number(what) is not None:
        return await _forget_item(request)
    if request.replied_to and what in ("", "this", "message"):
        return await _forget_message(request, request.replied_to)
    request.require_person()
    if what in _HERE:
        question = say("Erase all that you said in this chat, and all that I learnt about you in it?")
        return _ask(request, question, "erase", "here")
    if what in _EVERYWHERE:
        question = say("Erase all that I remember about you, in every chat?")
        return _ask(request, question, "erase", "all")
    choices = (
        request.button(say("This chat"), "forget", "here", theirs_alone=True),
        request.button(say("Everything"), "forget", "all", theirs_alone=True),
    )
    text = say(
        "What shall I forget? For one message, reply to it with {memory} forget. "
        "For one item, send {memory} forget NUMBER."
    )
    return Reply(text, buttons=(choices,))


async def erase(request: Request) -> Reply:
    return _erased(request, await request.memory.forget(request.who, everywhere=request.argument == "all"))


async def reset(request: Request) -> Reply:
    return _ask(request, request.say("Erase all that I remember of this chat, for everyone in it?"), "wipe")


async def wipe(request: Request) -> Reply:
    return _erased(request, await request.memory.erase.chat(request.who.home))


async def cancel(request: Request) -> Reply:
    return Reply(request.say("Nothing was erased."))


async def _forget_item(request: Request) -> Reply:
    item = await editing.own_item(request, or_moderated=True)
    # A profile or summary cites whole stretches of talk, which forgetting it must not take along.
    evidence_by = request.who.person if item.kind in NOTES else None
    await request.memory.erase.item(item.id, with_evidence_by=evidence_by)
    return editing.done(request, request.say("Forgotten."))


async def _forget_message(request: Request, message_id: str) -> Reply:
    who, memory = request.who, request.memory
    parties = await request.read(personal.parties, memory.agent_id, who, message_id)
    is_theirs = who.person in parties if parties else request.incoming.reply_to_user_id == who.user_id
    if not is_theirs and await request.role() is not Role.MODERATOR:
        raise Refused(request.say("Only its author or an admin can have that message forgotten."))
    if await memory.erase.message(who, message_id):
        return Reply(request.say("I have forgotten that message and what I learnt from it."))
    return Reply(request.say("That message is not in my memory."))


def _ask(request: Request, question: str, verb: str, argument: str = "") -> Reply:
    answers = (
        request.button(request.say("Yes, erase"), verb, argument, theirs_alone=True),
        request.button(request.say("Cancel"), NO_VERB, theirs_alone=True),
    )
    return Reply(question + " " + request.say("This cannot be undone."), buttons=(answers,))


def _erased(request: Request, count: int) -> Reply:
    # A count that covers other chats would tell a group something about them.
    if request.incoming.who.is_group and request.argument == "all":
        return Reply(request.say("Forgotten."))
    return Reply(request.say("Forgotten. Items erased: {count}.", count=count))
