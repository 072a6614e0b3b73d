"""What a person can see of the bot's memory. All of it is for their eyes alone."""

from memory_plugin.commands import listing
from memory_plugin.commands.actions import Action, parse_number
from memory_plugin.commands.listing import one_line, paragraphs
from memory_plugin.commands.platform import Attachment, Button, Reply
from memory_plugin.commands.request import Refused, Request
from memory_plugin.model.browsing import Listing
from memory_plugin.model.identity import identity_of_chat
from memory_plugin.model.items import SPOKEN, Chat, Item, Kind
from memory_plugin.model.text import safe_name

_MAX_HITS = 8
_MAX_GROUPS = 6
_SOURCES_ON_A_PAGE = 20


async def me(request: Request) -> Reply:
    say, browse, who = request.say, request.memory.browse, request.who
    number = listing.page_asked(request, request.argument)
    found = await browse.about(who, number * listing.PAGE + 1)
    shown, turns = listing.page(request, found.items, number, "me")
    facts = Listing([item for item in shown if item.kind not in SPOKEN], found.chats)
    own_words = listing.entries(
        request, Listing([item for item in shown if item.kind in SPOKEN], found.chats)
    )
    groups = [] if who.is_group or request.caveat else await browse.groups_with_facts(who, _MAX_GROUPS)
    text = paragraphs(
        say(
            "Your messages: {count}. Look through them with {memory} search WORDS.",
            count=await browse.count_messages(who),
        ),
        listing.entries(request, facts),
        own_words and say("In groups, I learnt facts about you from these words of yours:"),
        own_words,
        None if shown else say("I have no facts about you yet. Add one with {memory} remember TEXT."),
    )
    buttons = (
        *listing.item_buttons(request, shown),
        *turns,
        *((_open_group(request, each),) for each in groups),
    )
    return Reply(text, say("About you, in that group") if who.is_group else say("About you"), buttons)


async def search(request: Request) -> Reply:
    if not request.argument:
        raise Refused(request.say("Tell me what to look for: {memory} search WORDS"))
    hits = await request.memory.search(request.who, request.argument, limit=_MAX_HITS)
    found = await request.memory.browse.items(request.who, [hit.item.id for hit in hits if hit.is_match])
    return Reply(
        listing.entries(request, found, request.argument) or request.say("I found nothing."),
        request.say("Search results"),
        listing.item_buttons(request, found.items),
    )


async def why(request: Request) -> Reply:
    """Its buttons' argument is the answer's number and a page, such as 12-2."""
    say = request.say
    answer_id, _, page = request.argument.partition("-")
    if (answer := await _answer_meant(request, answer_id)) is None:
        if answer_id or request.replied_to:
            raise Refused(say("Send {memory} why alone, or in reply to an answer of mine that I remember."))
        return Reply(say("I remember no answer of mine to you in this chat."))
    if answer.subject != request.who.person:
        await request.require_moderator()
    recalled = dict.fromkeys(answer.details.get("recalled", []))
    used = await request.memory.browse.items(
        request.who, [*recalled | dict.fromkeys(answer.details.get("used", []))]
    )

    def is_background(item: Item) -> bool:
        return item.kind in SPOKEN and item.id not in recalled

    ordered, number = sorted(used.items, key=is_background), listing.page_asked(request, page)
    shown, turns = listing.page(
        request, ordered, number, "why", size=_SOURCES_ON_A_PAGE, prefix=f"{answer.id}-"
    )
    chosen = [item for item in shown if not is_background(item)]
    background = listing.entries(request, Listing([*filter(is_background, shown)], used.chats))
    text = paragraphs(
        f"“{one_line(request, answer.text)}”",
        listing.entries(request, Listing(chosen, used.chats)),
        background and say("I also saw these messages:"),
        background,
        None if shown else say("It drew on nothing that I can show you now."),
    )
    return Reply(text, say("What my answer drew on"), (*listing.item_buttons(request, chosen), *turns))


async def export(request: Request) -> Reply:
    content = await request.memory.history.export_person(request.who)
    return Reply(request.say("Here is your data."), attachment=Attachment("memory.json", content))


async def share(request: Request) -> Reply:
    """Sharing belongs to the DM, wherever it is asked about."""
    request = await request.in_own_dm()
    say, memory, number = request.say, request.memory, 1
    if (choice := request.argument.lower()) in ("on", "off"):
        await memory.set_sharing(request.who, choice == "on")
    elif choice and parse_number(choice) is None:
        raise Refused(say("Use {memory} share on or {memory} share off."))
    else:
        number = listing.page_asked(request, choice)
    if await memory.browse.shares(request.who):
        intro = say("Sharing is on. When you speak in a group, I may use these from our private chat:")
        switch = request.button(say("Turn sharing off"), "share", "off")
    else:
        intro = say("Sharing is off. If you turn it on, I may use these when you speak in a group:")
        switch = request.button(say("Turn sharing on"), "share", "on")
    found = await memory.browse.shareable(request.who, number * listing.PAGE + 1)
    shown, turns = listing.page(request, found.items, number, "share")
    nothing = say("Nothing so far. Only professional skills and preferences qualify, never your messages.")
    text = paragraphs(intro, listing.entries(request, Listing(shown, found.chats)) or nothing)
    return Reply(text, say("Sharing"), (*listing.item_buttons(request, shown), *turns, (switch,)))


async def _answer_meant(request: Request, typed: str) -> Item | None:
    browse, who = request.memory.browse, request.who
    if request.argument:
        found = next(iter((await browse.items(who, [parse_number(typed) or 0])).items), None)
    elif request.replied_to:
        found = await browse.message(who, request.replied_to)
    else:
        found = await browse.last_answer(who)
    return found if found and found.kind is Kind.REPLY else None


def _open_group(request: Request, group: Chat) -> Button:
    label = request.say("In {group}", group=safe_name(group.title or "") or request.say("a group"))
    return Button(label, Action("me", group=str(identity_of_chat(group.key).chat_id)).payload)
