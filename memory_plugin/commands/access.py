"""Who may use a verb, and what of a group may be copied to them."""

from dataclasses import replace
from enum import Enum, auto

from memory_plugin.commands.platform import CanProtect, Role
from memory_plugin.commands.request import Refused, Request
from memory_plugin.model import metrics


class Access(Enum):
    ANYONE = auto()
    PERSON = auto()  # anyone who speaks as themselves
    MEMBER = auto()
    COPY = auto()  # copies a group's words into a member's DM
    COPY_OR_OWN = auto()  # the same; where that is barred, it reads as their DM, which holds their own words
    MODERATOR = auto()  # of a group, or of their own DM
    GROUP_MODERATOR = auto()
    OWNER = auto()


_COPYING = Access.COPY, Access.COPY_OR_OWN


async def authorise(request: Request, access: Access, *, pressed: bool = False) -> Request:
    """The request as it may be carried out, or `Refused`."""
    say, who = request.say, request.who
    if access in (Access.PERSON, Access.OWNER, *_COPYING):
        request.require_person()
    if access is Access.OWNER and who.person not in request.memory.settings.owners:
        raise Refused(say("Only the owners of this bot can do that."))
    if not who.is_group:
        if access is Access.GROUP_MODERATOR:
            raise Refused(say("That works only in a group."))
        return request
    is_elsewhere = who.chat != request.incoming.who.chat
    # What is usually printed into the group becomes a copy when a button in a DM asks for it.
    copies = access in _COPYING or (is_elsewhere and access not in (Access.ANYONE, Access.PERSON))
    if for_moderators := access in (Access.MODERATOR, Access.GROUP_MODERATOR):
        await request.require_moderator()
    for_members = (is_elsewhere or copies or access is Access.MEMBER) and not for_moderators
    if for_members and await request.role() is Role.OUTSIDER:
        barred = say("I cannot confirm that you are in that group.")
    elif not copies or not await _is_protected(request):
        return request
    elif isinstance(request.platform, CanProtect):
        return replace(request, protected=True)
    else:
        barred = say("That group's messages are protected, and I cannot copy them.")
    # A button in a DM stands for something in the group, which their own words cannot replace.
    if access is not Access.COPY_OR_OWN or (pressed and is_elsewhere):
        raise Refused(barred)
    return replace(await request.in_own_dm(), caveat=barred + " " + say("So this holds only your own data."))


async def _is_protected(request: Request) -> bool:
    if request.who.protected or (request.chat and await request.memory.browse.holds_protected(request.chat)):
        return True
    try:
        return isinstance(request.platform, CanProtect) and await request.platform.is_protected(request.who)
    except Exception as error:
        metrics.report_fault("Checking a group's protection", error)
        return True
