"""Cross-group memories: what shows in a person's own words in two or more chats. They live in their DM."""

from collections.abc import Sequence

from memory_plugin.learning.checks.grounding import CONFIDENCE, MAX_NOTE
from memory_plugin.learning.checks.likeness import gist
from memory_plugin.learning.checks.sensitivity import sensitivity_of
from memory_plugin.learning.jobs import people
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import Pattern, Patterns
from memory_plugin.learning.transcript import numbered, transcript
from memory_plugin.model.identity import dm_key
from memory_plugin.model.items import Chat, Item, Kind, Status
from memory_plugin.model.settings import Settings
from memory_plugin.storage import backlog, chats, deriving, learnt
from memory_plugin.storage.backlog import Which
from memory_plugin.storage.deriving import Draft
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_MAX_PATTERNS = 5
_MAX_CHATS, _MESSAGES_OF_EACH = 6, 12


async def find_patterns(store: Store, model: LanguageModel, agent: str, person: str) -> int:
    if not (shown := await store.db.read(_material, store.settings, agent, person)):
        return 0
    reply = await model.ask(Patterns, transcript(shown, places=True))
    drafts = [
        draft for pattern in reply.patterns[:_MAX_PATTERNS] if (draft := _draft(pattern, shown, person))
    ]
    return await store.db.write(_commit, agent, person, shown, drafts)


def _material(tx: Transaction, settings: Settings, agent: str, person: str) -> list[Item]:
    view = people.own_view(tx, settings, agent, person)
    theirs = Which(person, may_leave_chat=True)
    chat_ids = [chat_id for grant in view for chat_id in grant.chats]
    if len(chat_ids) < 2:
        return []
    last, kept = state.get(tx, _key(agent, person), (None, 0))
    if len(_stored(tx, chats.find(tx, agent, dm_key(person)))) < kept:
        last = None  # an erasure took some with it
    needed = people.messages_needed(
        talks_to_bot=people.talks_to_bot(tx, view, agent, person), is_first=not last
    )
    if backlog.count(tx, view, theirs._replace(later_than=last)) < needed:
        return []
    by_chat = [
        messages
        for chat_id in chat_ids
        if (messages := backlog.newest(tx, view, theirs._replace(chat_id=chat_id), _MESSAGES_OF_EACH))
    ]
    latest = sorted(by_chat, key=lambda messages: messages[-1].at)[-_MAX_CHATS:]
    return [message for messages in latest for message in messages] if len(latest) > 1 else []


def _draft(pattern: Pattern, shown: Sequence[Item], person: str) -> Draft | None:
    evidence = numbered(shown, pattern.messages)
    if len({message.chat_id for message in evidence}) < 2 or len(pattern.pattern) > MAX_NOTE:
        return None
    sensitivity = sensitivity_of(pattern.pattern)
    return Draft(
        kind=Kind.CROSS_GROUP_MEMORY,
        text=pattern.pattern,
        cites=evidence,
        shown=shown,
        name=evidence[-1].name,
        subject=person,
        status=Status.UNCONFIRMED if sensitivity == "high" else Status.VISIBLE,
        details={
            "provenance": "inferred",
            "confidence": CONFIDENCE["inferred"],
            "sensitivity": sensitivity,
            "quote": evidence[-1].text[:MAX_NOTE],
            "evidence_count": len(evidence),
        },
    )


def _commit(tx: Transaction, agent: str, person: str, shown: Sequence[Item], drafts: Sequence[Draft]) -> int:
    """The new patterns take the place of the old, but for those that the person has confirmed."""
    dm = people.dm_of(tx, agent, person)
    old = _stored(tx, dm)
    confirmed = [item for item in old if item.details.get("provenance") == "explicit"]
    learnt.retire(tx, [item.id for item in old if item not in confirmed])
    new = {gist(draft.text, draft.name).key: draft for draft in drafts}
    for item in confirmed:
        new.pop(gist(item.text, item.name).key, None)
    for draft in new.values():
        deriving.derive(tx, dm, draft)
    state.put(
        tx, _key(agent, person), (max(item.at for item in shown).timestamp(), len(new) + len(confirmed))
    )
    return len(new)


def _stored(tx: Transaction, dm: Chat | None) -> list[Item]:
    return learnt.of_kinds(tx, learnt.whole_chat(dm), [Kind.CROSS_GROUP_MEMORY]) if dm else []


def _key(agent: str, person: str) -> str:
    return f"patterns:{agent}:{person}"
