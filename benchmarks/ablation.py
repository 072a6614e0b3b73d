"""What each signal is worth, and how published scorers compare, on the chats that the fit has not seen.

    python -m benchmarks.ablation DATA_FOLDER

A signal is taken out by setting its weights to zero; the others are not fitted again.
"""

import asyncio
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks import scorers
from benchmarks.fitting import Case, collect
from benchmarks.questions import LABELLED
from benchmarks.timing import print_table
from memory_plugin.recall.signals import Signals
from memory_plugin.recall.weights import WEIGHTS

GROUPS = {
    "people named in the query": "named_speaker named_in_text named_nearby named_in_sitting own",
    "neighbours' words and meaning": "words_nearby topic_words_nearby next_meaning follows_match",
    "question and answer": "question answer",
    "the conversation": "sitting_words sitting_meaning opens_sitting",
    "dates": "date date_and_tells_when tells_when",
    "recency": "recent latest",
    "length and numbers": "length number",
    "phrases": "phrase all_words",
}


def ours(without: str = "") -> Callable[[Case], float]:
    weights = WEIGHTS | dict.fromkeys(without.split(), 0)
    return lambda case: case.recall_with(weights)


def ours_with(new_vector: Callable[[Signals], np.ndarray]) -> Callable[[Case], float]:
    return lambda case: case.with_vector(new_vector(case.signals)).recall_with(WEIGHTS)


def by(score: Callable[[Signals], np.ndarray]) -> Callable[[Case], float]:
    return lambda case: case.recall(case.signals.line.rows[np.argsort(-score(case.signals))].tolist())


METHODS = {
    "**Default**": ours(),
    **{f"without {name}": ours(signals) for name, signals in GROUPS.items()},
    "without an embedder": lambda case: case.with_vector(None).recall_with(WEIGHTS),
    "with a second pass from the best hits": ours_with(scorers.second_pass),
    "with holographic clean-up of the query": ours_with(scorers.holographic_clean_up),
    "Meaning alone": by(lambda signals: signals.similarity),
    "Words alone (BM25)": by(lambda signals: signals.words),
    "Reciprocal rank fusion": by(scorers.rank_fusion),
    "Reciprocal rank fusion with time decay": by(scorers.rank_fusion_with_decay),
    "Cosine, Frequent Directions and recency": by(scorers.composite_score),
}


def main(data: Path) -> None:
    cases = [case for case in asyncio.run(collect(data, look_ups=False)) if case.held_out]
    sets = [[case for case in cases if case.source == name] for name in LABELLED]
    rows = ((name, *(f"{fmean(map(recall, each)):.3f}" for each in sets)) for name, recall in METHODS.items())
    print_table(("Evidence recall@10", *LABELLED), rows)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
