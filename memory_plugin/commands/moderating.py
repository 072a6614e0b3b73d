"""What moderators can change in their chat."""

from collections.abc import Callable
from datetime import timedelta

from memory_plugin.commands.actions import parse_number
from memory_plugin.commands.overview import name_of, no_model, user_id_of
from memory_plugin.commands.panel import retention_in_words
from memory_plugin.commands.platform import Reply
from memory_plugin.commands.request import Refused, Request
from memory_plugin.model.identity import person_key
from memory_plugin.storage import personal
from memory_plugin.storage.maintenance import counting
from memory_plugin.storage.personal import Speaker

_MAX_DAYS = 36_500
_MAX_BLOCKS = 30
# The surest first: anyone can take another's display name.
_LABELS: tuple[Callable[[Speaker], str | None], ...] = (
    lambda speaker: speaker.person,
    lambda speaker: user_id_of(speaker.person),
    lambda speaker: speaker.username,
    lambda speaker: speaker.name,
)


async def process(request: Request) -> Reply:
    if missing := no_model(request):
        raise Refused(missing)
    learnt = await request.memory.learning.learn(request.who.home)
    counts = await request.read(counting.count, request.memory.agent_id, request.who.home)
    return Reply(
        request.say(
            "Messages learnt from: {processed}. New items: {created}. Still waiting: {pending}.",
            processed=learnt.processed,
            created=learnt.created,
            pending=counts.pending,
        )
    )


async def pause(request: Request) -> Reply:
    await request.memory.controls.set_paused(request.who, True)
    return Reply(request.say("Paused. I store nothing new in this chat until {memory} resume."))


async def resume(request: Request) -> Reply:
    await request.memory.controls.set_paused(request.who, False)
    return Reply(request.say("Resumed. I remember this chat again."))


async def retention(request: Request) -> Reply:
    usage = request.say(
        "Use {memory} retention DAYS, up to {limit}, or {memory} retention off.", limit=_MAX_DAYS
    )
    if choice := request.argument.lower():
        days = 0 if choice == "off" else parse_number(choice)
        if days is None or days > _MAX_DAYS:
            raise Refused(usage)
        await request.memory.controls.set_retention(request.who, timedelta(days=days))
    chat, _ = await request.read(personal.switches, request.memory.agent_id, request.who)
    state = retention_in_words(request, chat and chat.retention)
    return Reply(state if choice else f"{state} {usage}")


async def history(request: Request) -> Reply:
    """The switch for people who join later."""
    if (choice := request.argument.lower()) not in ("on", "off"):
        raise Refused(
            request.say(
                "{memory} history on lets me recall here what was said before someone joined. "
                "{memory} history off keeps it from them."
            )
        )
    await request.memory.controls.set_history_open(request.who, choice == "on")
    if choice == "on":
        return Reply(request.say("I may now recall here what was said before someone joined."))
    return Reply(request.say("I now recall here only what was said after the newest member joined."))


async def blocked(request: Request) -> Reply:
    blocks = (await request.memory.spam.blocked(request.who.home))[-_MAX_BLOCKS:]
    speakers = await request.read(personal.speakers, request.room, [block.person for block in blocks])
    lines = [
        request.say(
            "• {name} (id {id}), until {time} UTC",
            name=name_of(speaker),
            id=user_id_of(block.person),
            time=f"{block.until:%Y-%m-%d %H:%M}",
        )
        for block, speaker in zip(blocks, speakers, strict=True)
    ]
    return Reply("\n".join(lines) or request.say("Nobody is blocked here."), request.say("Blocked for spam"))


async def unblock(request: Request) -> Reply:
    person = await _meant(request)
    if person is None or not await request.memory.spam.unblock(person, request.who.home):
        return Reply(request.say("That person is not blocked here."))
    (speaker,) = await request.read(personal.speakers, request.room, [person])
    return Reply(request.say("{name} is no longer blocked.", name=name_of(speaker)))


async def _meant(request: Request) -> str | None:
    """The person named by id, @username or display name, or else the one replied to."""
    platform, named, replied_to = request.who.platform, request.argument, request.incoming.reply_to_user_id
    if not (named or replied_to):
        raise Refused(request.say("Send it in reply to their message, or add their @username or id."))
    suspects = await request.read(personal.suspects, request.room) if named else []
    typed = named.removeprefix("@").casefold()
    for label in _LABELS:
        if len(found := [each for each in suspects if (label(each) or " ").casefold() == typed]) == 1:
            return found[0].person
    # A mention of someone without a username arrives as their display name, and their id beside it.
    is_address = named.startswith("@") or named.isdigit()
    return person_key(platform, replied_to) if replied_to and not is_address else None
