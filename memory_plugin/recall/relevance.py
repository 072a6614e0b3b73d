"""Scores only order items. This decides which of them bear on the query at all, and that may be none."""

import math

import numpy as np

from memory_plugin.recall.signals import Signals
from memory_plugin.recall.timeline import Mask

_FAINT_SIMILARITY, _WEAK_SIMILARITY, _FAIR_SIMILARITY = 0.11, 0.18, 0.28
_CHANCE_GROWTH = 0.023  # the more items there are, the closer the nearest comes by chance
_RIVALS, _CLEAR_LEAD = 8, 0.08
_ENOUGH_COVERAGE = 0.2
_RARE = 0.005  # the share of a chat's items that may hold a word which is evidence by itself


def evident(signals: Signals) -> Mask:
    """The places with evidence of their own."""
    matches, similarity = signals.matches, signals.similarity
    enough = min(_FAINT_SIMILARITY + _CHANCE_GROWTH * math.log(matches.total + 8), _FAIR_SIMILARITY)
    if len(similarity) > _RIVALS:
        rival = np.partition(similarity, -_RIVALS)[-_RIVALS]
        enough = min(enough, max(rival + _CLEAR_LEAD, _WEAK_SIMILARITY))
    found: Mask = (similarity >= enough) | (signals.coverage >= _ENOUGH_COVERAGE)
    found |= matches.holds[matches.holders <= max(matches.total * _RARE, 2)].any(axis=0)
    if "date" in signals.values:
        found |= signals.values["date"] > 0.9
    if np.count_nonzero(~matches.is_name) <= 1:  # "what did Ann say?"
        for theirs in (*matches.speakers, *matches.holds[matches.is_name]):
            found |= theirs
    return found
