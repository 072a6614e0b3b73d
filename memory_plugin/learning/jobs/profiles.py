"""Profiles of a group and its members, from that group alone, and of a person, from their own words."""

from collections import Counter
from collections.abc import Iterable, Sequence

from memory_plugin.learning.checks.grounding import CONFIDENCE
from memory_plugin.learning.checks.sensitivity import is_unfounded, without_unfounded
from memory_plugin.learning.jobs import people
from memory_plugin.learning.jobs.people import OwnWords
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import LEVELS, GroupProfile, PersonProfile
from memory_plugin.learning.transcript import transcript
from memory_plugin.model.details import Details, Entity
from memory_plugin.model.items import Chat, Item, Kind
from memory_plugin.storage import backlog, deriving, learnt
from memory_plugin.storage.backlog import Which
from memory_plugin.storage.deriving import Draft
from memory_plugin.storage.sql.session import Transaction
from memory_plugin.store import Store

_GROUP_FIRST, _GROUP_AGAIN = 10, 300  # new messages that earn a group a call
_GROUP_MESSAGES_SHOWN, _GROUP_SUMMARIES_SHOWN = 60, 3
_MAX_LABELS, _LABEL_LENGTH = 8, 80


class Profiler:
    """One run of the job. Each method returns whether it wrote a profile."""

    def __init__(self, store: Store, model: LanguageModel, agent: str) -> None:
        self._store, self._model, self._agent = store, model, agent
        # For someone who writes in one group only, one call serves both of their profiles.
        self._replies: dict[tuple[int, ...], PersonProfile] = {}

    async def group(self, chat: Chat) -> bool:
        if not (shown := await self._store.db.read(_group_material, chat)):
            return False
        reply = await self._model.ask(GroupProfile, transcript(shown))
        messages = [item for item in shown if item.kind is Kind.MESSAGE]
        details: Details = {
            "tone": _label(reply.tone, shown),
            "topics": _labels(reply.topics, shown),
            "active_users": [
                person for person, _ in Counter(str(item.author) for item in messages).most_common(10)
            ],
            "activity_level": _activity_level(messages),
        }
        await self._store.db.write(
            _replace, chat, _draft(Kind.GROUP_PROFILE, reply.summary, shown, None, details)
        )
        return True

    async def member(self, chat: Chat, person: str) -> bool:
        if not (words := await self._store.db.read(_member_material, chat, person)):
            return False
        reply = await self._describe(words.shown)
        details: Details = {
            "role_in_group": _label(reply.role, words.shown),
            "topics_discussed": _labels(reply.topics, words.shown),
            "interaction_style": _label(reply.style, words.shown),
            "message_count": words.messages,
        }
        await self._store.db.write(
            _replace, chat, _draft(Kind.MEMBER_PROFILE, reply.summary, words.shown, person, details)
        )
        return True

    async def user(self, person: str) -> bool:
        if not (words := await self._store.db.read(self._user_material, person)):
            return False
        reply = await self._describe(words.shown)
        draft = _draft(Kind.USER_PROFILE, reply.summary, words.shown, person, _user_details(reply, words))
        await self._store.db.write(lambda tx: _replace(tx, people.dm_of(tx, self._agent, person), draft))
        return True

    async def _describe(self, shown: Sequence[Item]) -> PersonProfile:
        if (key := tuple(item.revision for item in shown)) not in self._replies:
            self._replies[key] = await self._model.ask(PersonProfile, transcript(shown))
        return self._replies[key]

    def _user_material(self, tx: Transaction, person: str) -> OwnWords | None:
        view = people.own_view(tx, self._store.settings, self._agent, person)
        last = _written_at(learnt.of_kinds(tx, view, [Kind.USER_PROFILE], learnt.about(person)))
        return people.own_words(
            tx,
            view,
            Which(person, may_leave_chat=True),
            last,
            talks_to_bot=people.talks_to_bot(tx, view, self._agent, person),
        )


