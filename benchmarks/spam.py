"""Who gets blocked: real chats replayed by their own clocks, and spam lines repeated with small changes.

python -m benchmarks.spam DATA_FOLDER [--cases]

The folder holds `gitter`, `ubuntu-irc` and `tg-spam`. `--cases` prints each blocked person's last messages,
to be read. All of it is checked by characters. The check by meaning needs the embedder, so it gets a sample:
the people who repeat themselves most, and the floods that the characters missed.
"""

import argparse
import asyncio
import random
import string
import tempfile
import time
from collections import Counter, defaultdict, deque
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from itertools import batched
from pathlib import Path

from benchmarks.data import identity, load_messages, read_rows
from benchmarks.timing import print_table
from memory_plugin import Memory, Settings

CHATS = "gitter", "ubuntu-irc"
SAMPLED_PEOPLE, SAMPLED_FLOODS = 150, 60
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


@asynccontextmanager
async def fresh_memory(clock=time.time):
    with tempfile.TemporaryDirectory() as folder:
        async with Memory(Settings(data_dir=Path(folder)), background=False, clock=clock) as memory:
            yield memory


def most_repetitive(messages):
    """The messages around the repeats of the people who most often send the same text again within an hour."""
    latest, counts, near = defaultdict(lambda: deque(maxlen=6)), Counter(), set()
    for message in messages:
        theirs = latest[message.chat, message.author]
        recent = [old for old in theirs if message.time - old.time < timedelta(hours=1)]
        if len(message.text) > 30 and any(old.text == message.text for old in recent):
            counts[message.chat, message.author] += 1
            near |= {(each.chat, each.id) for each in (*recent, message)}
        theirs.append(message)
    people = dict(counts.most_common(SAMPLED_PEOPLE))
    return [each for each in messages if (each.chat, each.author) in people and (each.chat, each.id) in near]


async def replay(messages, *, by_meaning):
    """The number of messages that were counted as spam, and each block's last messages."""
    latest, blocks, blocked = defaultdict(lambda: deque(maxlen=6)), [], set()
    now = 0.0
    async with fresh_memory(lambda: now) as memory:
        for batch in batched(messages, 1 if by_meaning else 500, strict=False):
            now = batch[-1].time.timestamp()
            people = [identity(each.chat, each.author) for each in batch]
            receipts = await asyncio.gather(
                *(
                    memory.record(who, each.text, sent_at=each.time)
                    for who, each in zip(people, batch, strict=True)
                )
            )
            if by_meaning:
                await memory.flush()
                receipts = [await memory.spam.status(who.person, who.chat) for who in people]
            for who, message, receipt in zip(people, batch, receipts, strict=True):
                latest[who].append(message)
                if not receipt.is_blocked:
                    blocked.discard(who)
                elif who not in blocked:
                    blocked.add(who)
                    blocks.append(list(latest[who]))
        statuses = [await memory.spam.status(who.person, who.chat) for who in latest]
    return sum(status.total_spam_count for status in statuses), blocks


async def missed(floods, pause, *, by_meaning):
    """The floods whose sender is not blocked by the last message."""
    start = datetime.now(UTC)
    people = [identity("floods", str(number)) for number in range(len(floods))]
    async with fresh_memory() as memory:
        for turn in range(REPEATS):
            sent_at = start + timedelta(seconds=turn * pause)
            await asyncio.gather(
                *(
                    memory.record(who, texts[turn], sent_at=sent_at)
                    for who, texts in zip(people, floods, strict=True)
                )
            )
            if by_meaning:
                await memory.flush()
        blocked = {block.person for block in await memory.spam.blocked()}
    return [texts for who, texts in zip(people, floods, strict=True) if who.person not in blocked]


async def main(options):
    logs = {name: load_messages(options.data / name) for name in CHATS}
    runs = [(name, messages, False) for name, messages in logs.items()]
    runs += [
        (f"{name}, sample, by meaning too", most_repetitive(messages), True)
        for name, messages in logs.items()
    ]
    rows = []
    for name, messages, by_meaning in runs:
        spam, blocks = await replay(messages, by_meaning=by_meaning)
        rows.append((name, f"{len(messages):,}", spam, len(blocks)))
        for case in blocks if options.cases else ():
            print(f"\n{name}, {case[0].author}")
            print(*(f"  {each.time:%F %T} {each.text[:140]!r}" for each in case), sep="\n")
    print_table(("Chat log", "Messages", "Counted as spam", "Blocks"), rows)

    rng, rows = random.Random(0), []
    lines = [row["text"] for row in read_rows(options.data / "tg-spam" / "lines.jsonl.gz") if row["spam"]]
    floods = [
        [change(line, turn, rng) for turn in range(REPEATS)] for change in CHANGES.values() for line in lines
    ]
    for pause in PAUSES:
        left = await missed(floods, pause, by_meaning=False)
        sample = rng.sample(left, min(len(left), SAMPLED_FLOODS))
        caught = len(sample) - len(await missed(sample, pause, by_meaning=True))
        rows.append((pause, f"{1 - len(left) / len(floods):.1%}", f"{caught} of {len(sample)}"))
    print()
    print_table(("Seconds apart", "Blocked by characters", "Of the rest, by meaning"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", action="store_true")
    asyncio.run(main(parser.parse_args()))
