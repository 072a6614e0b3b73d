"""Every verb: who may use it, what it takes, and who sees its answer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import Enum, auto

from memory_plugin.commands import catching_up, editing, forgetting, moderating, overview, panel, viewing
from memory_plugin.commands.access import Access
from memory_plugin.commands.actions import Action
from memory_plugin.commands.platform import Reply
from memory_plugin.commands.request import Request


class Answer(Enum):
    PUBLIC = auto()
    PRIVATE = auto()  # by DM; only these verbs can be reached by a deep link
    BRIEF = auto()  # public when typed, and a toast after a press in a group
    VERDICT = auto()  # settles a question and takes its place; never typed


@dataclass(frozen=True)
class Verb:
    run: Callable[[Request], Awaitable[Reply | Action]]
    """Returns the answer, or another action to carry out in its place."""
    access: Access
    answer: Answer = Answer.PUBLIC
    takes_argument: bool = True
    """If so, `run` obeys it or refuses. If not, an argument is refused before `run`."""


def _bare(run: Callable[[Request], Awaitable[Reply]], access: Access, answer: Answer = Answer.PUBLIC) -> Verb:
    return Verb(run, access, answer, takes_argument=False)


VERBS = {
    "panel": _bare(panel.panel, Access.ANYONE),
    "help": _bare(panel.panel, Access.ANYONE),
    "unknown": _bare(panel.unknown, Access.ANYONE),
    "privacy": _bare(panel.privacy, Access.ANYONE),
    "topics": _bare(overview.topics, Access.MEMBER),
    "notes": Verb(editing.notes, Access.MEMBER),
    "me": Verb(viewing.me, Access.COPY_OR_OWN, Answer.PRIVATE),
    "search": Verb(viewing.search, Access.COPY_OR_OWN, Answer.PRIVATE),
    "matches": Verb(forgetting.matches, Access.COPY_OR_OWN, Answer.PRIVATE),
    "export": _bare(viewing.export, Access.COPY_OR_OWN, Answer.PRIVATE),
    "item": Verb(editing.show, Access.COPY_OR_OWN, Answer.PRIVATE),
    "why": Verb(viewing.why, Access.COPY, Answer.PRIVATE),
    "digest": Verb(catching_up.digest, Access.COPY, Answer.PRIVATE),
    "who": Verb(catching_up.who_knows, Access.COPY, Answer.PRIVATE),
    "share": Verb(viewing.share, Access.PERSON, Answer.PRIVATE),
    "remember": Verb(editing.remember, Access.PERSON),
    "correct": Verb(editing.correct, Access.PERSON),
    "confirm": Verb(editing.confirm, Access.PERSON),
    "allow": Verb(editing.allow, Access.PERSON),
    "private": Verb(editing.keep_private, Access.PERSON),
    "on": _bare(panel.switch_on, Access.PERSON, Answer.BRIEF),
    "off": _bare(panel.switch_off, Access.PERSON, Answer.BRIEF),
    "forget": Verb(forgetting.forget, Access.ANYONE),
    "erase": Verb(forgetting.erase, Access.PERSON, Answer.VERDICT),
    "cancel": _bare(forgetting.cancel, Access.ANYONE, Answer.VERDICT),
    "reset": _bare(forgetting.reset, Access.MODERATOR),
    "wipe": _bare(forgetting.wipe, Access.MODERATOR, Answer.VERDICT),
    "retention": Verb(forgetting.retention, Access.MODERATOR),
    "expire": Verb(forgetting.expire, Access.MODERATOR, Answer.VERDICT),
    "stats": _bare(overview.stats, Access.MODERATOR),
    "summary": _bare(overview.summary, Access.MODERATOR),
    "profile": _bare(overview.profile, Access.MODERATOR),
    "process": _bare(moderating.process, Access.MODERATOR),
    "pause": _bare(moderating.pause, Access.MODERATOR),
    "resume": _bare(moderating.resume, Access.MODERATOR),
    "language": Verb(moderating.language, Access.MODERATOR),
    "timezone": Verb(moderating.timezone, Access.MODERATOR),
    "note": Verb(editing.add_note, Access.GROUP_MODERATOR),
    "swap": Verb(editing.swap, Access.GROUP_MODERATOR, Answer.VERDICT),
    "members": _bare(overview.members, Access.GROUP_MODERATOR),
    "history": Verb(moderating.history, Access.GROUP_MODERATOR),
    "blocked": _bare(moderating.blocked, Access.GROUP_MODERATOR),
    "unblock": Verb(moderating.unblock, Access.GROUP_MODERATOR),
    "totals": _bare(overview.totals, Access.OWNER, Answer.PRIVATE),
}


def narrows(action: Action) -> bool:
    """Whether it can only make the bot keep or show less."""
    if action.verb in ("share", "history"):
        return action.argument.lower() == "off"
    return action.verb == "forget" or (action.verb in ("off", "pause") and not action.argument)
