"""Precision of `who_knows` in a support channel, whose reply links say who answered whom.

    python -m benchmarks.experts DATA_FOLDER [--cache FILE]

Each chat is the labelled end of one day of ubuntu-irc. A topic is a word in a question that three or more people
answered. A person is right if they replied in such a thread, and opened none themselves.
It runs with the links hidden from the memory, which is the fair test, and with them given, as on Telegram.
"""

import asyncio
from collections import defaultdict
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from statistics import fmean

from benchmarks.data import Chat, Message, Question, identity, load_messages
from benchmarks.fitting import parser
from benchmarks.questions import ask_in_turn
from benchmarks.timing import print_table
from benchmarks.vector_cache import cached_vectors

DAYS = 8
TOPICS = (
    "grub wireless wifi nvidia driver partition kernel sound firefox java flash wine ssh samba mount usb upgrade "
    "xorg compiz password printer network gnome kde windows apache video boot package"
)


def labelled(day: str, messages: list[Message]) -> Chat:
    """A question's evidence is the people who answered on its topic, anywhere in the thread."""
    first = next(number for number, message in enumerate(messages) if message.reply_to)
    messages = messages[first:]
    openings: dict[str, Message] = {}
    helpers, askers = defaultdict(set), defaultdict(set)
    for message in messages:
        opening = openings[message.id] = openings.get(message.reply_to, message)
        for topic in TOPICS.split():
            if topic in opening.text.lower():
                (askers if message.author == opening.author else helpers)[topic].add(message.author)
    right = {topic: people - askers[topic] for topic, people in helpers.items()}
    questions = [
        Question(day, topic, tuple(people), "who") for topic, people in right.items() if len(people) >= 3
    ]
    return Chat(day, [replace(message, chat=day) for message in messages], questions)


async def measure(chats: list[Chat]) -> dict[str, list[tuple[float, float]]]:
    results = defaultdict(list)
    async for memory, question, asker, _ in ask_in_turn(chats):
        right = {identity(question.chat, name).person for name in question.evidence}
        experts = [expert.person for expert in await memory.who_knows(asker, question.text)]
        authors = list(
            dict.fromkeys(hit.item.author for hit in await memory.search(asker, question.text, limit=30))
        )
        for method, people in (("who_knows", experts), ("The authors of the best hits", authors)):
            marks = [person in right for person in people[:3]] or [False]
            results[method].append((marks[0], fmean(marks)))
    return results


async def main(data: Path) -> None:
    by_day = groupby(load_messages(data / "ubuntu-irc"), lambda message: message.id.partition(":")[0])
    chats = [labelled(day, list(messages)) for day, messages in by_day]
    chats = [chat for chat in chats if len(chat.questions) >= 3][:DAYS]
    unlinked = [
        replace(chat, messages=[replace(each, reply_to=None) for each in chat.messages]) for chat in chats
    ]
    rows = [
        (method, links, len(scores), *(f"{fmean(each):.2f}" for each in zip(*scores, strict=True)))
        for links, given in (("hidden", unlinked), ("given", chats))
        for method, scores in (await measure(given)).items()
    ]
    print_table(("Method", "Reply links", "Topics", "Precision@1", "Precision@3"), rows)


if __name__ == "__main__":
    arguments = parser(__doc__).parse_args()
    with cached_vectors(arguments.cache):
        asyncio.run(main(arguments.data))
