"""The audience rule. Storage returns items only for a `Grant`, and only this module makes grants."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from memory_plugin.model.identity import Place, dm_key
from memory_plugin.model.items import ALL_AGENTS, Chat, Item, Status

_NEVER = 2.5e11  # a time that no item has


@dataclass(frozen=True, slots=True)
class Reader:
    """Who reads, where, and through which agent."""

    agent: str
    chat: str | None  # None: the audience is unknown
    person: str | None  # None: everyone in a group at once
    linked_agents: tuple[str, ...] = ()
    shares_by_default: bool = False

    @property
    def in_own_dm(self) -> bool:
        return self.person is not None and self.chat == dm_key(self.person)


class Grant(NamedTuple):
    """The items of some chats that meet every condition given."""

    chats: tuple[int, ...]
    sole_author: str | None = None  # only this person's own words, and what was learnt from those alone
    subject: str | None = None  # only what was derived about this person
    shareable: bool = False  # only shareable items, and only their text
    since: float | None = None  # only items whose oldest source is this recent
    status: Status = Status.VISIBLE


def grants(
    reader: Reader, chats: Sequence[Chat], memberships: frozenset[int], present_since: float | None = 0
) -> list[Grant]:
    """All that a reader may see of `chats`. The rest is hidden.

    They have been in the chats of `memberships`, and in the one being read in from `present_since`, which is
    None for someone who was never seen there.
    """
    knowledge = (Place.KNOWLEDGE, reader.agent), (Place.KNOWLEDGE, ALL_AGENTS)
    granted = [Grant((chat.id,)) for chat in chats if (chat.place, chat.agent) in knowledge]
    since = _readable_since([chat for chat in chats if chat.key == reader.chat], present_since)
    granted += _from_agent(reader.agent, reader, chats, memberships, since)
    for agent in reader.linked_agents if reader.person else ():
        theirs = _from_agent(agent, reader, chats, memberships, since)
        granted += [
            grant._replace(subject=reader.person) for grant in theirs if grant.status is Status.VISIBLE
        ]
    return granted


def _from_agent(
    agent: str, reader: Reader, chats: Sequence[Chat], memberships: frozenset[int], since: float | None
) -> Iterator[Grant]:
    by_key = {chat.key: chat for chat in chats if chat.agent == agent}
    here = by_key.get(reader.chat) if reader.chat else None
    dm = by_key.get(dm_key(reader.person)) if reader.person else None
    if reader.in_own_dm:
        if dm:
            yield Grant((dm.id,))
        groups = [chat.id for chat in by_key.values() if chat.place == Place.GROUP and chat.id in memberships]
        if groups:
            yield Grant(tuple(sorted(groups)), sole_author=reader.person)
    elif reader.chat is not None:
        if here and here.place != Place.GROUP:
            return
        if here:
            yield Grant((here.id,), since=since)
        if dm and shares(reader, dm) and all(shares(reader, own) for own in _own_dm(reader, chats)):
            yield Grant((dm.id,), subject=reader.person, shareable=True)
            if here:
                yield Grant((here.id,), subject=reader.person, since=since, status=Status.QUOTES_SHARED)


def _readable_since(sides: Iterable[Chat], present_since: float | None) -> float | None:
    """A group that hides its past shows a person what came since they joined. A closed one shows everyone
    what came since its newest member did."""
    limits = [0.0]
    for chat in sides:
        if not chat.shows_past_to_newcomers:
            limits += (
                _NEVER if present_since is None else present_since,
                0 if chat.history_open else chat.joined_at,
            )
    return max(limits) or None


def _own_dm(reader: Reader, chats: Iterable[Chat]) -> Iterator[Chat]:
    return (chat for chat in chats if (chat.agent, chat.key) == (reader.agent, dm_key(str(reader.person))))


def shares(reader: Reader, dm: Chat | None) -> bool:
    """Whether the person's sharing switch is on."""
    return reader.shares_by_default if dm is None or dm.sharing is None else bool(dm.sharing)


def awaiting_confirmation(reader: Reader, granted: Iterable[Grant]) -> list[Grant]:
    """What a person alone may review: unconfirmed items about them, in the chats that they read anyway."""
    if reader.person is None:
        return []
    whole = (grant for grant in granted if grant.subject is None)
    return [grant._replace(subject=reader.person, status=Status.UNCONFIRMED) for grant in whole]


def owners_view(chats: Iterable[Chat], status: Status = Status.VISIBLE) -> list[Grant]:
    """Whole chats, for the bot's owner, who holds the database anyway. Never for a chat or a model."""
    return [Grant((chat.id,), status=status) for chat in chats]


def as_granted(item: Item, grant: Grant) -> Item:
    """Of a shared item only the text travels: no quotation and no sources."""
    if not grant.shareable:
        return item
    return replace(item, message_ids=(), thread_id=None, expires_at=None, details={})
