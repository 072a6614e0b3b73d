"""Items as people read them: what each says, where it came from, and pages of them."""

from collections.abc import Iterable

from memory_plugin.commands.actions import parse_number
from memory_plugin.commands.language import later
from memory_plugin.commands.platform import Button, Reply
from memory_plugin.commands.request import Request
from memory_plugin.model.identity import Place
from memory_plugin.model.items import Item, Kind, Status
from memory_plugin.recall.lines import excerpt, safe_name, safe_text
from memory_plugin.storage.personal import Listing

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


def one_line(text: str, length: int = _LINE, query: str = "") -> str:
    """So that remembered text cannot pose as another entry."""
    return safe_text(excerpt(text, length, query))


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def is_theirs(request: Request, item: Item) -> bool:
    """Whether the person said it, it is about them, or it lies in their DM."""
    in_own_dm = not request.who.is_group and item.home == request.who.chat
    return in_own_dm or request.who.person in (item.author, item.subject)


def entry(request: Request, listing: Listing, item: Item, *, length: int = _LINE, query: str = "") -> str:
    notes = [_origin(request, item), _home(request, listing, item), str(item.at.date())]
    if item.status is Status.UNCONFIRMED:
        notes.append(request.say("not used until you confirm it"))
    if item.superseded_at:
        notes.append(request.say("outdated"))
    label = f"#{item.id}" if is_theirs(request, item) else "•"
    lines = [f"{label} {one_line(item.text, length, query)}", " · ".join(filter(None, notes))]
    if (quote := item.details.get("quote")) and quote != item.text:
        lines.append(f"“{one_line(quote, _QUOTE)}”")
    return "\n    ".join(lines)


def entries(request: Request, listing: Listing, query: str = "") -> str:
    return paragraphs(*(entry(request, listing, item, query=query) for item in listing.items))


def item_buttons(request: Request, items: Iterable[Item]) -> tuple[tuple[Button, ...], ...]:
    buttons = [request.button(f"#{item.id}", "item", item.id) for item in items if is_theirs(request, item)]
    starts = range(0, len(buttons), _BUTTONS_IN_A_ROW)
    return tuple(tuple(buttons[start : start + _BUTTONS_IN_A_ROW]) for start in starts)


def items_needed(request: Request) -> int:
    """Enough for the page asked for, and to know whether another follows."""
    return _page_asked(request) * PAGE + 1


def page(request: Request, verb: str, listing: Listing, *, title: str, intro: str, if_empty: str) -> Reply:
    number = min(_page_asked(request), max(1, -(-len(listing.items) // PAGE)))
    shown = listing._replace(items=listing.items[(number - 1) * PAGE : number * PAGE])
    turns = []
    if number > 1:
        turns.append(request.button(request.say("‹ Previous"), verb, number - 1))
    if len(listing.items) > number * PAGE:
        turns.append(request.button(request.say("Next ›"), verb, number + 1))
    buttons = (*item_buttons(request, shown.items), *([tuple(turns)] if turns else []))
    return Reply(paragraphs(intro, entries(request, shown) or if_empty), title, buttons)


def _page_asked(request: Request) -> int:
    return min(parse_number(request.argument) or 1, _MAX_PAGES)


def _origin(request: Request, item: Item) -> str:
    if item.kind in _ORIGINS:
        return request.say(_ORIGINS[item.kind])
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
