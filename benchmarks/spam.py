"""Who gets blocked: real chats replayed by their own clocks, and spam lines repeated with small changes.

python -m benchmarks.spam DATA_FOLDER [--cases] [--words-only]

The folder holds `gitter`, `ubuntu-irc` and `tg-spam`. `--cases` prints each blocked person's last messages,
to be read. `--words-only` skips the embedder, and so the check by meaning.
"""

import argparse
import asyncio
import random
import string
import tempfile
from collections import defaultdict, deque
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.data import identity, load_messages, read_rows
from benchmarks.timing import print_table
from memory_plugin import Memory, Settings
from memory_plugin.intake import indexing

CHATS = "gitter", "ubuntu-irc"
FLUSH_EVERY = 100
REPEATS = 5
PAUSES = 5, 60, 300  # seconds between a flooder's messages


def swap_letters(text, _, rng):
    at = rng.randrange(len(text) - 1)
    return text[:at] + text[at + 1] + text[at] + text[at + 2 :]


def drop_word(text, _, rng):
    words = text.split()
    del words[rng.randrange(len(words))]
    return " ".join(words)


CHANGES = {
    "none": lambda text, turn, rng: text,
    "punctuation": lambda text, turn, rng: text + "!" * turn,
    "letter case": lambda text, turn, rng: (text, text.upper(), text.lower(), text.title(), text)[turn],
    "an emoji": lambda text, turn, rng: f"{text} {'🔥💰🚀✅🎁'[turn]}",
    "a counter after": lambda text, turn, rng: f"{text} {turn}",
    "a counter before": lambda text, turn, rng: f"{turn}. {text}",
    "a random tag": lambda text, turn, rng: f"{text} {''.join(rng.choices(string.ascii_lowercase, k=4))}",
    "two letters swapped": swap_letters,
    "a word dropped": drop_word,
}


async def replay(memory, folder, options):
    """The number of messages, of those counted as spam, and each block's last messages."""
    messages = load_messages(folder)
    latest, blocks, blocked = defaultdict(lambda: deque(maxlen=6)), [], set()
    for number, message in enumerate(messages, 1):
        who = identity(message.chat, message.author)
        receipt = await memory.record(who, message.text, message_id=message.id, sent_at=message.time)
        latest[who].append(message)
        if not receipt.is_blocked:
            blocked.discard(who)
        elif who not in blocked:
            blocked.add(who)
            blocks.append(list(latest[who]))
        if not options.words_only and (number % FLUSH_EVERY == 0 or number == len(messages)):
            await indexing.catch_up(memory.store)
    statuses = [await memory.spam.status(who.person, who.chat) for who in latest]
    return len(messages), sum(status.total_spam_count for status in statuses), blocks


async def flood(memory, lines, change, pause):
    """How many of the lines get their sender blocked by the fifth message, with no wait for the embedder."""
    rng, start = random.Random(0), datetime.now(UTC)
    people = [identity(f"{change} {pause}", str(number)) for number in range(len(lines))]
    for turn in range(REPEATS):
        sent_at = start + timedelta(seconds=turn * pause)
        texts = [CHANGES[change](line, turn, rng) for line in lines]
        receipts = await asyncio.gather(
            *(memory.record(who, text, sent_at=sent_at) for who, text in zip(people, texts, strict=True))
        )
    return sum(receipt.is_blocked for receipt in receipts)


async def main(options):
    chats, floods = [], []
    lines = [row["text"] for row in read_rows(options.data / "tg-spam" / "lines.jsonl.gz") if row["spam"]]
    with tempfile.TemporaryDirectory() as folder:
        async with Memory(Settings(data_dir=Path(folder)), background=False) as memory:
            for name in CHATS:
                total, spam, blocks = await replay(memory, options.data / name, options)
                chats.append((name, f"{total:,}", spam, len(blocks)))
                for case in blocks if options.cases else ():
                    print(f"\n{name}, {case[0].author}")
                    print(*(f"  {each.time:%F %T} {each.text[:140]!r}" for each in case), sep="\n")
            for change in CHANGES:
                counts = [await flood(memory, lines, change, pause) for pause in PAUSES]
                floods.append((change, *(f"{count} of {len(lines)}" for count in counts)))
    print_table(("Chat log", "Messages", "Counted as spam", "Blocks"), chats)
    print()
    print_table(("Change to each repeat", *(f"Blocked, {pause} s apart" for pause in PAUSES)), floods)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", action="store_true")
    parser.add_argument("--words-only", action="store_true")
    asyncio.run(main(parser.parse_args()))
