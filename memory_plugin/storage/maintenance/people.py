"""The owner's view of people: who they are, what was learnt about them, and who can see it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, select, true

from memory_plugin.language.terms import name_terms
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import PERSON_PROFILES, Chat, Item, Kind
from memory_plugin.model.overview import Audience, ItemView, Membership, Page, Person
from memory_plugin.model.privacy import Reader
from memory_plugin.storage import audiences, reading
from memory_plugin.storage.maintenance import overview
from memory_plugin.storage.rows import IS_LEARNT, IS_SPOKEN, decode_body, moment
from memory_plugin.storage.sql.prepared import one_of
from memory_plugin.storage.sql.schema import chats, contents, items, members, sources, words
from memory_plugin.storage.sql.session import Transaction

_MEMBERSHIPS = members.join(chats, chats.c.id == members.c.chat_id)
_SHOWN_EVIDENCE = 5
_NO_SUCH_GROUP = "any other group"  # stands for all the groups that hold nothing of an item


def named(tx: Transaction, agent: str, people: Collection[str]) -> dict[str, Person]:
    """Those of `people` who have been in one of the agent's chats."""
    return _people(tx, agent, one_of(members.c.person, people))


def with_username(tx: Transaction, agent: str, username: str) -> list[Person]:
    found = _called(tx, agent, username)
    return [each for each in found if (each.username or "").casefold() == username.casefold()]


def listing(
    tx: Transaction, agent: str, chat: Chat | None, search: str, after: str | None, size: int
) -> Page[Person]:
    """In order of their keys. `search` is a key, a Telegram id, or whole words of a name or username."""
    chosen = [members.c.chat_id == chat.id] if chat else []
    chosen += [members.c.person > after] if after else []
    query = select(members.c.person).select_from(_MEMBERSHIPS).where(_of(agent), *chosen)
    if search:
        by_name = (each.person for each in _called(tx, agent, search))
        query = query.where(one_of(members.c.person, [search, f"telegram:{search}", *by_name]))
    keys = tx.execute(query.distinct().order_by(members.c.person).limit(size + 1)).scalars().all()
    found = named(tx, agent, keys[:size])
    return Page([found[key] for key in keys[:size]], keys[size - 1] if keys[size:] else None)


def memberships(tx: Transaction, agent: str, person: str) -> list[Membership]:
    query = select(chats.c.key, members.c.consent, members.c.blocked_until).select_from(_MEMBERSHIPS)
    rows = tx.execute(query.where(_of(agent), members.c.person == person).order_by(chats.c.version.desc()))
    return [
        Membership(key, consent, moment(until) if until > tx.now else None) for key, consent, until in rows
    ]


def learnt_about(tx: Transaction, agent: str, person: str, after: str | None, size: int) -> Page[Item]:
    """Newest first, with what is outdated or waits for their word."""
    homes = select(members.c.chat_id).select_from(_MEMBERSHIPS).where(_of(agent), members.c.person == person)
    dm = select(chats.c.id).where(chats.c.key == dm_key(person), _of(agent))  # it holds their profile
    theirs = items.c.chat_id.in_(homes.union(dm)), IS_LEARNT, items.c.subject == person, overview.kept(tx)
    # Profiles lead, however old. Sorted here, or the database would walk every item in order.
    rows = tx.execute(select(items.c.kind, items.c.id).where(*theirs))
    order = sorted(((float(kind in PERSON_PROFILES), item_id) for kind, item_id in rows), reverse=True)
    if after:
        cursor = overview.parse_cursor(after)
        order = [each for each in order if each < cursor]
    found = overview.by_ids(tx, [agent], [item_id for _, item_id in order[:size]])
    return Page(found, "{}_{}".format(*order[size - 1]) if order[size:] else None)


