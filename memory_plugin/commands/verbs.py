"""Every verb, who may use it, and who sees its answer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto

from memory_plugin.commands import editing, forgetting, moderating, overview, panel, viewing
from memory_plugin.commands.actions import Action
from memory_plugin.commands.platform import Reply, Role
from memory_plugin.commands.request import Refused, Request


class Access(Enum):
    ANYONE = auto()
    PERSON = auto()  # anyone who speaks as themselves
    MODERATOR = auto()  # of a group, or of their own DM
    GROUP_MODERATOR = auto()
    OWNER = auto()


class Answer(Enum):
    PUBLIC = auto()
    PRIVATE = auto()  # by DM; only these verbs can be reached by a deep link
    BRIEF = auto()  # public when typed, and a toast after a press in a group
    VERDICT = auto()  # settles a question and takes its place; never typed


@dataclass(frozen=True)
class Verb:
    run: Callable[[Request], Awaitable[Reply]]
    access: Access
    answer: Answer = Answer.PUBLIC


VERBS = {
    "panel": Verb(panel.panel, Access.ANYONE),
    "help": Verb(panel.panel, Access.ANYONE),
    "privacy": Verb(panel.privacy, Access.ANYONE),
    "topics": Verb(viewing.topics, Access.ANYONE),
    "me": Verb(viewing.me, Access.PERSON, Answer.PRIVATE),
    "search": Verb(viewing.search, Access.PERSON, Answer.PRIVATE),
    "why": Verb(viewing.why, Access.PERSON, Answer.PRIVATE),
    "export": Verb(viewing.export, Access.PERSON, Answer.PRIVATE),
    "share": Verb(viewing.share, Access.PERSON, Answer.PRIVATE),
    "item": Verb(editing.show, Access.PERSON, Answer.PRIVATE),
    "remember": Verb(editing.remember, Access.PERSON),
    "correct": Verb(editing.correct, Access.PERSON),
    "confirm": Verb(editing.confirm, Access.PERSON),
    "allow": Verb(editing.allow, Access.PERSON),
    "private": Verb(editing.keep_private, Access.PERSON),
    "on": Verb(panel.switch_on, Access.PERSON, Answer.BRIEF),
    "off": Verb(panel.switch_off, Access.PERSON, Answer.BRIEF),
    "forget": Verb(forgetting.forget, Access.ANYONE),
    "erase": Verb(forgetting.erase, Access.PERSON, Answer.VERDICT),
    "cancel": Verb(forgetting.cancel, Access.ANYONE, Answer.VERDICT),
    "reset": Verb(forgetting.reset, Access.MODERATOR),
    "wipe": Verb(forgetting.wipe, Access.MODERATOR, Answer.VERDICT),
    "stats": Verb(overview.stats, Access.MODERATOR),
    "summary": Verb(overview.summary, Access.MODERATOR),
    "profile": Verb(overview.profile, Access.MODERATOR),
    "process": Verb(moderating.process, Access.MODERATOR),
    "pause": Verb(moderating.pause, Access.MODERATOR),
    "resume": Verb(moderating.resume, Access.MODERATOR),
    "retention": Verb(moderating.retention, Access.MODERATOR),
    "members": Verb(overview.members, Access.GROUP_MODERATOR),
    "history": Verb(moderating.history, Access.GROUP_MODERATOR),
    "blocked": Verb(moderating.blocked, Access.GROUP_MODERATOR),
    "unblock": Verb(moderating.unblock, Access.GROUP_MODERATOR),
    "totals": Verb(overview.totals, Access.OWNER, Answer.PRIVATE),
}


def narrows(action: Action) -> bool:
    if action.verb in ("share", "history"):
        return action.argument.lower() == "off"
    return action.verb in ("off", "pause", "forget")


async def authorise(request: Request, access: Access) -> None:
    say, who = request.say, request.who
    if who.chat != request.incoming.who.chat and await request.role() is Role.OUTSIDER:
        raise Refused(say("I cannot confirm that you are in that group. Ask again there."))
    if access in (Access.PERSON, Access.OWNER):
        request.require_person()
    if access is Access.OWNER and who.person not in request.memory.settings.owners:
        raise Refused(say("Only the owners of this bot can do that."))
    if access is Access.GROUP_MODERATOR and not who.is_group:
        raise Refused(say("That works only in a group."))
    if access in (Access.MODERATOR, Access.GROUP_MODERATOR) and await request.role() is not Role.MODERATOR:
        raise Refused(say("Only the admins of this group can do that."))
