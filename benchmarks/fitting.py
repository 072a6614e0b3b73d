"""Fits the ranker on every second chat of the labelled sets, and writes `memory_plugin/recall/weights.json`.

    python -m benchmarks.fitting DATA_FOLDER [--cache FILE]

The model is a softmax over a chat's messages. Besides the labelled questions it sees some of them with no
vector, and look-ups of a rare word or two in real chats of three languages.
"""

import argparse
import asyncio
import copy
import json
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.data import Chat, Message, Question, load_chats
from benchmarks.questions import LABELLED, ask_in_turn, evidence_recall, load_set
from benchmarks.timing import print_table
from benchmarks.vector_cache import cached_vectors
from memory_plugin.index.candidates import Candidates
from memory_plugin.language.terms import terms_of
from memory_plugin.recall import ranking
from memory_plugin.recall.ranking import CHOSEN, Ranking, Weights
from memory_plugin.recall.signals import Signals
from memory_plugin.recall.timeline import Timeline

LOOK_UPS, SHORT = "look-ups", "look-ups in short chats"
# Small sets count for more. The synthetic set and the made-up look-ups count for less.
IMPORTANCE = {"locomo": 1, "friendsqa": 1, "gatemem": 0.5, "prefeval": 1.5, "everyday": 3, "xquad": 0.5}
IMPORTANCE |= {LOOK_UPS: 0.5, SHORT: 0.7}
WITHOUT_VECTORS = 5  # one question in so many is also seen with no vector
RIVALS = 96  # the wrong messages that a question is fitted against: those that score best, and a sample
UNITS, NETWORKS, EPOCHS, DECAY = 10, 6, 50, 5e-4


@dataclass(frozen=True)
class Case:
    """A question, with all that the ranker knows when it is asked."""

    source: str
    question: Question
    candidates: Candidates
    speaker: str
    held_out: bool

    def signals(self, *, with_vector: bool = True) -> Signals:
        candidates = copy.copy(self.candidates)
        candidates.query = candidates.query if with_vector else replace(candidates.query, vector=None)
        signals = Signals(candidates, Timeline(candidates), self.speaker)
        signals.add_meaning()
        return signals

    def recall(self, signals: Signals, weights: Weights) -> float:
        hits = islice(Ranking(signals, weights=weights).hits(), 10)
        return evidence_recall(self.question, (hit.message_ids for hit in hits))


async def collect(data: Path, *, look_ups: bool = True) -> list[Case]:
    sets = {name: load_set(data, name) for name in LABELLED}
    if look_ups:
        rooms = [chat for chat in load_chats(data / "gitter") if len(chat.messages) > 200]
        sets[LOOK_UPS] = [with_look_ups(room.name, room.messages[:400], 60) for room in rooms]
        sets[SHORT] = [
            with_look_ups(f"{room.name}/{start}", room.messages[start : start + 12], 4)
            for room in rooms
            for start in range(0, 120, 12)
        ]
    cases = []
    for source, chats in sets.items():
        async for memory, question, asker, held_out in ask_in_turn(chats):
            candidates = await memory.store.retriever.retrieve(memory.reader(asker), question.text)
            await candidates.query.embedded()
            cases.append(Case(source, question, candidates, asker.person, held_out))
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


def examples(cases: list[Case]) -> Iterator[tuple[dict[str, np.ndarray], np.ndarray]]:
    """Each case's signals, and how much each message counts as its answer."""
    for number, case in enumerate(cases):
        if case.question.asker is None and number % 2:  # in real chats, those who ask have also spoken
            case = replace(case, speaker=case.candidates.item(number % len(case.candidates)).author)
        for with_vector in (True, False)[: 1 + (number % WITHOUT_VECTORS == 0)]:
            signals = case.signals(with_vector=with_vector)
            ids = (case.candidates.item(row).message_ids[0] for row in signals.timeline.rows.tolist())
            wanted = np.array([each in case.question.evidence for each in ids])
            yield signals.values, wanted * IMPORTANCE[case.source] / len(case.question.evidence)


