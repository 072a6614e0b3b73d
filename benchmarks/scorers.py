"""Published ways to score, and to improve a query, that the default path does not use."""

from functools import cache

import numpy as np

from memory_plugin.language.dates import DAY
from memory_plugin.providers.vectors import normalised
from memory_plugin.recall.composite import composite
from memory_plugin.recall.ranking import Ranking
from memory_plugin.recall.signals import Signals

FUSION_OFFSET = 60
HALF_LIFE = 30 * DAY
TRACE_WIDTH, MAX_TOPICS, MARGIN = 4096, 30, 0.05


def rank_fusion(signals: Signals) -> np.ndarray:
    def reciprocal(scores: np.ndarray) -> np.ndarray:
        return (scores > 0) / (FUSION_OFFSET + 1 + np.argsort(np.argsort(-scores)))

    return reciprocal(signals.similarity) + reciprocal(signals.words)


def rank_fusion_with_decay(signals: Signals) -> np.ndarray:
    """An old message keeps at least 70% of its score."""
    ages = signals.line.times.max() - signals.line.times
    return rank_fusion(signals) * (0.7 + 0.3 * 0.5 ** (ages / HALF_LIFE))


def composite_score(signals: Signals) -> np.ndarray:
    """Over the whole chat, where the HTTP API applies it to the newest 64 items."""
    return sum(composite(signals.pool, signals.line.rows).values())


def second_pass(signals: Signals) -> np.ndarray:
    """Rocchio's feedback: the query moves towards its three best hits."""
    pool = signals.pool
    best = [hit.item.id for hit, _ in zip(Ranking(signals).hits(), range(3), strict=False)]
    rows = signals.line.rows[np.isin(pool.ids[signals.line.rows], best) & signals.compared]
    return _moved(signals, pool.direction(rows)) if len(rows) else pool.query_vector


def holographic_clean_up(signals: Signals) -> np.ndarray:
    """Each person and topic is bound to a random key in one trace (Plate, 1995).

    Unbinding the query gives a noisy key. If one known key wins by a margin, the query moves towards its
    owner. With no language model there are no learnt topics, so the longest conversations stand in for them.
    """
    pool, line = signals.pool, signals.line
    authors = pool.authors[line.rows]
    groups = [authors == author for author in np.unique(authors)]
    groups += [
        line.conversations == each for each in np.argsort(-np.bincount(line.conversations))[:MAX_TOPICS]
    ]
    known = np.array(
        [pool.direction(rows) for group in groups if len(rows := line.rows[group & signals.compared])]
    )
    keys = _keys(len(known))
    trace = (keys * np.fft.rfft(known, TRACE_WIDTH)).sum(axis=0)
    noisy_key = np.fft.irfft(trace * np.fft.rfft(pool.query_vector, TRACE_WIDTH).conj())
    likeness = np.fft.irfft(keys) @ noisy_key
    second, first = np.argsort(likeness)[-2:]
    return _moved(signals, known[first]) if likeness[first] - likeness[second] > MARGIN else pool.query_vector


@cache
def _keys(count: int) -> np.ndarray:
    """The spectra of unitary vectors, for which unbinding is exact."""
    return np.exp(2j * np.pi * np.random.default_rng(0).random((count, TRACE_WIDTH // 2 + 1)))


def _moved(signals: Signals, towards: np.ndarray) -> np.ndarray:
    return normalised(signals.pool.query_vector + towards / 2)
