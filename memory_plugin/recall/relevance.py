"""Scores only order items. This decides which of them bear on the query at all, and that may be none."""

import math

import numpy as np

from memory_plugin.recall.signals import Signals
from memory_plugin.recall.timeline import Mask

_WEAK_SIMILARITY = 0.15
_CHANCE_GROWTH, _MOST_BY_CHANCE = (
    0.02,
    0.3,
)  # the more items there are, the closer the nearest comes by chance
_RIVALS, _CLEAR_LEAD = 8, 0.08
_ENOUGH_COVERAGE = 0.2
_RARE = 0.005  # the share of a chat's items that may hold a word which is evidence by itself


def evident(signals: Signals) -> Mask:
    """The places with evidence of their own."""
    matches, similarity = signals.matches, signals.similarity
    enough = min(_WEAK_SIMILARITY + _CHANCE_GROWTH * math.log(matches.total + 1), _MOST_BY_CHANCE)
    if len(similarity) > _RIVALS:
        rival = np.partition(similarity, -_RIVALS)[-_RIVALS]
        enough = min(enough, max(rival + _CLEAR_LEAD, _WEAK_SIMILARITY + 0.05))
    found: Mask = (similarity >= enough) | (signals.coverage >= _ENOUGH_COVERAGE)
    found |= matches.holds[matches.holders <= max(matches.total * _RARE, 2)].any(axis=0)
    if "date" in signals.values:
        found |= signals.values["date"] > 0.9
    if np.count_nonzero(~matches.is_name) <= 1:  # "what did Ann say?"
        for theirs in (*matches.speakers, *matches.holds[matches.is_name]):
            found |= theirs
    return found
