"""What is printed into a chat about the chat as a whole, and the totals for the bot's owners."""

from memory_plugin.commands.listing import name_of, one_line, paragraphs
from memory_plugin.commands.panel import retention_in_words
from memory_plugin.commands.platform import Reply
from memory_plugin.commands.request import Request
from memory_plugin.model.items import Kind

_MAX_SUMMARIES = 5
_MAX_TOPICS = 20
_MAX_MEMBERS = 15
_MAX_PROFILES = 500
_SUMMARY = 700  # characters


async def stats(request: Request) -> Reply:
    chat = request.chat
    figures = request.say(
        "Messages: {messages}\nLearnt items: {learnt}\nNot yet learnt from: {pending}\nSpam: {spam}",
        **(await request.memory.browse.counts(chat))._asdict(),
    )
    paused = request.say("Memory is paused in this chat.") if chat and chat.paused else None
    text = paragraphs(figures, retention_in_words(request, chat and chat.retention), paused)
    return Reply(text, request.say("This chat"))


async def topics(request: Request) -> Reply:
    found = await request.memory.browse.newest(request.who, [Kind.TOPIC], _MAX_TOPICS)
    lines = "\n".join(f"• {one_line(request, topic.text, 120)}" for topic in found)
    return Reply(lines or request.say("No topics have emerged here yet."), request.say("Topics"))


async def summary(request: Request) -> Reply:
    found = await request.memory.browse.newest(request.who, [Kind.SUMMARY], _MAX_SUMMARIES)
    parts = [f"{request.day(item.at)}: {one_line(request, item.text, _SUMMARY)}" for item in reversed(found)]
    return Reply(paragraphs(*parts) or _not_learnt_yet(request), request.say("Summary"))


async def profile(request: Request) -> Reply:
    found = await request.memory.browse.newest(request.who, [Kind.GROUP_PROFILE, Kind.USER_PROFILE], 1)
    text = paragraphs(*(one_line(request, item.text, _SUMMARY) for item in found))
    return Reply(text or _not_learnt_yet(request), request.say("Profile"))


async def members(request: Request) -> Reply:
    browse, who = request.memory.browse, request.who
    counts = await browse.most_active(who, _MAX_MEMBERS)
    found = await browse.newest(who, [Kind.MEMBER_PROFILE], _MAX_PROFILES)
    profiles = {item.subject: f": {one_line(request, item.text, 160)}" for item in found}
    lines = [
        f"• {name_of(speaker)} ({counts[speaker.person]}){profiles.get(speaker.person, '')}"
        for speaker in await browse.speakers(who, list(counts))
    ]
    text = "\n".join(lines) or request.say("I remember nobody here yet.")
    return Reply(text, request.say("Members, by number of messages"))


async def totals(request: Request) -> Reply:
    say, stats = request.say, await request.memory.stats()
    figures = say(
        "Chats: {chats}\nMessages: {messages}\nNot yet learnt from: {pending}\nNot yet embedded: {unembedded}\n"
        "Model calls: {calls}\nTokens: {tokens}\nCost: ${cost}\nModel faults: {faults}",
        chats=stats.chats,
        messages=stats.messages,
        pending=stats.pending,
        unembedded=stats.unembedded,
        calls=stats.llm_calls,
        tokens=stats.llm_tokens,
        cost=f"{stats.llm_cost:.4f}",
        faults=stats.llm_faults,
    )
    text = paragraphs(
        figures,
        stats.last_llm_fault and say("Last model fault: {fault}", fault=stats.last_llm_fault),
        stats.embedder_fault and say("Embedder fault: {fault}", fault=stats.embedder_fault),
    )
    return Reply(text, say("Totals"))


def no_model(request: Request) -> str | None:
    if request.memory.learning.has_model:
        return None
    return request.say("That needs a language model, and the owner of this bot has set none.")


def _not_learnt_yet(request: Request) -> str:
    return no_model(request) or request.say("There is none yet. It takes more messages.")
