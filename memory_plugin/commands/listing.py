"""Items as people read them: what each says, where it came from, and pages of them."""

from collections.abc import Iterable
from itertools import batched

from memory_plugin.commands.actions import parse_number
from memory_plugin.commands.language import later
from memory_plugin.commands.platform import Button
from memory_plugin.commands.request import Refused, Request
from memory_plugin.model.browsing import Listing, Speaker
from memory_plugin.model.identity import Place
from memory_plugin.model.items import Item, Kind, Status
from memory_plugin.model.text import safe_name, safe_text

type Buttons = tuple[tuple[Button, ...], ...]

PAGE = 6

_LINE, _QUOTE = 300, 100  # characters
_MAX_PAGES = 500
_BUTTONS_IN_A_ROW = 3
_ORIGINS = {
    Kind.REPLY: later("my reply"),
    Kind.USER_PROFILE: later("profile"),
    Kind.MEMBER_PROFILE: later("profile"),
    Kind.GROUP_PROFILE: later("profile"),
    Kind.SUMMARY: later("summary"),
    Kind.TOPIC: later("topic"),
    Kind.KNOWLEDGE: later("from the bot's owner"),
}


def one_line(request: Request, text: str, length: int = _LINE, query: str = "") -> str:
    """So that remembered text cannot pose as another entry."""
    return safe_text(request.memory.browse.excerpt(text, length, query))


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def name_of(speaker: Speaker) -> str:
    return safe_name(speaker.name or speaker.username or "") or user_id_of(speaker.person)


def user_id_of(person: str) -> str:
    return person.partition(":")[2]


def is_theirs(request: Request, item: Item) -> bool:
    """Whether the person said it, it is about them, or it lies in their DM."""
    in_own_dm = not request.who.is_group and item.home == request.who.chat
    return in_own_dm or request.who.person in (item.author, item.subject)


def entry(request: Request, listing: Listing, item: Item, *, length: int = _LINE, query: str = "") -> str:
    notes = [_origin(request, item), _home(request, listing, item), request.day(item.at)]
    if item.status is Status.UNCONFIRMED:
        notes.append(request.say("not used until you confirm it"))
    if item.status is Status.SPAM:
        notes.append(request.say("hidden as a repeat"))
    if item.superseded_at:
        notes.append(request.say("outdated"))
    label = f"#{item.id}" if is_theirs(request, item) else "•"
    lines = [f"{label} {one_line(request, item.text, length, query)}", " · ".join(filter(None, notes))]
    if (quote := item.details.get("quote")) and quote != item.text:
        lines.append(f"“{one_line(request, quote, _QUOTE)}”")
    return "\n    ".join(lines)


def entries(request: Request, listing: Listing, query: str = "") -> str:
    return paragraphs(*(entry(request, listing, item, query=query) for item in listing.items))


def item_buttons(request: Request, items: Iterable[Item], verb: str = "item") -> Buttons:
    buttons = (request.button(f"#{item.id}", verb, item.id) for item in items if is_theirs(request, item))
    return tuple(batched(buttons, _BUTTONS_IN_A_ROW, strict=False))


def page_asked(request: Request, typed: str) -> int:
    if (number := parse_number(typed or "1")) is None:
        raise Refused(request.say("That command takes only a page number. See {memory}."))
    return max(1, min(number, _MAX_PAGES))


def page(
    request: Request, items: list[Item], number: int, verb: str, *, size: int = PAGE, prefix: str = ""
) -> tuple[list[Item], Buttons]:
    """The items of a page, or of the last one, and the buttons that turn it."""
    number = min(number, max(1, -(-len(items) // size)))
    turns = []
    if number > 1:
        turns.append(request.button(request.say("‹ Previous"), verb, f"{prefix}{number - 1}"))
    if len(items) > number * size:
        turns.append(request.button(request.say("Next ›"), verb, f"{prefix}{number + 1}"))
    return items[(number - 1) * size : number * size], (tuple(turns),) if turns else ()


def _origin(request: Request, item: Item) -> str:
    if item.kind in _ORIGINS:
        return request.say(_ORIGINS[item.kind])
    if item.details.get("group_note"):
        return request.say("the group's note")
    if item.details.get("provenance") == "inferred" or item.kind is Kind.CROSS_GROUP_MEMORY:
        return request.say("my inference")
    if item.author == request.who.person:
        return request.say("from your words")
    if item.author and item.name:
        return request.say("said by {name}", name=safe_name(item.name))
    return request.say("from the conversation")


def _home(request: Request, listing: Listing, item: Item) -> str | None:
    chat = listing.chats[item.chat_id]
    if chat.place == Place.DM:
        return request.say("our private chat")
    if chat.place == Place.GROUP:
        return safe_name(chat.title or "") or request.say("a group")
    return None
