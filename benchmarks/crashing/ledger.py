"""What a bot sent and was promised, in a file that outlives it. Message n holds the word `mark(n)`."""

import re
from collections import defaultdict

from memory_plugin import PlatformIdentity

MARK = re.compile(r"zq(\d+)x")
MESSAGES_EACH = 8


def mark(number):
    return f"zq{number}x"


def marks_in(text):
    return {int(number) for number in MARK.findall(text)}


def author_of(number):
    """Three messages in four go to one group, which soon needs Chroma."""
    chat = "large" if number % 4 else f"small{number // 4 % 5}"
    return PlatformIdentity.in_group("telegram", str(number // MESSAGES_EACH), chat, "Ann")


class Ledger:
    """Its events are sent, acknowledged, erasing and erased."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def note(self, event, *numbers):
        with self.path.open("a") as file:
            file.write("".join(f"{event} {number}\n" for number in numbers))

    def read(self):
        events = defaultdict(set)
        for line in self.path.read_text().split("\n")[:-1]:
            event, number = line.split()
            events[event].add(int(number))
        return events
