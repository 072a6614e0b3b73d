"""Items as a model sees them. Names and texts are JSON strings, so none can forge a line or a speaker."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

from memory_plugin.model.items import Chat, Item, Kind
from memory_plugin.model.privacy import Grant
from memory_plugin.model.settings import Settings

BUDGET = 8000  # characters of users' text in one prompt, which a small local model can still take in
_REPLIES_BUDGET = 6000
_LONGEST_REPLY, _LONGEST_KNOWN, _LONGEST_EARLIER, _LONGEST_NAME = 2000, 300, 150, 64


@dataclass(frozen=True, slots=True)
class Batch:
    """Messages to learn from, and what the model sees beside them."""

    messages: Sequence[Item]
    earlier: Sequence[Item] = ()
    replies: Sequence[Item] = ()  # the bot's
    private_replies: Sequence[Item] = ()  # those that were shown something which must not be shared
    known: Sequence[Item] = ()  # current notes, which the model may confirm or replace
    people: Sequence[Item] = ()  # a message by each member whom a note may be about
    shows_known: bool = True  # false where the prompt does not ask what a note replaces
    hides_known: bool = False  # some notes are from before a member joined, and so left out
    view: Sequence[Grant] = ()  # what all of these were read under
    zone: tzinfo = UTC

    @property
    def shown(self) -> list[Item]:
        return [*self.known, *self.earlier, *self.replies, *self.messages]

    @property
    def conversation(self) -> list[Item]:
        return sorted([*self.earlier, *self.replies, *self.messages], key=lambda item: (item.at, item.id))

    def answered_by(self, message: Item) -> list[Item]:
        """What a message may be the answer to: the line before it, its parent, and the bot's last reply."""
        lines = self.conversation
        before = lines[: lines.index(message)]
        last_reply = [item for item in before if item.kind is Kind.REPLY][-1:]
        return [
            item
            for item in before
            if item is before[-1] or item.id == message.parent_id or item in last_reply
        ]

    def prompt(self) -> str:
        if not self.shows_known:
            return "\n".join(_lines(self.messages, self.conversation, self.zone, {}))
        labels = {person.author: f"P{number}" for number, person in enumerate(self.people, 1)}
        people = (
            f"{labels[each.author]} {quoted(speaker(each))}"
            + (f" {quoted('@' + each.username, _LONGEST_NAME)}" if each.username else "")
            for each in self.people
        )
        known = (
            f"K{number} ({note.at.astimezone(self.zone).date()}) {quoted(note.text, _LONGEST_KNOWN)}"
            for number, note in enumerate(self.known, 1)
        )
        namesakes = Counter(map(speaker, self.people))
        remarks = {
            each.id: f" ({labels[each.author]})" for each in self.messages if namesakes[speaker(each)] > 1
        }
        heading = "Known notes:" if self.known else "Known notes: none"
        lines = _lines(self.messages, self.conversation, self.zone, remarks)
        return "\n".join([f"People: {', '.join(people)}", heading, *known, "Chat:", *lines])


def transcript(items: Sequence[Item], zone: tzinfo = UTC, *, places: bool = False) -> str:
    """Items on lines numbered from 1, under their dates."""
    chats = list(dict.fromkeys(item.chat_id for item in items))
    remarks = {item.id: f" (chat {chats.index(item.chat_id) + 1})" for item in items} if places else {}
    return "\n".join(_lines(items, items, zone, remarks))


def zone_of(chat: Chat, settings: Settings) -> tzinfo:
    name = chat.timezone or settings.timezone
    return UTC if name == "UTC" else ZoneInfo(name)


def speaker(item: Item) -> str:
    return " ".join((item.name or item.username or "").split())[:_LONGEST_NAME] or "Someone"


def quoted(text: str, length: int = BUDGET) -> str:
    return json.dumps(" ".join(text[:length].split()), ensure_ascii=False)


def numbered[T](items: Sequence[T], numbers: Iterable[int]) -> list[T]:
    """The items that a model names by number, as far as those exist."""
    return [items[number - 1] for number in dict.fromkeys(numbers) if 1 <= number <= len(items)]


def _longest_that_fits(items: Sequence[Item], budget: int) -> int:
    """Short texts stay whole, and long ones share what is left of the budget."""
    left = budget
    for done, length in enumerate(sorted(len(item.text) for item in items)):
        if length > (share := left // (len(items) - done)):
            return share
        left -= length
    return budget


def _lines(
    to_number: Sequence[Item], everything: Sequence[Item], zone: tzinfo, remarks: Mapping[int, str]
) -> Iterator[str]:
    numbers = {item.id: number for number, item in enumerate(to_number, 1)}
    replies = [item for item in everything if item.kind is Kind.REPLY]
    length, reply_length = _longest_that_fits(to_number, BUDGET), _longest_that_fits(replies, _REPLIES_BUDGET)
    day = None
    for item in everything:
        if day != (day := item.at.astimezone(zone).date()):
            yield f"Date: {day}, {day:%A}"
        if item.id in numbers:
            to = f" (to {numbers[item.parent_id]})" if item.parent_id in numbers else ""
            who = quoted(speaker(item)) + remarks.get(item.id, "")
            yield f"[{numbers[item.id]}] {who}{to}: {quoted(item.text, length)}"
        elif item.kind is Kind.REPLY:
            yield f"Bot: {quoted(_both_ends(item.text, min(reply_length, _LONGEST_REPLY)))}"
        else:
            yield f"{quoted(speaker(item))}: {quoted(item.text, _LONGEST_EARLIER)}"


def _both_ends(text: str, length: int) -> str:
    """A bot's question comes last."""
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-(length // 2) :]}"
