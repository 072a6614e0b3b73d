"""Adding to what is remembered, and opening, correcting, confirming or withholding one item."""

from dataclasses import replace

from memory_plugin.commands import listing
from memory_plugin.commands.actions import parse_number, split_word
from memory_plugin.commands.panel import state_of_memory
from memory_plugin.commands.platform import Reply, Role
from memory_plugin.commands.request import Refused, Request
from memory_plugin.learning.by_hand import MAX_REMEMBERED
from memory_plugin.model.items import NOTES, Item, Kind, Status
from memory_plugin.storage import personal
from memory_plugin.storage.personal import Listing

_WHOLE_ITEM = 2000  # characters


async def remember(request: Request) -> Reply:
    if not request.argument:
        raise Refused(request.say("Tell me what to remember: {memory} remember TEXT"))
    await _check_may_remember(request, request.argument)
    item = await request.memory.remember(
        request.who, request.argument, expires_at=await request.disappears_at()
    )
    return Reply(_with_its_fate(request, item, request.say("Remembered as #{number}.", number=item.id)))


async def show(request: Request) -> Reply:
    say = request.say
    found = await _find(request)
    (item,) = found.items
    buttons = [request.button(say("Forget"), "forget", item.id)]
    hint = None
    if _is_about_them(request, item):
        buttons.insert(0, request.button(say("That is right"), "confirm", item.id))
        hint = say("To correct it, send this where you asked: {memory} correct {number} TEXT", number=item.id)
    if item.shareable:
        buttons.append(request.button(say("Keep private"), "private", item.id))
    elif _may_be_offered(request, item):
        buttons.append(request.button(say("Allow in groups"), "allow", item.id))
    text = listing.paragraphs(listing.entry(request, found, item, length=_WHOLE_ITEM), hint)
    return Reply(text, buttons=(tuple(buttons), (request.button(say("My memory"), "me"),)))


async def correct(request: Request) -> Reply:
    number, text = split_word(request.argument)
    if not text:
        raise Refused(request.say("Give the number and the right text: {memory} correct NUMBER TEXT"))
    old = await _statement(replace(request, argument=number))
    if old.shareable and request.who.is_group:
        raise Refused(request.say("That one comes from our private chat. Correct it there."))
    await _check_may_remember(request, text)
    expires_at = await request.disappears_at()
    # In this order, or a correction close to the old text would be merged into it and go with it.
    await request.memory.erase.item(old.id)
    category = old.category if old.kind is Kind.FACT else None
    new = await request.memory.remember(
        request.who, text, category=category, shareable=old.shareable, expires_at=expires_at
    )
    return done(
        request, _with_its_fate(request, new, request.say("Corrected. It is now #{number}.", number=new.id))
    )


async def confirm(request: Request) -> Reply:
    item = await _statement(request)
    if item.home != request.who.chat and request.who.is_group:
        raise Refused(request.say("That one comes from our private chat. Correct it there."))
    await request.memory.controls.confirm(item)
    return done(request, request.say("Confirmed."))


async def keep_private(request: Request) -> Reply:
    item = await _statement(request)
    if not item.shareable:
        raise Refused(request.say("That one is not shared anyway."))
    await request.memory.controls.keep_private(item.id)
    return done(request, request.say("That one now stays in our private chat."))


async def allow(request: Request) -> Reply:
    """The person nominates a fact themselves. The local check and their sharing switch still apply."""
    item = await _statement(request)
    if _may_be_offered(request, item):
        await _check_may_remember(request, item.text)
        item = await request.memory.remember(request.who, item.text, category=item.category, shareable=True)
    if not item.shareable:
        raise Refused(request.say("That one cannot be shared."))
    return done(request, request.say("It may follow you into groups while sharing is on: {memory} share"))


async def own_item(request: Request, *, or_moderated: bool = False) -> Item:
    return (await _find(request, or_moderated=or_moderated)).items[0]


def done(request: Request, text: str) -> Reply:
    """Says nothing of the item, so it suits a group too."""
    return Reply(text, buttons=((request.button(request.say("My memory"), "me"),),))


def _with_its_fate(request: Request, item: Item, text: str) -> str:
    fate = request.say("It came from a disappearing message, and will disappear with it.")
    return listing.paragraphs(text, fate if item.expires_at else None)


async def _find(request: Request, *, or_moderated: bool = False) -> Listing:
    """One answer for an item that is missing, hidden or another's, so that nobody can tell which."""
    if number := parse_number(request.argument):
        found = await request.read(personal.by_ids, request.reader, [number])
        for item in found.items:
            is_moderated = or_moderated and item.home == request.who.chat
            if listing.is_theirs(request, item) or (is_moderated and await request.role() is Role.MODERATOR):
                return found
    raise Refused(request.say("You have no item with that number here. See {memory} me."))


async def _statement(request: Request) -> Item:
    item = await own_item(request)
    if not _is_about_them(request, item):
        raise Refused(request.say("That works only on a fact about you. You can still forget this item."))
    return item


def _is_about_them(request: Request, item: Item) -> bool:
    return item.kind in NOTES and item.subject == request.who.person


def _may_be_offered(request: Request, item: Item) -> bool:
    is_dm_fact = item.kind is Kind.FACT and not request.who.is_group and item.home == request.who.chat
    return is_dm_fact and item.status is Status.VISIBLE and not item.superseded_at


async def _check_may_remember(request: Request, text: str) -> None:
    if len(text) > MAX_REMEMBERED:
        raise Refused(request.say("That is too long: at most {limit} characters.", limit=MAX_REMEMBERED))
    if why := await request.why_not_remembered():
        raise Refused(state_of_memory(request, why))
    if (await request.memory.spam.status(request.who.person, request.who.chat)).is_blocked:
        raise Refused(request.say("I remember nothing of yours here while you are blocked."))
