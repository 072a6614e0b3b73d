"""Who has shown that they know a topic: by explaining it, by answering questions on it, or by their trade."""

from collections import defaultdict
from functools import cache

import numpy as np

from memory_plugin.index.intents import Classifier, Intents
from memory_plugin.language.dates import ASKS
from memory_plugin.language.terms import fold
from memory_plugin.model.items import NOTES, Item, Kind
from memory_plugin.recall.ranking import Ranking
from memory_plugin.recall.results import Expert
from memory_plugin.recall.signals import Signals

_MAX_MESSAGES, _MAX_QUESTIONS, _EVIDENCE = 80, 20, 3
_ANSWERED_WITHIN = 20  # messages
_LEAST = 0.08  # of evidence that is worth showing
_FADE = 0.6  # each further piece of one person's evidence counts this much of the one before


def rank_experts(ranking: Ranking, classifier: Classifier | None, asker: str | None) -> list[Expert]:
    signals, candidates = ranking.signals, ranking.signals.candidates
    on_topic = np.maximum(signals.coverage, np.clip((signals.cosines - 0.08) * 2.5, 0, 1)) * ranking.evident
    places = np.argsort(-on_topic, kind="stable")[: min(int(np.count_nonzero(on_topic)), _MAX_MESSAGES)]
    topic_of = dict(zip(signals.timeline.rows[places].tolist(), on_topic[places].tolist(), strict=True))

    @cache
    def read(row: int) -> Intents:
        vector = candidates.vectors(np.array([row]))[0]
        return classifier.read(candidates.item(row).text, vector) if classifier else Intents()

    def needs_help(row: int) -> float:
        said, has_question_mark = read(row), bool(candidates.traits[row] & ASKS)
        return max(said.asks * (1 - said.advice), said.ignorance, 0.8 * has_question_mark)

    questions = [row for row in topic_of if needs_help(row) > 0.5][:_MAX_QUESTIONS]
    answered = {answer: topic_of[row] for row in questions[::-1] for answer in _answers(signals, row)}
    evidence, doubt = defaultdict[str, list[tuple[float, Item]]](list), defaultdict[str, float](float)
    for row in topic_of | answered:
        item, said, topic = candidates.item(row), read(row), topic_of.get(row, 0)
        person = item.author if item.kind is Kind.MESSAGE else item.subject if item.kind in NOTES else None
        if person is None or item.superseded_at or item.details.get("secondhand"):
            continue
        shows = 1 if item.category == "expertise" else 0.25 + max(said.advice, 0.6 * said.lasting)
        worth = topic * shows * (1 - needs_help(row)) + answered.get(row, 0) * (1 - said.small_talk)
        if (worth := worth * (1 - said.ignorance)) >= _LEAST:
            evidence[person].append((worth, item))
        doubt[person] = max(
            doubt[person], topic * max(said.ignorance, needs_help(row) * (row not in answered) * 0.7)
        )

    experts = []
    for person, found in evidence.items():
        found.sort(key=lambda each: -each[0])
        score = sum(worth * _FADE**number for number, (worth, _) in enumerate(found)) * (1 - doubt[person])
        name, username = candidates.names.get(person, (None, None))
        if score >= _LEAST:
            experts.append(
                Expert(
                    person, name or username or person, tuple(item for _, item in found[:_EVIDENCE]), score
                )
            )
    # Nobody asks in order to be told of themselves.
    return sorted(experts, key=lambda each: (each.person == asker, -each.score))


def _answers(signals: Signals, row: int) -> list[int]:
    """The rows of other people's messages that reply to a question, or address its author soon after it."""
    candidates, timeline, question = signals.candidates, signals.timeline, signals.candidates.item(row)
    place, name = timeline.places[row], fold(question.name or "").partition(" ")[0]
    after = slice(place + 1, place + 1 + _ANSWERED_WITHIN)
    following = timeline.rows[after][timeline.conversations[after] == timeline.conversations[place]].tolist()
    addresses = tuple(filter(None, (name, question.username and f"@{fold(question.username)}")))
    rows = np.flatnonzero(candidates.parent_ids == question.id).tolist()
    rows += (each for each in following if fold(candidates.item(each).text[:80]).startswith(addresses))
    return [each for each in rows if candidates.authors[each] != candidates.authors[row]]
