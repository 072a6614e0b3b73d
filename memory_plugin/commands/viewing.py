"""What a person can see of the bot's memory. All of it but the topics is for their eyes alone."""

from dataclasses import replace

from memory_plugin.commands import listing
from memory_plugin.commands.listing import one_line, paragraphs
from memory_plugin.commands.platform import Attachment, Reply
from memory_plugin.commands.request import Refused, Request
from memory_plugin.history import export_person
from memory_plugin.model import privacy
from memory_plugin.model.items import SPOKEN, Kind
from memory_plugin.storage import personal

_MAX_HITS = 8
_MAX_TOPICS = 20


async def me(request: Request) -> Reply:
    say = request.say
    found = await request.read(personal.about, request.reader, listing.items_needed(request))
    count = await request.read(personal.count_messages, request.reader)
    return listing.page(
        request,
        "me",
        found,
        title=say("About you, in that group") if request.who.is_group else say("About you"),
        intro=say("Your messages: {count}. Look through them with {memory} search WORDS.", count=count),
        if_empty=say("I have no facts about you yet. Add one with {memory} remember TEXT."),
    )


async def search(request: Request) -> Reply:
    if not request.argument:
        raise Refused(request.say("Tell me what to look for: {memory} search WORDS"))
    hits = await request.memory.search(request.who, request.argument, limit=_MAX_HITS)
    found = await request.read(personal.by_ids, request.reader, [hit.item.id for hit in hits])
    return Reply(
        listing.entries(request, found, request.argument) or request.say("I found nothing."),
        request.say("Search results"),
        listing.item_buttons(request, found.items),
    )


async def why(request: Request) -> Reply:
    say = request.say
    if (answer := await request.read(personal.last_answer, request.reader)) is None:
        return Reply(say("I remember no answer of mine to you in this chat."))
    recalled = answer.details.get("recalled", [])
    shown = await request.read(personal.by_ids, request.reader, answer.details.get("used", []))
    chosen = [item for item in shown.items if item.id in recalled or item.kind not in SPOKEN]
    recent = len(shown.items) - len(chosen)
    text = paragraphs(
        f"“{one_line(answer.text)}”",
        listing.entries(request, shown._replace(items=chosen)),
        say("Recent messages that I also saw: {count}.", count=recent) if recent else None,
        None if shown.items else say("It drew on nothing that I remember now."),
    )
    return Reply(text, say("What my last answer drew on"), listing.item_buttons(request, chosen))


async def export(request: Request) -> Reply:
    content = await export_person(request.memory.store, request.reader)
    return Reply(request.say("Here is your data."), attachment=Attachment("memory.json", content))


async def topics(request: Request) -> Reply:
    found = await request.read(personal.of_kinds, request.room, [Kind.TOPIC], _MAX_TOPICS)
    lines = "\n".join(f"• {one_line(topic.text, 120)}" for topic in found.items)
    return Reply(lines or request.say("No topics have emerged here yet."), request.say("Topics"))


async def share(request: Request) -> Reply:
    """Sharing belongs to the DM, wherever it is asked about."""
    say, memory = request.say, request.memory
    request = replace(request, who=request.who.in_dm(request.who.platform, request.who.user_id))
    if (choice := request.argument.lower()) in ("on", "off"):
        await memory.set_sharing(request.who, choice == "on")
    elif choice and not choice.isdigit():
        raise Refused(say("Use {memory} share on or {memory} share off."))
    chat, _ = await request.read(personal.switches, memory.agent_id, request.who)
    if privacy.shares(request.reader, chat):
        intro = say("Sharing is on. When you speak in a group, I may use these from our private chat:")
        switch = request.button(say("Turn sharing off"), "share", "off")
    else:
        intro = say("Sharing is off. If you turn it on, I may use these when you speak in a group:")
        switch = request.button(say("Turn sharing on"), "share", "on")
    found = await request.read(personal.shareable, request.reader, listing.items_needed(request))
    nothing = say("Nothing so far. Only professional skills and preferences qualify, never your messages.")
    reply = listing.page(request, "share", found, title=say("Sharing"), intro=intro, if_empty=nothing)
    return replace(reply, buttons=(*reply.buttons, (switch,)))
