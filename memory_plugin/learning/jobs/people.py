"""Who has said enough to be worth a model call, and which of their words that call may see."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_plugin.model.identity import Place, dm_key
from memory_plugin.model.items import Chat, Item, Kind, Learning
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.model.settings import Settings
from memory_plugin.storage import audiences, backlog, chats, learnt
from memory_plugin.storage.rows import CURRENT
from memory_plugin.storage.sql.schema import items
from memory_plugin.storage.sql.session import Transaction

RELEASED = items.c.learning != int(Learning.HELD)
_MESSAGES_SHOWN = 40
_FACTS_SHOWN = 20


class OwnWords(NamedTuple):
    shown: list[Item]
    messages: int  # how many they have written in all


def messages_needed(*, talks_to_bot: bool, is_first: bool) -> int:
    """New messages that earn a person a call."""
    if talks_to_bot:
        return 3 if is_first else 10
    return 20 if is_first else 50


def active_in(tx: Transaction, chat: Chat, since_tick: int) -> list[str]:
    if owner := backlog.owner_of(chat):
        return [owner]
    view = backlog.common_view(tx, chat)
    return [each.person for each in learnt.activity(tx, view, RELEASED, items.c.version > since_tick)]


def own_view(tx: Transaction, settings: Settings, agent: str, person: str) -> list[Grant]:
    """A person's own words in all their chats. Nothing if what is learnt from them may not be kept in their DM."""
    audience = audiences.of(tx, Reader(agent, dm_key(person), person))
    if chats.refusal_for(tx, settings, audience.here, person):
        return []
    spoken_in = (
        grant for grant in audience.grants if audience.chats[grant.chats[0]].place != Place.KNOWLEDGE
    )
    return [grant._replace(sole_author=person) for grant in spoken_in]


def own_words(
    tx: Transaction, view: Sequence[Grant], person: str, last: float | None, *, talks_to_bot: bool
) -> OwnWords | None:
    """What to show the model, if they have written enough since the `last` call about them."""
    theirs = items.c.author == person, RELEASED
    new = backlog.count(tx, view, *theirs, items.c.at > (last or 0))
    if new < messages_needed(talks_to_bot=talks_to_bot, is_first=last is None):
        return None
    messages = backlog.messages(tx, view, *theirs, limit=_MESSAGES_SHOWN, newest=True)
    is_own_fact = learnt.about(person), items.c.sole_author == person, CURRENT
    facts = learnt.of_kinds(tx, view, [Kind.FACT], *is_own_fact, limit=_FACTS_SHOWN)
    shown = sorted([*facts, *messages], key=lambda item: (item.at, item.id))
    return OwnWords(shown, backlog.count(tx, view, *theirs)) if messages else None


def talks_to_bot(tx: Transaction, view: Sequence[Grant], agent: str, person: str) -> bool:
    dm = chats.find(tx, agent, dm_key(person))
    if dm and backlog.messages(tx, view, items.c.chat_id == dm.id, limit=1):
        return True
    return person in learnt.answered_by_bot(tx, (chat_id for grant in view for chat_id in grant.chats))


def dm_of(tx: Transaction, agent: str, person: str) -> Chat:
    return chats.find(tx, agent, dm_key(person)) or chats.create(tx, agent, dm_key(person), Place.DM)
