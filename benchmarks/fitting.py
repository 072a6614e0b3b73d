"""Fits the ranker's weights on every second chat, and prints them for `memory_plugin/recall/weights.py`.

    python -m benchmarks.fitting DATA_FOLDER

The model is a softmax over a chat's messages. Besides the labelled questions it sees the same questions with
no vector, and look-ups of a rare word or two in real chats of three languages.
"""

import asyncio
import copy
import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.data import Chat, Message, Question, load_chats
from benchmarks.questions import LABELLED, ask_in_turn, evidence_recall, fresh_memory
from benchmarks.timing import print_table
from memory_plugin.language.terms import terms_of
from memory_plugin.recall.query import Query
from memory_plugin.recall.ranking import Ranking
from memory_plugin.recall.signals import Signals
from memory_plugin.recall.weights import FITTED, WEIGHTS

LOOK_UPS, SHORT = "look-ups", "look-ups in short chats"
# The synthetic set and the made-up look-ups count for less.
IMPORTANCE = {"locomo": 1, "friendsqa": 1, "gatemem": 0.3, LOOK_UPS: 0.3, SHORT: 0.5}
WITHOUT_VECTORS = 0.2
RIDGE = 1.0


@dataclass(frozen=True)
class Case:
    """A question, with all that the ranker knows when it is asked."""

    source: str
    question: Question
    signals: Signals
    held_out: bool

    def recall(self, rows: Sequence[int]) -> float:
        return evidence_recall(self.question, ([self.signals.pool.message_id(row)] for row in rows[:10]))

    def recall_with(self, weights: dict[str, float]) -> float:
        hits = Ranking(self.signals, weights).hits()
        return evidence_recall(
            self.question, (hit.message_ids for hit, _ in zip(hits, range(10), strict=False))
        )

    def with_vector(self, vector: np.ndarray | None) -> Case:
        pool, old = copy.copy(self.signals.pool), self.signals
        pool.query_vector = vector
        return replace(self, signals=Signals(pool, old.line, old.query, old.unrelated))


async def collect(data: Path, *, look_ups: bool = True) -> list[Case]:
    sets = {name: load_chats(data / name) for name in LABELLED}
    if look_ups:
        rooms = [chat for chat in load_chats(data / "gitter") if len(chat.messages) > 200]
        sets[LOOK_UPS] = [with_look_ups(room.name, room.messages[:900], 60) for room in rooms]
        sets[SHORT] = [
            with_look_ups(f"{room.name}/{start}", room.messages[start : start + 12], 4)
            for room in rooms
            for start in range(0, 192, 12)
        ]
    cases = []
    for source, chats in sets.items():
        async with fresh_memory() as memory:
            async for question, asker, held_out in ask_in_turn(memory, chats):
                pool = await memory.store.retriever.retrieve(memory.reader(asker), question.text)
                signals = await memory.recall.signals(pool, Query.read(question.text, asker.person, pool.now))
                cases.append(Case(source, question, signals, held_out))
    return cases


def with_look_ups(name: str, messages: list[Message], count: int) -> Chat:
    """A chat with queries of one or two words that only one of its messages holds."""
    chance = random.Random(0)
    holders = Counter(term for message in messages for term in terms_of(message.text))
    questions = []
    for message in chance.sample(messages, len(messages)):
        words = (word for word in message.text.split() if word.isalpha() and len(word) > 4)
        if rare := [word for word in words if {holders[term] for term in terms_of(word)} - {0} == {1}]:
            text = " ".join(chance.sample(rare, min(len(rare), chance.randint(1, 2))))
            questions.append(Question(name, text, (message.id,), LOOK_UPS))
    return Chat(name, [replace(message, chat=name) for message in messages], questions[:count])


def examples(cases: list[Case]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each case's signals, and how much each message counts as its answer."""
    for case in cases:
        pool, line = case.signals.pool, case.signals.line
        wanted = np.array([pool.message_id(row) in case.question.evidence for row in line.rows.tolist()])
        target = wanted * IMPORTANCE[case.source] / len(case.question.evidence)
        for each, share in ((case, 1), (case.with_vector(None), WITHOUT_VECTORS)):
            absent = np.zeros(line.size)
            values = [each.signals.values.get(name, absent) for name in FITTED]
            yield np.array(values, np.float32), (target * share).astype(np.float32)


def fit(data: list[tuple[np.ndarray, np.ndarray]], steps: int = 12) -> dict[str, float]:
    """Newton's method, with steps kept short while the weights are far from home."""
    weights = np.zeros(len(FITTED), np.float32)
    for _ in range(steps):
        slope, curve = -RIDGE * weights, RIDGE * np.eye(len(weights))
        for values, target in data:
            scores = weights @ values
            chances = np.exp(scores - scores.max())
            chances /= chances.sum()
            centred = values - (values @ chances)[:, None]
            slope = slope + centred @ target
            curve += target.sum() * (centred * chances) @ centred.T
        step = np.linalg.solve(curve, slope)
        weights += step / max(np.abs(step).max(), 1)
    return {name: round(float(weight), 2) for name, weight in zip(FITTED, weights, strict=True)}


def report(cases: list[Case], weights: dict[str, float]) -> None:
    def mean(source: str, held_out: bool) -> str:
        chosen = (case for case in cases if (case.source, case.held_out) == (source, held_out))
        return f"{fmean(case.recall_with(weights) for case in chosen):.3f}"

    rows = [(name, mean(name, False), mean(name, True)) for name in IMPORTANCE]
    print_table(("Recall@10", "Fitted chats", "Held-out chats"), rows)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    collected = asyncio.run(collect(Path(sys.argv[1])))
    fitted = fit(list(examples([case for case in collected if not case.held_out])))
    print("FITTED = {", *(f'    "{name}": {weight},' for name, weight in fitted.items()), "}", sep="\n")
    report(collected, WEIGHTS | fitted)
