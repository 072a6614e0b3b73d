"""The panel with its help, the privacy statement, and a person's switch for this chat."""

from dataclasses import replace

from memory_plugin.commands.listing import paragraphs
from memory_plugin.commands.platform import Button, Reply
from memory_plugin.commands.request import Request
from memory_plugin.model.items import Refusal
from memory_plugin.model.limits import DAY


async def panel(request: Request) -> Reply:
    say, button = request.say, request.button
    why = request.state.refusal
    stop, resume = button(say("Stop remembering me"), "off"), button(say("Remember me"), "on")
    switches: tuple[Button, ...] = (stop, resume)  # in a group, anyone may press these
    if not request.who.is_group:
        switches = (resume,) if why in (Refusal.OPTED_OUT, Refusal.NEEDS_CONSENT) else (stop,)
    buttons = (
        (button(say("My memory"), "me"), button(say("Why that answer?"), "why")),
        (button(say("Sharing"), "share"), button(say("Export"), "export"), button(say("Forget"), "forget")),
        switches,
    )
    for_everyone = say(
        "{memory} me: what I know about you\n"
        "{memory} search WORDS: look through what I remember\n"
        "{memory} remember TEXT: tell me a fact\n"
        "{memory} correct NUMBER TEXT: put a fact right\n"
        "{memory} why: what my last answer drew on\n"
        "{memory} digest [SINCE]: what you missed\n"
        "{memory} who TOPIC: who may know about it\n"
        "{memory} topics, {memory} notes: what this chat talks about, and its admins' notes\n"
        "{memory} export: your data as a file\n"
        "{memory} share on/off: let your skills follow you into groups\n"
        "{memory} off, {memory} on: stop or resume being remembered here\n"
        "{memory} forget [WORDS]: erase an item, a message, this chat or everything"
    )
    for_admins = say(
        "For admins: {memory} stats, summary, profile, members, blocked, unblock, process, pause, resume, "
        "note TEXT, language CODE, timezone ZONE, retention DAYS, history on/off/default, reset"
    )
    for_dm = say("For this chat: {memory} language CODE, timezone ZONE, retention DAYS")
    text = paragraphs(
        state_of_memory(request, why), for_everyone, for_admins if request.who.is_group else for_dm
    )
    return Reply(text, say("Memory"), buttons)


async def unknown(request: Request) -> Reply:
    reply = await panel(request)
    return replace(reply, text=paragraphs(request.say("I do not know that command."), reply.text))


async def privacy(request: Request) -> Reply:
    say, chat = request.say, request.chat
    if request.memory.settings.consent == "opt_in":
        stored = say("Once you agree in a chat, I store your messages there, with your name and my replies.")
    else:
        stored = say("I store the messages of this chat, with their authors' names and my replies.")
    text = paragraphs(
        stored + " " + say("I use them to answer with context. The owner of this bot holds the data."),
        say("Messages are sent to a language model, to learn facts, profiles and summaries from them.")
        if request.memory.learning.has_model
        else None,
        say(
            "What is said in a group is recalled in that group, and your own words also in our private chat. "
            "What you tell me in private stays there, except for professional facts while you have sharing on."
        ),
        history_in_words(request) if request.who.is_group else None,
        retention_in_words(request, chat and chat.retention),
        say("See your data with {memory} me, stop with {memory} off, and erase it with {memory} forget.")
        if request.names.memory
        else say("Ask the owner of this bot to see or erase your data."),
        say("Telegram does not tell me when you delete a message, so deleting it does not erase my copy.")
        if request.who.platform == "telegram"
        else None,
    )
    return Reply(text, say("Privacy"))


async def switch_on(request: Request) -> Reply:
    await request.memory.controls.set_consent(request.who, True)
    return Reply(state_of_memory(request, (await request.memory.browse.state(request.who)).refusal))


async def switch_off(request: Request) -> Reply:
    await request.memory.controls.set_consent(request.who, False)
    return Reply(
        request.say("I have stopped remembering you here. To erase what I have so far, send {memory} forget.")
    )


def state_of_memory(request: Request, refusal: Refusal | None) -> str:
    if refusal is Refusal.PAUSED:
        return request.say("Memory is paused in this chat.")
    if refusal is not None:
        return request.say("I do not remember what you say here. To start, send {memory} on.")
    return request.say("I remember what you say here.")


def history_in_words(request: Request, *, platform_was_asked: bool = True) -> str | None:
    """Until the platform has been asked, the past is hidden only as a precaution, and that is no promise."""
    say, chat = request.say, request.chat
    if chat is None:
        return None
    if chat.history_setting is False:
        return say("I recall here only what was said after the newest member joined.")
    if chat.history_setting:
        return say("People who join later can have me recall what was said before.")
    if chat.shows_past_to_newcomers or not platform_was_asked:
        return say(
            "People who join later can have me recall what was said before, unless the group hides it."
        )
    return say(
        "This group hides its history, so I recall for each person only what was said since they joined."
    )


def retention_in_words(request: Request, seconds: float | None) -> str:
    if not seconds:
        return request.say("I keep what is said here until someone erases it.")
    return request.say("Days that I keep what is said here: {days}.", days=f"{seconds / DAY:g}")