def fit(data: list[tuple[dict[str, np.ndarray], np.ndarray]]) -> dict[str, list]:
    """First the weighted sum. Then several small networks, on the messages that it finds hard, are averaged."""
    names = sorted({name for values, _ in data for name in values} - CHOSEN.keys())
    matrices = [
        np.array([values.get(name, target * 0) for name in names], np.float32).T for values, target in data
    ]
    chosen = [
        sum(weight * values.get(name, target * 0) for name, weight in CHOSEN.items())
        for values, target in data
    ]
    targets = [target for _, target in data]
    linear = fit_sum(matrices, chosen, targets)

    chance = np.random.default_rng(0)
    inputs = np.zeros((len(data), RIVALS, len(names)), np.float32)
    offsets, wanted = np.full(inputs.shape[:2], -99, np.float32), np.zeros(inputs.shape[:2], np.float32)
    for case, (matrix, offset, target) in enumerate(zip(matrices, chosen, targets, strict=True)):
        order = np.argsort(-(matrix @ linear + offset + 99 * (target > 0)))
        best, rest = order[: RIVALS - 16], order[RIVALS - 16 :]
        sample = chance.permutation(rest)[:16]
        rows = np.concatenate([best, sample])
        inputs[case, : len(rows)], wanted[case, : len(rows)] = matrix[rows], target[rows]
        stands_for = np.repeat([1, len(rest) / max(len(sample), 1)], [len(best), len(sample)])
        offsets[case, : len(rows)] = offset[rows] + np.log(stands_for)
    networks = [fit_network(inputs, offsets, wanted, linear, chance) for _ in range(NETWORKS)]
    sums, hidden, biases, output = zip(*networks, strict=True)
    fitted = np.mean(sums, axis=0), np.hstack(hidden).T, np.hstack(biases), np.hstack(output) / NETWORKS
    rounded = (each.astype(float).round(3).tolist() for each in fitted)
    return dict(zip(Weights._fields, (names, *rounded), strict=True))


def fit_sum(matrices: list[np.ndarray], offsets: list[np.ndarray], targets: list[np.ndarray]) -> np.ndarray:
    """Newton's method, with steps kept short while the weights are far from home."""
    weights = np.zeros(matrices[0].shape[1], np.float32)
    for _ in range(8):
        slope, curve = -weights, np.eye(len(weights))
        for matrix, offset, target in zip(matrices, offsets, targets, strict=True):
            chances = softmax(matrix @ weights + offset).astype(np.float32)
            centred = matrix - chances @ matrix
            slope = slope + target @ centred
            curve += target.sum() * (centred.T * chances) @ centred
        step = np.linalg.solve(curve, slope)
        weights += step / max(np.abs(step).max(), 1)
    return weights


def fit_network(inputs, offsets, wanted, linear, chance) -> list[np.ndarray]:
    """Adam, from the weighted sum and a network that adds almost nothing."""
    shapes = (len(linear), UNITS), UNITS, UNITS
    weights = [linear.copy(), *(chance.normal(0, 0.2, shape).astype(np.float32) for shape in shapes)]
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    batches = [each for _ in range(EPOCHS) for each in np.array_split(chance.permutation(len(inputs)), 40)]
    for step, batch in enumerate(batches, 1):
        sums, hidden, biases, output = weights
        values = inputs[batch].reshape(-1, len(linear))
        units = np.maximum(values @ hidden + biases, 0)
        chances = softmax((values @ sums + units @ output).reshape(len(batch), -1) + offsets[batch])
        errors = (chances * wanted[batch].sum(axis=1, keepdims=True) - wanted[batch]).ravel() / len(batch)
        by_unit = errors[:, None] * output * (units > 0)
        slopes = errors @ values + DECAY / 4 * sums, values.T @ by_unit + DECAY * hidden
        slopes += by_unit.sum(axis=0), errors @ units + DECAY * output
        for each, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            each -= 0.02 * (1 - step / len(batches)) * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
    return weights


def softmax(scores: np.ndarray) -> np.ndarray:
    chances = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return chances / chances.sum(axis=-1, keepdims=True)


def report(cases: list[Case], weights: Weights) -> None:
    def mean(source: str, held_out: bool) -> str:
        chosen = (case for case in cases if (case.source, case.held_out) == (source, held_out))
        return f"{fmean(case.recall(case.signals(), weights) for case in chosen):.3f}"

    rows = [(name, mean(name, False), mean(name, True)) for name in IMPORTANCE]
    print_table(("Recall@10", "Fitted chats", "Held-out chats"), rows)


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("data", type=Path)
    options.add_argument("--cache", type=Path, help="a file to keep vectors in, for the next run")
    return options


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    with cached_vectors(arguments.cache):
        collected = asyncio.run(collect(arguments.data))
    fitted = fit(list(examples([case for case in collected if not case.held_out])))
    lines = (
        f"{json.dumps(name)}: {json.dumps(values).replace('], [', '],\n[')}"
        for name, values in fitted.items()
    )
    Path(ranking.__file__).with_name("weights.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    report(collected, Weights.of(fitted))
