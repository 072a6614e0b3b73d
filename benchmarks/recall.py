"""Recall through `Memory.search` and `Memory.context`, with no language model.

python -m benchmarks.recall DATA_FOLDER [SET ...]
"""

import asyncio
import sys
from pathlib import Path
from statistics import fmean

from benchmarks.data import load_chats
from benchmarks.questions import LABELLED, ask_in_turn, evidence_recall, fresh_memory
from benchmarks.timing import print_table


async def measure(folder: Path) -> list[tuple[object, ...]]:
    results: dict[str, list[tuple[float, bool]]] = {}
    async with fresh_memory() as memory:
        async for question, asker, held_out in ask_in_turn(memory, load_chats(folder)):
            hits = await memory.search(asker, question.text)
            context = await memory.context(asker, question.text)
            shown = (item.message_ids for item in context.items)
            scores = {
                "evidence recall@10": evidence_recall(question, (hit.message_ids for hit in hits)),
                "evidence in the default context": evidence_recall(question, shown, k=1000),
            }
            if question.strings:
                text = context.formatted.casefold()
                scores["all strings in the default context"] = all(
                    s.casefold() in text for s in question.strings
                )
            for name, score in scores.items():
                results.setdefault(name, []).append((score, held_out))
    return [
        (
            folder.name,
            name,
            len(scores),
            fmean(score for score, _ in scores),
            fmean([score for score, held_out in scores if held_out] or [float("nan")]),
        )
        for name, scores in results.items()
    ]


async def main(data: Path, sets: list[str]) -> None:
    rows = [row for name in sets or LABELLED for row in await measure(data / name)]
    print_table(("Set", "Measure", "Questions", "All chats", "Held-out chats"), rows)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
