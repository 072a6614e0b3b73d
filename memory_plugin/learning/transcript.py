"""Items as a model sees them. Names and texts are JSON strings, so none can forge a line or a speaker."""

import json
from collections.abc import Iterable, Sequence

from memory_plugin.model.items import Item

BUDGET = 8000  # characters of users' text in one prompt, which a small local model can still take in
_EARLIER_LENGTH = 150
_NAME_LENGTH = 64


def speaker(item: Item) -> str:
    return " ".join((item.name or item.username or "").split())[:_NAME_LENGTH] or "Someone"


def quoted(text: str, length: int = BUDGET) -> str:
    return json.dumps(" ".join(text[:length].split()), ensure_ascii=False)


def transcript(items: Sequence[Item], earlier: Iterable[Item] = (), *, places: bool = False) -> str:
    """`items` on lines numbered from 1, under their dates, after unnumbered `earlier` ones."""
    lines = [f"{quoted(speaker(item))}: {quoted(item.text, _EARLIER_LENGTH)}" for item in earlier]
    numbers = {item.id: number for number, item in enumerate(items, 1)}
    chats = list(dict.fromkeys(item.chat_id for item in items))
    length, day = _longest_that_fits(items), None
    for number, item in enumerate(items, 1):
        if day != item.at.date():
            lines.append(f"Date: {(day := item.at.date())}")
        remark = f" (to {numbers[item.parent_id]})" if item.parent_id in numbers else ""
        remark += f" (chat {chats.index(item.chat_id) + 1})" if places else ""
        lines.append(f"[{number}] {quoted(speaker(item))}{remark}: {quoted(item.text, length)}")
    return "\n".join(lines)


def numbered(items: Sequence[Item], numbers: Iterable[int]) -> list[Item]:
    """The items on the lines that a model names, as far as those exist."""
    return [items[number - 1] for number in dict.fromkeys(numbers) if 1 <= number <= len(items)]


def _longest_that_fits(items: Sequence[Item]) -> int:
    """Short texts stay whole, and long ones share what is left of the budget."""
    left = BUDGET
    for done, length in enumerate(sorted(len(item.text) for item in items)):
        if length > (share := left // (len(items) - done)):
            return share
        left -= length
    return BUDGET