def members_to_consider(tx: Transaction, chat: Chat) -> list[str]:
    """Those who have written since their profile, and enough in all. It saves a query for each of the rest."""
    view, talkers = backlog.common_view(tx, chat), backlog.answered_by_bot(tx, [chat.id])
    written = {each.subject: each.at.timestamp() for each in learnt.of_kinds(tx, view, [Kind.MEMBER_PROFILE])}
    return [
        each.person
        for each in backlog.activity(tx, view, Which())
        if each.last_at > written.get(each.person, 0)
        and each.messages >= people.messages_needed(talks_to_bot=each.person in talkers, is_first=True)
    ]


def _member_material(tx: Transaction, chat: Chat, person: str) -> OwnWords | None:
    view = backlog.common_view(tx, chat)
    last = _written_at(learnt.of_kinds(tx, view, [Kind.MEMBER_PROFILE], learnt.about(person)))
    return people.own_words(
        tx, view, Which(person), last, talks_to_bot=person in backlog.answered_by_bot(tx, [chat.id])
    )


def _group_material(tx: Transaction, chat: Chat) -> list[Item]:
    view = backlog.common_view(tx, chat)
    last = _written_at(learnt.of_kinds(tx, view, [Kind.GROUP_PROFILE], learnt.about(None)))
    if backlog.count(tx, view, Which(later_than=last)) < (_GROUP_AGAIN if last else _GROUP_FIRST):
        return []
    messages = backlog.newest(tx, view, Which(), _GROUP_MESSAGES_SHOWN)
    summaries = learnt.of_kinds(tx, view, [Kind.SUMMARY], limit=_GROUP_SUMMARIES_SHOWN)
    return [*summaries, *messages] if messages else []


def _written_at(profiles: Sequence[Item]) -> float | None:
    """The time of the last message that went into the profile."""
    return profiles[-1].at.timestamp() if profiles else None


def _draft(kind: Kind, summary: str, shown: Sequence[Item], person: str | None, details: Details) -> Draft:
    return Draft(
        kind=kind,
        text=without_unfounded(summary, shown),
        cites=[item for item in shown if item.kind is Kind.MESSAGE],
        shown=shown,
        name=shown[-1].name if person else None,
        subject=person,
        details={"provenance": "observed", "confidence": CONFIDENCE["observed"], **details},
    )


def _replace(tx: Transaction, home: Chat, draft: Draft) -> None:
    learnt.retire(tx, learnt.ids_of(tx, home, draft.kind, learnt.about(draft.subject)))
    deriving.derive(tx, home, draft)


def _user_details(reply: PersonProfile, words: OwnWords) -> Details:
    """A model's own numbers mean little, so scores come from rank, and confidence from how much it saw."""
    confidence = round(min(0.4 + len(words.shown) / 100, 0.9), 2)
    topics = _labels(reply.topics, words.shown)
    level = reply.level if reply.level in LEVELS else None
    said = " ".join(item.text for item in words.shown).casefold()
    return {
        "traits": {
            trait: {"value": True, "confidence": confidence} for trait in _labels(reply.traits, words.shown)
        },
        "interests": [
            {"keyword": topic, "score": round(1 - rank / 10, 1)} for rank, topic in enumerate(topics)
        ],
        "expertise_level": {"value": level, "confidence": confidence if level else 0.0},
        "entities": [
            Entity(
                name=entity.name[:_LABEL_LENGTH],
                type=_label(entity.type, words.shown),
                context=_label(entity.context, words.shown),
            )
            for entity in reply.entities[:_MAX_LABELS]
            if entity.name and entity.name.casefold() in said
        ],
        "total_messages_processed": words.messages,
    }


def _activity_level(messages: Sequence[Item]) -> str:
    per_hour = len(messages) / max((messages[-1].at - messages[0].at).total_seconds() / 3600, 1)
    return "high" if per_hour > 20 else "medium" if per_hour >= 2 else "low"


def _label(text: str, shown: Sequence[Item]) -> str:
    return "" if is_unfounded(text, shown) else text[:_LABEL_LENGTH]


def _labels(texts: Iterable[str], shown: Sequence[Item]) -> list[str]:
    return list(dict.fromkeys(label for text in texts if (label := _label(text, shown))))[:_MAX_LABELS]
