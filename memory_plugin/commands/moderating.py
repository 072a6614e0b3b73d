"""What moderators can change in their chat."""

from collections.abc import Callable

from memory_plugin.commands.language import LANGUAGES, base_language
from memory_plugin.commands.listing import name_of, paragraphs, user_id_of
from memory_plugin.commands.overview import no_model
from memory_plugin.commands.panel import history_in_words
from memory_plugin.commands.platform import Reply
from memory_plugin.commands.request import Refused, Request
from memory_plugin.model.browsing import Speaker
from memory_plugin.model.errors import InputError
from memory_plugin.model.identity import person_key

_DEFAULT = ("default", "auto", "off")
_HISTORY = {"on": True, "off": False, "default": None}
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
    counts = await request.memory.browse.counts(request.chat)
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


async def language(request: Request) -> Reply:
    if choice := request.argument.lower():
        if choice not in _DEFAULT and not (base_language(choice) in LANGUAGES and " " not in choice):
            raise Refused(_how_to_set_language(request))
        await request.memory.controls.set_language(
            request.who, None if choice in _DEFAULT else base_language(choice)
        )
        request = await request.reading_as(request.who)
    if request.chat and request.chat.language:
        state = request.say(
            "The language of my commands and notices here: {code}.", code=request.chat.language
        )
    else:
        state = request.say("I answer each person's commands in their own language.")
    return Reply(state if choice else f"{state} {_how_to_set_language(request)}")


async def timezone(request: Request) -> Reply:
    how = request.say("Use {memory} timezone with a name such as Europe/Berlin, or with default.")
    if choice := request.argument:
        try:
            await request.memory.controls.set_timezone(
                request.who, None if choice.lower() in _DEFAULT else choice
            )
        except InputError:
            raise Refused(how) from None
        request = await request.reading_as(request.who)
    state = request.say("The time here is {time}.", time=request.time(request.memory.browse.now()))
    return Reply(state if choice else f"{state} {how}")


async def history(request: Request) -> Reply:
    """The switch for people who join later."""
    how = request.say(
        "{memory} history on lets me recall for anyone what was said before they joined. "
        "{memory} history off keeps from everyone what was said before the newest member joined. "
        "{memory} history default does as the group itself does."
    )
    if not (choice := request.argument.lower()):
        return Reply(paragraphs(history_in_words(request), how))
    if choice not in _HISTORY:
        raise Refused(how)
    await request.memory.controls.set_history_open(request.who, _HISTORY[choice])
    return Reply(str(history_in_words(await request.reading_as(request.who))))


async def blocked(request: Request) -> Reply:
    blocks = (await request.memory.spam.blocked(request.who.home))[-_MAX_BLOCKS:]
    speakers = await request.memory.browse.speakers(request.who, [block.person for block in blocks])
    lines = [
        request.say(
            "• {name} (id {id}), until {time}",
            name=name_of(speaker),
            id=user_id_of(block.person),
            time=request.time(block.until),
        )
        for block, speaker in zip(blocks, speakers, strict=True)
    ]
    return Reply("\n".join(lines) or request.say("Nobody is blocked here."), request.say("Blocked for spam"))


async def unblock(request: Request) -> Reply:
    person = await _meant(request)
    if person is None:
        return Reply(request.say("That person is not blocked here."))
    if not await request.memory.spam.unblock(person, request.who.home):
        return Reply(
            request.say("That person is not blocked here. What their last block hid, if any, is back.")
        )
    (speaker,) = await request.memory.browse.speakers(request.who, [person])
    return Reply(
        request.say("{name} is no longer blocked, and their messages are back.", name=name_of(speaker))
    )


async def _meant(request: Request) -> str | None:
    """The person named by id, @username or display name, or else the one replied to."""
    platform, named, replied_to = request.who.platform, request.argument, request.incoming.reply_to_user_id
    if not (named or replied_to):
        raise Refused(request.say("Send it in reply to their message, or add their @username or id."))
    suspects = await request.memory.browse.suspects(request.who) if named else []
    typed = named.removeprefix("@").casefold()
    for label in _LABELS:
        if len(found := [each for each in suspects if (label(each) or " ").casefold() == typed]) == 1:
            return found[0].person
    # A mention of someone without a username arrives as their display name, and their id beside it.
    is_mention = not (request.replied_to or named.startswith("@") or named.isdigit())
    return person_key(platform, replied_to) if replied_to and (is_mention or not named) else None


def _how_to_set_language(request: Request) -> str:
    return request.say(
        "Use {memory} language with one of these: {codes}, default.", codes=", ".join(LANGUAGES)
    )
