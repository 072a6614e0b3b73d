"""From a reader to grants: looks up the chats that the audience rule decides on."""

from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from memory_plugin.model import privacy
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import ALL_AGENTS, KNOWLEDGE, Chat
from memory_plugin.model.privacy import Grant, Reader
from memory_plugin.storage.chats import SELECT_CHATS, lists_members, present_since
from memory_plugin.storage.sql.prepared import Prepared, among, listed
from memory_plugin.storage.sql.schema import chats, items, members
from memory_plugin.storage.sql.session import Transaction

_BY_KEYS = Prepared(SELECT_CHATS.where(among(chats.c.key, "keys"), among(chats.c.agent, "agents")))
_BY_MEMBER = Prepared(
    SELECT_CHATS.join(members, members.c.chat_id == chats.c.id).where(members.c.person == bindparam("person"))
)


_OLDEST = Prepared(select(func.min(items.c.at)).where(items.c.chat_id == bindparam("chat")))


class Audience(NamedTuple):
    """What a reader may see, as of one transaction."""

    grants: list[Grant]
    chats: dict[int, Chat]
    here: Chat | None  # the chat being read in, once it exists


def of(tx: Transaction, reader: Reader) -> Audience:
    keys = KNOWLEDGE, reader.chat, reader.person and dm_key(reader.person)
    agents = reader.agent, ALL_AGENTS, *reader.linked_agents
    near = {row[0]: Chat(*row) for row in tx.rows(_BY_KEYS, keys=listed(keys), agents=listed(agents))}
    joined = (
        {row[0]: Chat(*row) for row in tx.rows(_BY_MEMBER, person=reader.person)} if reader.in_own_dm else {}
    )
    known = near | joined
    here = next(
        (chat for chat in near.values() if (chat.agent, chat.key) == (reader.agent, reader.chat)), None
    )
    since = _present_since(tx, reader, [chat for chat in near.values() if chat.key == reader.chat])
    return Audience(privacy.grants(reader, list(known.values()), frozenset(joined), since), known, here)


def _present_since(tx: Transaction, reader: Reader, sides: list[Chat]) -> float | None:
    """0 for someone who was there before all that is stored, so that such readers share one cached view."""
    if reader.person is None or reader.in_own_dm or all(chat.shows_past_to_newcomers for chat in sides):
        return 0
    known = [at for chat in sides if (at := present_since(tx, chat.id, reader.person))]
    if not known:
        # Where the platform lists a group's members, the newest one's join covers them all.
        return 0 if lists_members(reader.person.partition(":")[0]) else None
    oldest = min(filter(None, (tx.rows(_OLDEST, chat=chat.id)[0][0] for chat in sides)), default=0)
    return 0 if max(known) <= oldest else max(known)
