"""What each signal is worth, and how simpler scorers compare, on the chats that the fit has not seen.

    python -m benchmarks.ablation DATA_FOLDER [--cache FILE]

A signal is taken out by setting it to zero; the ranker is not fitted again.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from benchmarks.fitting import Case, collect, parser
from benchmarks.questions import evidence_recall
from benchmarks.timing import print_table
from benchmarks.vector_cache import cached_vectors
from memory_plugin.recall.ranking import fitted_weights

SETS = ("locomo", "friendsqa", "prefeval", "xquad")
# A signal is in a group if its name has one of these in it.
GROUPS = {
    "people named in the query": ("named",),
    "neighbours": ("nearby", "previous", "next", "follows", "answer"),
    "the conversation": ("conversation", "opening"),
    "dates": ("date", "when"),
    "lasting statements": ("lasting",),
}
FUSION_OFFSET = 60


def recalls(case: Case) -> Iterator[tuple[str, float]]:
    signals, weights = case.signals(), fitted_weights()
    yield "**Default**", case.recall(signals, weights)
    yield "without the network", case.recall(signals, weights._replace(output=weights.output * 0))
    yield "without an embedder", case.recall(case.signals(with_vector=False), weights)
    every = signals.values
    for group, parts in GROUPS.items():
        signals.values = {
            name: each & False if each.dtype == bool else each * 0 for name, each in every.items()
        }
        signals.values |= {
            name: each for name, each in every.items() if not any(part in name for part in parts)
        }
        yield f"without {group}", case.recall(signals, weights)

    cosines = case.candidates.cosines(case.candidates.query.vector)[signals.timeline.rows]
    fused = sum(
        (each > 0) / (FUSION_OFFSET + np.argsort(np.argsort(-each))) for each in (cosines, signals.words)
    )
    for name, scores in (
        ("Cosine alone", cosines),
        ("BM25 alone", signals.words),
        ("Rank fusion of the two", fused),
    ):
        best = map(case.candidates.item, signals.timeline.rows[np.argsort(-scores)[:10]].tolist())
        yield name, evidence_recall(case.question, (item.message_ids for item in best))


def report(cases: list[Case]) -> None:
    results = defaultdict(lambda: defaultdict(list))
    for case in cases:
        for method, recall in recalls(case) if case.held_out and case.source in SETS else ():
            results[method][case.source].append(recall)
    rows = ((method, *(f"{fmean(each[name]):.3f}" for name in SETS)) for method, each in results.items())
    print_table(("Evidence recall@10", *SETS), rows)


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    with cached_vectors(arguments.cache):
        report(asyncio.run(collect(arguments.data, look_ups=False)))
