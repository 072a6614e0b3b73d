"""Who has said enough to be worth a model call, and which of their words that call may see."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_plugin.model.identity import Place, dm_key
from memory_plugin.model.items import Chat, Item
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.model.settings import Settings
from memory_plugin.storage import audiences, backlog, chats, learnt
from memory_plugin.storage.backlog import Which
from memory_plugin.storage.sql.session import Transaction

_MESSAGES_SHOWN = 40
_FACTS_SHOWN = 20


class OwnWords(NamedTuple):
    shown: list[Item]
    messages: int  # how many they have written in all


def messages_needed(*, talks_to_bot: bool, is_first: bool) -> int:
    """New messages that earn a person a call."""
    if talks_to_bot:
        return 3 if is_first else 10
    return 30 if is_first else 100


def active_in(tx: Transaction, chat: Chat, since_tick: int | None) -> list[str]:
    if owner := backlog.owner_of(chat):
        return [owner]
    view = backlog.common_view(tx, chat)
    return [each.person for each in backlog.activity(tx, view, Which(changed_since=since_tick))]


def own_view(tx: Transaction, settings: Settings, agent: str, person: str) -> list[Grant]:
    """A person's DM and own words in groups. Nothing if what is learnt from them may not be kept in their DM."""
    audience = audiences.of(tx, Reader(agent, dm_key(person), person))
    if chats.refusal_for(tx, settings, audience.here, person):
        return []
    spoken_in = (
        grant for grant in audience.grants if audience.chats[grant.chats[0]].place != Place.KNOWLEDGE
    )
    return list(spoken_in)


def own_words(
    tx: Transaction, view: Sequence[Grant], theirs: Which, last: float | None, *, talks_to_bot: bool
) -> OwnWords | None:
    """What to show the model, if they have written enough since the `last` call about them."""
    new = backlog.count(tx, view, theirs._replace(later_than=last))
    if new < messages_needed(talks_to_bot=talks_to_bot, is_first=last is None):
        return None
    messages = backlog.newest(tx, view, theirs, _MESSAGES_SHOWN)
    facts = learnt.own_facts(tx, view, str(theirs.author), _FACTS_SHOWN)
    shown = sorted([*facts, *messages], key=backlog.moment_of)
    return OwnWords(shown, backlog.count(tx, view, theirs)) if messages else None


def talks_to_bot(tx: Transaction, view: Sequence[Grant], agent: str, person: str) -> bool:
    dm = chats.find(tx, agent, dm_key(person))
    if dm and backlog.newest(tx, view, Which(chat_id=dm.id), 1):
        return True
    return person in backlog.answered_by_bot(tx, (chat_id for grant in view for chat_id in grant.chats))


def dm_of(tx: Transaction, agent: str, person: str) -> Chat:
    return chats.find(tx, agent, dm_key(person)) or chats.create(tx, agent, dm_key(person), Place.DM)