def views(tx: Transaction, anyone: Reader, shown: Sequence[Item]) -> list[ItemView]:
    """`anyone` is a reader of the items' agent, in no chat."""
    ids = [item.id for item in shown]
    links = select(sources.c.item_id, sources.c.source_id).where(
        one_of(sources.c.item_id, ids), sources.c.cited == true()
    )
    cited = defaultdict[int, list[int]](list)
    for item_id, source_id in tx.execute(links.order_by(sources.c.item_id, sources.c.source_id.desc())):
        if len(cited[item_id]) < _SHOWN_EVIDENCE:
            cited[item_id].append(source_id)
    evidence = overview.by_ids(tx, [anyone.agent], [each for some in cited.values() for each in some])
    by_id, seen_by = {item.id: item for item in evidence}, _audiences(tx, anyone, shown)
    return [
        ItemView(item, seen_by[item.id], [by_id[each] for each in reversed(cited[item.id]) if each in by_id])
        for item in shown
    ]


def _audiences(tx: Transaction, anyone: Reader, shown: Sequence[Item]) -> dict[int, list[Audience]]:
    """Asks the audience rule itself, as each reader who could have a claim on an item."""
    asked = defaultdict[tuple[str | None, str | None], list[int]](list)
    for item in shown:
        for reader in _possible_readers(item):
            asked[reader].append(item.id)
    found = defaultdict[int, list[Audience]](list)
    for (chat, person), ids in sorted(asked.items(), key=lambda pair: pair[0][1] is not None):
        grants, _, here = audiences.of(tx, replace(anyone, chat=chat, person=person))
        readable = select(items.c.id).where(one_of(items.c.id, ids), reading.visible(tx, grants, by_id=True))
        is_dm = person is not None and chat == dm_key(person)
        audience = Audience(None if chat == _NO_SUCH_GROUP else chat, None if is_dm else person)
        if here and person is None and here.history_open and not here.shows_past_to_newcomers:
            audience = audience._replace(not_by_newcomers=True)
        for item_id in tx.execute(readable).scalars():
            if not any(each.chat == audience.chat for each in found[item_id]):
                found[item_id].append(audience)
    return found


def _possible_readers(item: Item) -> list[tuple[str | None, str | None]]:
    """Pairs of a chat and a speaker."""
    if item.kind is Kind.KNOWLEDGE:
        return [(None, None)]
    if item.home.startswith(dm_key("")):
        person = item.home.removeprefix(dm_key(""))
        return [(item.home, person), (_NO_SUCH_GROUP, person)]
    concerned = item.sole_author or item.subject or item.author
    return [
        (item.home, None),
        *([(item.home, concerned), (dm_key(concerned), concerned)] if concerned else []),
    ]


def _of(agent: str) -> ColumnElement[bool]:
    return chats.c.agent + "" == agent  # the sum keeps the planner from walking all of the agent's chats


def _people(tx: Transaction, agent: str, *conditions: ColumnElement[bool]) -> dict[str, Person]:
    theirs = items.c.chat_id == members.c.chat_id, items.c.author == members.c.person, IS_SPOKEN
    newest = select(items.c.id).where(*theirs, overview.kept(tx)).order_by(items.c.at.desc()).limit(1)
    message = items.alias()
    with_message = _MEMBERSHIPS.outerjoin(message, message.c.id == newest.scalar_subquery()).outerjoin(
        contents, contents.c.id == message.c.content_id
    )
    query = select(members.c.person, message.c.at, contents.c.data).select_from(with_message)
    rows = tx.execute(query.where(_of(agent), *conditions)).all()
    found = {person: Person(person) for person, _, _ in rows}
    for person, at, data in sorted((row for row in rows if row[2]), key=lambda row: row[1]):
        body = decode_body(data)
        found[person] = Person(person, body.get("name"), body.get("username"), moment(at))
    return found


def _called(tx: Transaction, agent: str, name: str) -> list[Person]:
    """Those who go by its words now. Names lie in messages alone, so each chat's word index is asked."""
    wanted = set(name_terms(name))
    homes = select(chats.c.id).where(chats.c.agent == agent)
    for term in wanted:
        homes = homes.where(
            select(words.c.item_id).where(words.c.chat_id == chats.c.id, words.c.term == term).exists()
        )
    candidates = select(members.c.person).where(one_of(members.c.chat_id, tx.execute(homes).scalars().all()))
    found = named(tx, agent, set(tx.execute(candidates).scalars())).values()
    if not wanted:
        return [each for each in found if name in (each.name, each.username)]
    return [each for each in found if wanted.issubset(name_terms(each.name, each.username))]
