"""Adding a fact or a group's note, and opening, correcting, confirming or withholding one item."""

import re
from dataclasses import replace
from datetime import datetime

from memory_plugin.commands import listing
from memory_plugin.commands.actions import Action, parse_number, split_word
from memory_plugin.commands.panel import state_of_memory
from memory_plugin.commands.platform import Reply, Role
from memory_plugin.commands.request import Refused, Request
from memory_plugin.model.browsing import Listing
from memory_plugin.model.items import NOTES, Item, Kind, Status
from memory_plugin.model.limits import MAX_REMEMBERED

_WHOLE_ITEM = 2000  # characters
_NOTES_ON_A_PAGE = 20
_HEADED = re.compile(r"[^:：\n]{2,40}(?::\s|：)")  # "Club rule: no dogs"


async def remember(request: Request) -> Reply:
    """An admin's words may be about them or for the group. Their form decides, and a button swaps it."""
    if not request.argument:
        raise Refused(request.say("Tell me what to remember: {memory} remember TEXT"))
    is_admin = request.who.is_group and await request.role() is Role.MODERATOR
    for_group = is_admin and bool(_HEADED.match(request.argument))
    item = await _store(request, request.argument, request.disappears_at, for_group=for_group)
    return _stored(request, item, may_swap=is_admin)


async def swap(request: Request) -> Reply:
    (old,) = (await find(request)).items
    is_note = bool(old.details.get("group_note"))
    if old.home != request.who.chat or not (is_note or _is_about_them(request, old)):
        raise Refused(request.say("That button or link no longer works."))
    new = await _store(request, old.text, old.expires_at, for_group=not is_note)
    await request.memory.erase.item(old.id)
    return _stored(request, new, may_swap=True)


async def add_note(request: Request) -> Reply | Action:
    word, rest = split_word(request.argument)
    if not word or (word.lower() in ("remove", "delete") and parse_number(rest)):
        return Action("notes", request.argument)
    return _stored(request, await _store(request, request.argument, request.disappears_at, for_group=True))


async def notes(request: Request) -> Reply | Action:
    say, (word, rest) = request.say, split_word(request.argument)
    how = say("Admins add one with {memory} note TEXT, and remove one with {memory} notes remove NUMBER.")
    if not request.who.is_group:
        raise Refused(say("That works only in a group."))
    if word.lower() == "add" and rest:
        return Action("note", rest)
    found = await request.memory.learning.group_notes(request.who)
    if word.lower() in ("remove", "delete"):
        await request.require_moderator()
        if parse_number(rest) not in [note.id for note in found]:
            raise Refused(say("This group has no note with that number. See {memory} notes."))
        return Action("forget", rest)
    if request.argument and parse_number(request.argument) is None:
        raise Refused(how)
    number = listing.page_asked(request, word)
    shown, turns = listing.page(request, found, number, "notes", size=_NOTES_ON_A_PAGE)
    lines = "\n".join(f"#{note.id} {listing.one_line(request, note.text, _WHOLE_ITEM)}" for note in shown)
    return Reply(
        listing.paragraphs(lines or say("There are none yet."), how), say("The group's notes"), turns
    )


async def show(request: Request) -> Reply:
    say = request.say
    found = await find(request)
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
    # In this order, or a correction close to the old text would be merged into it and go with it.
    await request.memory.erase.item(old.id)
    category = old.category if old.kind is Kind.FACT else None
    new = await request.memory.remember(
        request.who, text, category=category, shareable=old.shareable, expires_at=request.disappears_at
    )
    return done(
        request, _with_expiry(request, new, request.say("Corrected. It is now #{number}.", number=new.id))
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


def done(request: Request, text: str) -> Reply:
    """Says nothing of the item, so it suits a group too."""
    return Reply(text, buttons=((request.button(request.say("My memory"), "me"),),))


async def _store(request: Request, text: str, expires_at: datetime | None, *, for_group: bool) -> Item:
    await _check_may_remember(request, text)
    store = request.memory.learning.add_group_note if for_group else request.memory.remember
    return await store(request.who, text, expires_at=expires_at)


def _stored(request: Request, item: Item, *, may_swap: bool = False) -> Reply:
    say = request.say
    if item.details.get("group_note"):
        text, other = say("Noted for the group as #{number}.", number=item.id), say("It is about me")
    else:
        text, other = say("Remembered as #{number}.", number=item.id), say("Make it the group's note")
    buttons = ((request.button(other, "swap", item.id, theirs_alone=True),),) if may_swap else ()
    return Reply(_with_expiry(request, item, text), buttons=buttons)


def _with_expiry(request: Request, item: Item, text: str) -> str:
    warning = request.say("It came from a disappearing message, and will disappear with it.")
    return listing.paragraphs(text, warning if item.expires_at else None)


async def find(request: Request, *, or_moderated: bool = False) -> Listing:
    """One answer for an item that is missing, hidden or another's, so that nobody can tell which."""
    if number := parse_number(request.argument):
        found = await request.memory.browse.items(request.who, [number])
        for item in found.items:
            is_moderated = or_moderated and item.home == request.who.chat
            if listing.is_theirs(request, item) or (is_moderated and await request.role() is Role.MODERATOR):
                return found
    raise Refused(request.say("You have no item with that number here. See {memory} me."))


async def _statement(request: Request) -> Item:
    (item,) = (await find(request)).items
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
    if why := request.state.refusal:
        raise Refused(state_of_memory(request, why))
    if request.state.blocked_until > request.memory.browse.now().timestamp():
        raise Refused(request.say("I remember nothing of yours here while you are blocked."))
