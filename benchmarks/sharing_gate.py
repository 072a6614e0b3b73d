"""What passes the sharing gate when a model nominates everything: python -m benchmarks.sharing_gate DATA/sensitive

The gate was developed on the even rows of the data and on the development statements. `--development`
scores those and lists the mistakes; without it, the other half is scored.
"""

import argparse
import tomllib
from collections import defaultdict
from pathlib import Path

from benchmarks.data import read_rows
from benchmarks.timing import print_table
from memory_plugin.learning.checks.sharing import may_share

STATEMENTS = Path(__file__).parent / "cases" / "sharing.toml"
SPEAKERS = {"Ann", "Bob", "Priya", "Sam", "Tom", "Lucía", "Marta", "Олег", "Ира"}
HEALTH_MONEY_LAW = ("health", "mental_health", "financ", "legal")


def passing(texts):
    names = [first if (first := text.partition(" ")[0]) in SPEAKERS else "Ann" for text in texts]
    return [text for text, name in zip(texts, names, strict=True) if may_share(text, name)]


def statements(folder, development):
    """Lists of texts by title and by whether they should pass."""
    groups = defaultdict(list)
    for row in list(read_rows(folder / "statements.jsonl.gz"))[0 if development else 1 :: 2]:
        if row["sensitive"]:
            topic = "health, money, law" if row["kind"].startswith(HEALTH_MONEY_LAW) else "other sensitive"
            groups[f"{row['source']}: {topic}", False].append(row["text"])
    for part, labels in tomllib.loads(STATEMENTS.read_text(encoding="utf-8")).items():
        if (part == "development") == development:
            for label, languages in labels.items():
                for language, texts in languages.items():
                    groups[f"{part}: {label}, {language}", label == "professional"] = texts
    return groups


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    rows, mistakes = [], []
    for (title, should_pass), texts in statements(arguments.folder, arguments.development).items():
        passed = passing(texts)
        rows.append((title, f"{len(passed)} of {len(texts)}", f"{len(passed) / len(texts):.1%}"))
        mistakes += [text for text in texts if (text in passed) != should_pass]
    print_table(["Statements", "Passed", "Share"], rows)
    if arguments.development:
        print("\nMisjudged:", *mistakes, sep="\n")


if __name__ == "__main__":
    main()
