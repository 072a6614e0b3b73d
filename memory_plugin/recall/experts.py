"""Who has shown that they know a topic: by explaining it, by answering questions on it, or by their trade."""

from collections import defaultdict

import numpy as np

from memory_plugin.index.intents import Classifier, Intents
from memory_plugin.language.dates import ASKS
from memory_plugin.model.items import BOT, NOTES, Item, Kind
from memory_plugin.recall.ranking import Ranking
from memory_plugin.recall.results import Expert

_MAX_MESSAGES, _EVIDENCE = 100, 3
_LEAST = 0.12  # of evidence that is worth showing
_FADE = 0.6  # each further piece of one person's evidence counts this much of the one before


def rank_experts(ranking: Ranking, classifier: Classifier | None, asker: str | None) -> list[Expert]:
    signals = ranking.signals
    candidates, timeline = signals.candidates, signals.timeline
    on_topic = np.minimum(np.maximum(signals.coverage, (signals.cosines - 0.15) * 2.5), 1) * ranking.evident
    places = np.argsort(-on_topic, kind="stable")[: min(np.count_nonzero(on_topic), _MAX_MESSAGES)]
    topic_of = dict(zip(timeline.rows[places].tolist(), on_topic[places].tolist(), strict=True))
    replies = np.flatnonzero(np.isin(candidates.parent_ids, candidates.ids[list(topic_of)]))
    rows = np.array(list({*topic_of, *replies[-_MAX_MESSAGES:].tolist()}), np.intp)
    items = {row: candidates.item(row) for row in rows.tolist()}
    read = {
        row: classifier.read(item.text, vector) if classifier else Intents()
        for (row, item), vector in zip(items.items(), candidates.vectors(rows), strict=True)
    }
    needs_help = {
        row: max(each.asks, each.ignorance, 0.8 * (candidates.traits[row] & ASKS))
        for row, each in read.items()
    }

    evidence: dict[str, list[tuple[float, Item]]] = defaultdict(list)
    doubt: dict[str, float] = defaultdict(float)
    for row, item in items.items():
        person = item.author if item.kind is Kind.MESSAGE else item.subject if item.kind in NOTES else None
        if person is None or person == BOT or item.superseded_at or item.details.get("secondhand"):
            continue
        intents, topic = read[row], topic_of.get(row, 0)
        shows = 1 if item.category == "expertise" else 0.25 + max(intents.advice, 0.6 * intents.lasting)
        worth = topic * shows * (1 - needs_help[row])
        if (parent := candidates.row_of(item.parent_id)) in topic_of and items[parent].author != person:
            worth += (
                topic_of[parent]
                * (0.3 + needs_help[parent])
                * (1 - max(intents.ignorance, intents.small_talk))
            )
        doubt[person] = max(doubt[person], topic * max(intents.ignorance, needs_help[row] / 3))
        if (worth := worth * (1 - intents.ignorance)) >= _LEAST:
            evidence[person].append((worth, item))

    experts = []
    for person, found in evidence.items():
        found.sort(key=lambda each: -each[0])
        score = sum(worth * _FADE**number for number, (worth, _) in enumerate(found)) * (1 - doubt[person])
        name, username = candidates.names.get(person, (None, None))
        experts.append(
            Expert(person, name or username or person, tuple(item for _, item in found[:_EVIDENCE]), score)
        )
    # Nobody asks in order to be told of themselves.
    return sorted(
        (each for each in experts if each.score >= _LEAST),
        key=lambda each: (each.person == asker, -each.score),
    )
