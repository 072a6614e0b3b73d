"""What someone missed in a chat, and whom they could ask there."""

import asyncio
import re
from datetime import datetime
from itertools import groupby

from memory_plugin.commands.language import LANGUAGES, base_language
from memory_plugin.commands.listing import name_of, one_line, paragraphs
from memory_plugin.commands.platform import CanLink, Reply
from memory_plugin.commands.request import Refused, Request
from memory_plugin.model.browsing import Speaker
from memory_plugin.model.digest import DigestPoint
from memory_plugin.model.items import Item

_MAX_EVIDENCE = 2
_POINT, _EVIDENCE, _LONGEST_TIME = 600, 160, 60  # characters


async def digest(request: Request) -> Reply:
    say, since = request.say, await _since(request) if request.argument else None
    found = await request.memory.digest(request.who, since=since, language=request.language)
    if found.since:
        intro = say("Messages since {time}: {count}.", time=request.time(found.since), count=found.messages)
    else:
        intro = say("Messages: {count}.", count=found.messages)
    topics = [list(points) for _, points in groupby(found.points, lambda point: point.thread_id)]
    sections = [_section(request, points, is_alone=len(topics) == 1) for points in topics]
    further = None if sections else say("To look further back: {memory} digest 3 days")
    return Reply(paragraphs(intro, *sections, further), say("Digest"))


async def who_knows(request: Request) -> Reply:
    if not request.argument:
        raise Refused(request.say("Name the subject: {memory} who TOPIC"))
    entries = []
    for expert in await request.memory.who_knows(request.who, request.argument):
        username = next((item.username for item in expert.evidence if item.username), None)
        name = name_of(Speaker(expert.person, expert.name, username))
        lines = [f"• {name} (@{one_line(request, username)})" if username else f"• {name}"]
        for item in expert.evidence[:_MAX_EVIDENCE]:
            said = one_line(request, item.text, _EVIDENCE, request.argument)
            lines.append(f"“{said}” {request.day(item.at)}{_link(request, item)}")
        entries.append("\n    ".join(lines))
    nobody = request.say("Nobody here has shown that they know about that.")
    return Reply(paragraphs(*entries) or nobody, request.say("Who may know"))


def _section(request: Request, points: list[DigestPoint], *, is_alone: bool) -> str:
    lines = [f"• {one_line(request, each.text, _POINT)}{_link(request, each.sources[0])}" for each in points]
    if thread_id := points[0].thread_id:
        name = (request.chat and request.chat.topic_name(thread_id)) or thread_id
        lines.insert(0, request.say("Topic “{name}”:", name=one_line(request, name)))
    elif not is_alone:
        lines.insert(0, request.say("General:"))
    return "\n".join(lines)


def _link(request: Request, item: Item) -> str:
    platform, who = request.platform, request.who
    if isinstance(platform, CanLink) and who.is_group and item.home == who.chat and item.message_ids:
        return f" {platform.message_link(who, item.message_ids[0]) or ''}".rstrip()
    return ""


async def _since(request: Request) -> datetime:
    typed, now = request.argument, request.memory.browse.now().astimezone(request.zone)
    is_readable = len(typed) <= _LONGEST_TIME and not typed.isdigit()  # 3 could be hours, days or March
    since = await asyncio.to_thread(_parse_time, typed, now, request.language) if is_readable else None
    if since is None or since > now:
        raise Refused(request.say("Give a past time, such as 2h, 3 days, yesterday or 2025-03-01."))
    return since


def _parse_time(typed: str, now: datetime, language: str | None) -> datetime | None:
    import dateparser  # slow to import, and rarely needed
    from dateparser.data.languages_info import language_order

    languages = [each for each in (base_language(language), *LANGUAGES) if each in language_order]
    base = now.replace(tzinfo=None)
    if not any(map(str.isdigit, typed)):  # "yesterday" means all of it
        base = base.replace(hour=0, minute=0, second=0, microsecond=0)
    settings = {"RELATIVE_BASE": base, "PREFER_DATES_FROM": "past", "TIMEZONE": str(now.tzinfo)}
    typed = re.sub(r"(?i)(?<=\d) ?w$", " weeks", typed)  # it knows 2h and 3d, but not 1w
    found: datetime | None = dateparser.parse(
        typed, ["%Y-%m-%d"], list(dict.fromkeys(languages)), settings=settings
    )
    return found and (found if found.tzinfo else found.replace(tzinfo=now.tzinfo))
