"""Figures and digests: a chat's for its moderators, and the totals for the bot's owners."""

from memory_plugin.commands.listing import one_line, paragraphs
from memory_plugin.commands.panel import retention_in_words
from memory_plugin.commands.platform import Reply
from memory_plugin.commands.request import Request
from memory_plugin.model.items import SPOKEN, Kind
from memory_plugin.recall.lines import safe_name
from memory_plugin.storage import personal
from memory_plugin.storage.maintenance import counting
from memory_plugin.storage.personal import Speaker

_MAX_SUMMARIES = 5
_MAX_MEMBERS = 15
_MAX_PROFILES = 500
_DIGEST = 700  # characters


async def stats(request: Request) -> Reply:
    agent = request.memory.agent_id
    chat, _ = await request.read(personal.switches, agent, request.who)
    counts = await request.read(counting.count, agent, chat.key if chat else request.who.home)
    messages = sum(counts.by_kind[kind] for kind in SPOKEN)
    figures = request.say(
        "Messages: {messages}\nLearnt items: {learnt}\nNot yet learnt from: {pending}\nSpam: {spam}",
        messages=messages,
        learnt=sum(counts.by_kind.values()) - messages,
        pending=counts.pending,
        spam=counts.spam,
    )
    paused = request.say("Memory is paused in this chat.") if chat and chat.paused else None
    text = paragraphs(figures, retention_in_words(request, chat and chat.retention), paused)
    return Reply(text, request.say("This chat"))


async def summary(request: Request) -> Reply:
    found = await request.read(personal.of_kinds, request.room, [Kind.SUMMARY], _MAX_SUMMARIES)
    parts = [f"{item.at.date()}: {one_line(item.text, _DIGEST)}" for item in reversed(found.items)]
    return Reply(paragraphs(*parts) or _not_learnt_yet(request), request.say("Summary"))


async def profile(request: Request) -> Reply:
    found = await request.read(personal.of_kinds, request.room, [Kind.GROUP_PROFILE, Kind.USER_PROFILE], 1)
    text = paragraphs(*(one_line(item.text, _DIGEST) for item in found.items))
    return Reply(text or _not_learnt_yet(request), request.say("Profile"))


async def members(request: Request) -> Reply:
    counts = await request.read(personal.most_active, request.room, _MAX_MEMBERS)
    found = await request.read(personal.of_kinds, request.room, [Kind.MEMBER_PROFILE], _MAX_PROFILES)
    profiles = {item.subject: f": {one_line(item.text, 160)}" for item in found.items}
    lines = [
        f"• {name_of(speaker)} ({counts[speaker.person]}){profiles.get(speaker.person, '')}"
        for speaker in await request.read(personal.speakers, request.room, list(counts))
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


def name_of(speaker: Speaker) -> str:
    return safe_name(speaker.name or speaker.username or "") or user_id_of(speaker.person)


def user_id_of(person: str) -> str:
    return person.partition(":")[2]


def no_model(request: Request) -> str | None:
    if request.memory.settings.llm_model:
        return None
    return request.say("That needs a language model, and the owner of this bot has set none.")


def _not_learnt_yet(request: Request) -> str:
    return no_model(request) or request.say("There is none yet. It takes more messages.")
